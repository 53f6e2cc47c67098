"""Local files, parsed and counted on a running cluster by the same rules as on one machine.

Reading a piece can change how later ones are read: it may settle the decimal mark, or fill an empty
column. So workers read ahead under the rules of the moment, and their results are taken in the
order of the file. One that failed, or whose rules turn out stale, is done again here.
"""

import pickle
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import dask
import polars as pl
from distributed import Client, KilledWorker

from plainbayes.distributed.parcels import for_shards, packed, unpacked
from plainbayes.errors import PlainBayesError, SettingError
from plainbayes.files.batches import Batch, Typing
from plainbayes.files.cells import OpenFile, Piece
from plainbayes.files.learning import Sampler, trained
from plainbayes.files.notation import Notation
from plainbayes.files.progress import Progress, no_progress
from plainbayes.files.rows import FileRows, Rows, settled_batch, until_typed
from plainbayes.model.model import Model
from plainbayes.model.training import Examples

_MOST_PIECES_OUT = 32  # each is held here and by the scheduler, and one reader feeds no more
_SECONDS_TO_CONNECT, _SECONDS_FOR_A_WORKER = 10, 60
_QUIET_ABOUT_SIZE = {"distributed.admin.large-graph-warning-threshold": "1GB"}


def trained_on(
    address: str, rows: FileRows, families: Any, blank_model: Callable[[Examples, Any], Model],
    new_sampler: Callable[[], Sampler] | None, threads: int, progress: Progress,
) -> Model:  # fmt: skip
    """`trained`, with the workers of the scheduler at this address."""

    def design(examples: Examples, families: Any) -> Model:
        model, remote.has_enough = blank_model(examples, families), True
        return model

    def design_and_count() -> Model:
        remote.has_enough = False
        model = trained(remote, families, design, new_sampler, threads, progress)
        return remote.counted(model, threads, progress)

    with _connected(address) as client:
        remote = _ClusterRows(rows, client)
        model = until_typed(design_and_count)
    model.notes = {**model.notes, **rows.notes()}
    rows.count, rows.skipped = remote.count, remote.skipped
    return model


@contextmanager
def _connected(address: str) -> Iterator[Client]:
    """A client of the scheduler at this address. Raises SettingError if that is of no use."""
    try:
        if not address.strip():  # Dask would start a cluster of its own
            raise ValueError("the address is empty")
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from None
    with client, dask.config.set(_QUIET_ABOUT_SIZE):
        try:
            client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise SettingError(f"The Dask scheduler at {address} has no workers.") from None
        yield client


class _Report(NamedTuple):
    """What a worker made of a piece, and the rules as they stood when it had finished."""

    typing: Typing
    classes: pl.Series
    n_rows: int
    skipped: Counter[str]
    result: Any  # the batch, or a packed model of it


class _Job(NamedTuple):
    opened: OpenFile
    typing: Typing
    piece: Piece
    done: float
    notation: Notation  # as it was sent
    future: Any


class _ClusterRows(Rows):
    """`rows`, with the work on each piece done by `client`'s workers."""

    has_enough = False  # once the model is designed, no more batches need come back

    def __init__(self, rows: FileRows, client: Client) -> None:
        super().__init__()
        self._rows, self._client = rows, client
        self.target, self.weight = rows.target, rows.weight

    def batches(self, progress: Progress = no_progress, stage: str = "Reading") -> Iterator[Batch]:
        """With no thread reading ahead, a pass that ends early has changed no rule unseen."""
        self.count, self.skipped, gathered = 0, Counter(), self._gathered()
        while not self.has_enough and (found := next(gathered, None)):
            self.count += len(found[0])
            yield found[0]
            progress(stage, found[1])

    def counted(self, model: Model, threads: int, progress: Progress) -> Model:
        """A new model of this kind with all the rows, in a pass from which tallies come back."""
        total, self.count, self.skipped = for_shards(model), 0, Counter()
        blank = packed(total)
        for job in self._jobs(lambda: blank):  # noqa: B023 (the latest blank is the one wanted)
            schema, report = total.schema, self._report(job)
            shard = report and unpacked(report.result)
            if (
                report
                and shard
                and (shard.schema, shard.schema.waiting) == (schema, schema.waiting)
            ):
                total.add(shard)
                count, skipped = report.n_rows, report.skipped
            else:
                batch = settled_batch(job.opened, job.typing, job.piece)
                _learn(total, batch, threads)
                count, skipped = len(batch), batch.skipped
                blank = blank if total.schema is schema else packed(total.blank())
            self.count, self.skipped = self.count + count, self.skipped + skipped
            progress("Learning", job.done)
        total.settings = model.settings
        return total

    def notes(self) -> dict[str, Any]:
        return self._rows.notes()

    def families(self, given: Any) -> Any:
        return self._rows.families(given)

    def _read(self) -> Iterator[tuple[Batch, float]]:
        for job in self._jobs(lambda: None):
            report = self._report(job)
            yield (
                report.result if report else settled_batch(job.opened, job.typing, job.piece),
                job.done,
            )

    def _jobs(self, blank: Callable[[], bytes | None]) -> Iterator[_Job]:
        """In order, with more and more of the later ones already under way."""
        most = min(2 * sum(self._client.nthreads().values()) + 1, _MOST_PIECES_OUT)
        out: deque[_Job] = deque()
        taken = 0
        try:
            for number, opened, typing in self._rows.files():
                for piece in opened.pieces():
                    parcel = pickle.dumps((typing, piece))
                    future = self._client.submit(_work, parcel, blank(), pure=False)
                    notation = replace(typing.notation, own=dict(typing.notation.own))
                    done = (number + piece.done) / len(self._rows.sources)
                    out.append(_Job(opened, typing, piece, done, notation, future))
                    if len(out) > min(taken, most):
                        taken += 1
                        yield out.popleft()
                while out and not number:  # later files start from the first one's notation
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
        if report is None:
            return None
        typing, label = job.typing, job.typing.label
        if typing.kinds != report.typing.kinds:
            return None
        if job.notation == typing.notation:
            vars(typing.notation).update(vars(report.typing.notation))
        if typing.notation != report.typing.notation:
            return None
        # Another piece may have spelled a label first, and otherwise.
        if label and label.type is str and not label.typed(report.classes).equals(report.classes):
            return None
        return report


def _work(parcel: bytes, blank: bytes | None) -> _Report | None:
    """On a worker. With a blank model the rows are counted; without, they are only typed."""
    typing, piece = pickle.loads(parcel)
    try:
        result = batch = typing.read(piece)
        if blank is not None:
            result = packed(_learn(unpacked(blank), batch, 1))
    except PlainBayesError:
        return None  # the caller knows what came before, and so whether this is a mistake at all
    classes = batch.labels.unique(maintain_order=True)
    return _Report(typing, classes, len(batch), batch.skipped, result)


def _learn(model: Model, batch: Batch, threads: int) -> Model:
    if len(batch):
        with batch.located():
            frame, labels, _ = batch.examples()
            model.learn(frame, labels, threads)
    return model
