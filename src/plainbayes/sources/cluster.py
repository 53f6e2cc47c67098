"""Local files, parsed and counted on a running cluster by the same rules as on one machine.

Reading a piece can change how later ones are read: it may settle the decimal mark, or show that
numbers are codes. So workers read ahead under the rules of the moment, and their results are taken
in the order of the file. One that failed, or whose rules turn out stale, is done again here.
"""

import logging
import pickle
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, NamedTuple

import dask
import polars as pl
from distributed import Client, KilledWorker
from distributed.comm import CommClosedError

from plainbayes.errors import PlainBayesError, SettingError
from plainbayes.files.cells import OpenFile, Piece
from plainbayes.sources.cell_typing import Typing
from plainbayes.sources.file_source import as_batch, settled
from plainbayes.sources.files_for_training import FilesForTraining
from plainbayes.sources.source import Batch, SomeGatherer
from plainbayes.sources.trainer import Counting
from plainbayes.values.dialect import Dialect

_MOST_PIECES_OUT = 32  # each is held here and by the scheduler, and one reader feeds no more
_SECONDS_TO_CONNECT, _SECONDS_FOR_A_WORKER = 10, 60
_QUIET_ABOUT_SIZE = {"distributed.admin.large-graph-warning-threshold": "1GB"}


@contextmanager
def connected(address: str) -> Iterator[Client]:
    """A client of the scheduler at this address. Raises SettingError if that is of no use."""
    try:
        if not address.strip():  # Dask would start a cluster of its own
            raise ValueError("the address is empty")
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from None
    # Dask would log a traceback for each of its tasks that a lost scheduler cuts short.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    with client, dask.config.set(_QUIET_ABOUT_SIZE):
        try:
            client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise SettingError(f"The Dask scheduler at {address} has no workers.") from None
        try:
            yield client
        except Exception as error:
            is_lost = isinstance(error, CancelledError | CommClosedError)
            if isinstance(error, PlainBayesError) or (client.status == "running" and not is_lost):
                raise
            raise PlainBayesError(
                f"Lost the Dask scheduler at {address}. Nothing was saved."
            ) from None


class _Report(NamedTuple):
    """What a worker made of a piece, and the rules as they stood when it had finished."""

    typing: Typing
    classes: pl.Series
    n_rows: int
    skipped: Counter[str]
    result: Any  # the typed cells, or their pickled counts


class _Job(NamedTuple):
    opened: OpenFile
    typing: Typing
    piece: Piece
    done: float
    dialect: Dialect  # as it was sent
    future: Any


class FilesOnCluster(FilesForTraining):
    """The work on each piece is done by `client`'s workers."""

    def __init__(self, client: Client, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._client = client

    def gather(self, new: Callable[[], SomeGatherer], stage: str) -> SomeGatherer:
        """Counts come back as tallies. For anything else, the typed rows do."""
        if not isinstance(total := new(), Counting):
            return super().gather(new, stage)
        self._begun, self.count, self.skipped = None, 0, Counter()
        for job in self._jobs(pickle.dumps(total)):
            if report := self._report(job):
                total.merge(pickle.loads(report.result))
                n_rows, skipped = report.n_rows, report.skipped
            else:
                cells = settled(job.opened, job.typing, job.piece)
                _count(total, as_batch(cells, self.roles))
                n_rows, skipped = cells.places.height, cells.skipped
            self.count, self.skipped = self.count + n_rows, self.skipped + skipped
            self.progress(stage, job.done)
        return total

    def _read(self) -> Iterator[Batch]:
        """With no thread reading ahead, a pass that ends early has changed no rule unseen."""
        self.skipped = Counter()
        for job in self._jobs(None):
            report = self._report(job)
            cells = report.result if report else settled(job.opened, job.typing, job.piece)
            self.skipped += cells.skipped
            yield as_batch(cells, self.roles, done=job.done)

    def _jobs(self, counting: bytes | None) -> Iterator[_Job]:
        """In order, with more and more of the later ones already under way."""
        most = min(2 * sum(self._client.nthreads().values()) + 1, _MOST_PIECES_OUT)
        out: deque[_Job] = deque()
        taken = 0
        try:
            for opened, typing, share in self.files():
                for piece in opened.pieces():
                    parcel = pickle.dumps((typing, piece, self.roles))
                    future = self._client.submit(_work, parcel, counting, pure=False)
                    dialect = deepcopy(typing.dialect)
                    out.append(_Job(opened, typing, piece, share(piece), dialect, future))
                    if len(out) > min(taken, most):
                        taken += 1
                        yield out.popleft()
                while out and opened is self.first:  # later files start from its notation
                    yield out.popleft()
        except PlainBayesError:  # an earlier piece may hold an earlier mistake
            yield from out
            raise
        while out:
            yield out.popleft()

    def _report(self, job: _Job) -> _Report | None:
        """The worker's report, if reading the piece here and now would give the same."""
        try:
            report: _Report | None = job.future.result()
        except (ImportError, KilledWorker) as error:
            raise PlainBayesError(
                f"The cluster could not work on {job.opened.name}: {error}. Each worker needs "
                "this release of plainbayes, and about 1 GB of memory for each of its threads."
            ) from None
        typing, label = job.typing, job.typing.label
        if report is None or typing.kinds != report.typing.kinds:
            return None
        if job.dialect == typing.dialect:
            vars(typing.dialect).update(vars(report.typing.dialect))
        if typing.dialect != report.typing.dialect:
            return None
        # Another piece may have spelled a label first, and otherwise.
        if label and label.type is str and not label.typed(report.classes).equals(report.classes):
            return None
        return report


def _work(parcel: bytes, counting: bytes | None) -> _Report | None:
    """On a worker. The rows are typed and, given something to count them in, counted."""
    typing, piece, roles = pickle.loads(parcel)
    try:
        result = cells = typing.read(piece)
        if counting is not None:
            result = pickle.dumps(_count(pickle.loads(counting), as_batch(cells, roles)))
    except PlainBayesError:
        return None  # the caller knows what came before, and so whether this is a mistake at all
    classes = cells.labels.unique(maintain_order=True)
    return _Report(typing, classes, cells.places.height, cells.skipped, result)


def _count(counting: Counting, batch: Batch) -> Counting:
    if batch.frame.n_rows:
        with batch.located():
            counting.add(batch)
    return counting
