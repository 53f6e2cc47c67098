"""When the service folds its journal into the model, which erases the words that were forgotten."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from plainbayes.errors import ModelFileError
from plainbayes.server.live import LiveModel

_LEAST_PAUSE = 2.0  # seconds
_PAUSE_FOR_EACH_SECOND = 40  # so that a large model is not rewritten all day
_PATIENCE = 1.0


@contextmanager
def folding(live: LiveModel) -> Iterator[None]:
    """Fold at the start, every few seconds while there are updates, and at the end."""
    stop = threading.Event()

    def keep_folding() -> None:
        while not stop.wait(_fold(live)):
            pass
        _fold(live)

    thread = threading.Thread(target=keep_folding, name="folding", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _fold(live: LiveModel) -> float:
    """Returns the seconds to wait before the next."""
    try:
        if live.has_journal:
            return max(_LEAST_PAUSE, _PAUSE_FOR_EACH_SECOND * live.fold(_PATIENCE))
    except TimeoutError:
        pass  # whoever has the lock will write a whole file
    except (OSError, ModelFileError) as error:
        logging.getLogger("plainbayes").warning(
            "The updates are saved, but the model's file could not be compacted: %s", error
        )
        return 15 * _LEAST_PAUSE
    return _LEAST_PAUSE
