import os
import signal
import threading

import pytest

import plainbayes as pb


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_child_forked_while_other_threads_use_a_model_finds_it_whole():
    texts, labels = ["free prize", "at lunch"] * 20_000, ["spam", "ham"] * 20_000
    model, stop = pb.NaiveBayes(n_jobs=2).fit(texts, labels), threading.Event()

    def keep(work):
        while not stop.wait(0.001):
            work()

    works = (lambda: model.predict(texts), lambda: model.partial_fit(texts, labels))
    threads = [threading.Thread(target=keep, args=[work]) for work in works]
    try:
        for thread in threads:
            thread.start()
        for _ in range(8):
            stop.wait(0.02)
            if not (child := os.fork()):
                try:
                    signal.signal(signal.SIGALRM, signal.SIG_DFL), signal.alarm(30)
                    spam = model.predict_proba_one("free")["spam"]
                    rows = model.class_count_[1]
                    os._exit(int(abs(spam - (rows + 1) / (rows + 2)) > 1e-12))
                finally:
                    os._exit(2)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        stop.set()
        for thread in threads:
            thread.join()
