import pickle
import shutil
from pathlib import Path

import pytest

import plainbayes as pb
from plainbayes import DataError
from plainbayes.sources.source import Roles


@pytest.fixture
def mail(save):
    for number in range(10):
        save("free prize", f"mail/spam/{number}.txt")
        save("see you at lunch", f"mail/ham/{number}.txt")


def test_a_folders_pieces_need_no_files(mail, small_pieces):
    opened = pb.scan("mail").for_training(Roles()).first
    sent = pickle.dumps(list(opened.pieces()))
    shutil.rmtree("mail")
    assert pickle.loads(sent)[-1].read().table["text"][-1] == "free prize\n"


def test_odd_documents_are_read_or_left_out_with_a_notice(mail, save, train):
    save("恭喜您獲得免費獎品".encode("big5"), "mail/spam/big5.txt")
    save(b"\x89PNG" + bytes(200), "mail/spam/logo.png")
    Path("mail/ham/up").symlink_to("..")
    said = train("mail").err
    assert "Learned 21 rows" in said and "big5.txt as Big5" in said
    assert "logo.png" in said and "Skipped 1 unreadable row" in said


def test_a_folder_with_many_files_that_are_not_text_is_refused(mail, save, read):
    for number in range(5):
        save(b"\x89PNG" + bytes(200), f"mail/spam/{number}.png")
    with pytest.raises(DataError, match=r"\.png"):
        read(None, "mail", target=None)


def test_fasttext_needs_no_target(read, train, predict, run, save):
    text = '__label__spam free, "cash\n\n__label__ham , see you\nat lunch\t__label__ham\n'
    assert read(text, "train.txt", target=None) == {
        "text": ['free, "cash', "see you", "at lunch"],
        "label": ["spam", "ham", "ham"],
    }
    train("train.txt")
    assert predict("train.txt")["prediction"].to_list() == ["spam", "ham", "ham"]
    assert predict(save("free cash\n", "new.txt"))["prediction"].to_list() == ["spam"]
    assert run("evaluate", "m", "train.txt").status == 0


def test_fasttext_with_several_labels_is_refused(read):
    with pytest.raises(DataError, match="line 2, has several labels"):
        read("__label__a x\n__label__a __label__b y\n", "train.txt", target=None)
