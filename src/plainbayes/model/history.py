"""Where a model's rows came from, so that none is overwritten unseen, or merged twice.

Each state in which a model is saved or copied gets a *mark*: a number that its copies carry on.
Models that share a mark share that state's rows.
"""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from plainbayes.errors import ForgetError, MergeError
from plainbayes.model.tallies import CountedRows, Tallies

if TYPE_CHECKING:
    from plainbayes.model.model import Model

MOST_MARKS = 1000  # a service makes one for each update, so only the latest are kept


def new_mark() -> int:
    """Random, since a checksum would let a reader test guesses at a row that was forgotten."""
    return secrets.randbits(53)  # which every JSON reader holds exactly


class Visit(NamedTuple):
    """A file as a model last found or left it."""

    marks: tuple[int, ...]
    was_loaded: bool


@dataclass
class History:
    """A model that has just been trained starts with an empty one."""

    roots: frozenset[int] = frozenset()  # the first mark of each training, kept for good
    marks: tuple[int, ...] = ()
    is_updated: bool = False  # whether rows came or went between training and the last mark
    # These two are not saved. The first says whether rows came or went since the last mark.
    is_changed: bool = field(default=False, init=False)
    files: dict[Path, Visit] = field(default_factory=dict, init=False)

    def seal(self, root: int | None = None) -> None:
        """Give the present state a mark, if it has none. `root` is the mark to use for a first."""
        if not self.roots:
            self.marks = (new_mark() if root is None else root,)
            self.roots = frozenset(self.marks)
            self.is_updated, self.is_changed = self.is_changed, False
        elif self.is_changed:
            self.record(new_mark())

    def record(self, mark: int) -> None:
        """Mark the state that an update has led to."""
        self.marks = (*self.marks[1 - MOST_MARKS :], mark)
        self.is_updated, self.is_changed = True, False

    def includes(self, other: "History") -> bool:
        """Whether this model went through every state that the other did, as far as is known."""
        marks = set(self.marks)
        if len(self.marks) == MOST_MARKS:  # the earlier ones are gone
            has_all = other.marks[-1] in marks or marks.isdisjoint(other.marks)
        else:
            has_all = marks.issuperset(other.marks)
        return has_all and other.roots <= self.roots


def merge(models: Sequence["Model"], names: Sequence[str], base: "Model | None" = None) -> "Model":
    """A new model of all their rows. `base` is what they all began as. `names` are for messages."""
    signed = [(model, 1) for model in models]  # how many times each counts
    if base:
        signed.append((base, 1 - len(models)))
    with ExitStack() as held:
        for model in sorted((model for model, _ in signed), key=id):
            held.enter_context(model.lock)
            model.history.seal()
        total = models[0].copy()
        if total.learner:
            total.learner.settle(total)
        for name, model in zip(names[1:], models[1:], strict=True):
            with _blaming(f"Cannot merge {name} with {names[0]}."):
                _add(total, model)
        _refuse_common_rows(models, names, base)
        if base:
            for name, model in zip(names, models, strict=True):
                with _blaming(f"The base is not the model that {name} began as."):
                    _require_descent(model, base)
            with _blaming("Several of the models have forgotten the same row of the base."):
                common = _rows_of_base(total, base)
                for _ in models[1:]:
                    total.change(common, -1)
        if total.learner:
            total.learner.join_corrections(total, signed)
        total.history = _joined([model.history for model in models])
    return total


def _rows_for(model: "Model", other: "Model") -> Tallies:
    """A copy of the other's rows. Raises MergeError unless the two have the same settings."""
    ours, theirs = vars(model.settings), vars(other.settings)
    if ours["tuning"] != theirs["tuning"]:
        raise MergeError(
            "The models were tuned apart, or only one was tuned, so their bins, combinations "
            "and weights differ and their counts cannot be added. Tune one model and let "
            "copies of it learn, or merge plain models."
        )
    for name in ours:
        if ours[name] != theirs[name]:
            raise MergeError(f"The models differ in {name}: {ours[name]!r} and {theirs[name]!r}.")
    return other.all_rows()


def _add(total: "Model", other: "Model") -> None:
    total.change(CountedRows(_rows_for(total, other), other.declared))
    total.peak = max(total.peak, other.peak)
    families = {part: part.family for part in total.parts}
    for theirs in other.parts:
        part = total.part_with(theirs.names[0])
        families[part] = families[part].united(theirs.family, theirs.tally)
    total.set_families(list(families.values()))


def _rows_of_base(model: "Model", base: "Model") -> CountedRows:
    """The base's rows, in the columns that the model has by now."""
    counts = _rows_for(model, base)
    counts.make_room(model.schema_with(Tallies(base.schema)), base.classes)
    return CountedRows(counts)


def _refuse_common_rows(
    models: Sequence["Model"], names: Sequence[str], base: "Model | None"
) -> None:
    allowed = {*base.history.roots, *base.history.marks} if base else set()
    holders: dict[int, str] = {}
    for name, model in zip(names, models, strict=True):
        marks = {*model.history.roots, *model.history.marks} - allowed
        if model.settings.tuning and not base:  # only copies share a tuning, marked or not
            marks.add(-1)
        if shared := marks & holders.keys():
            how = "have more in common than the base" if base else "are copies of one model"
            raise MergeError(
                f"The models would count some rows twice, since {holders[shared.pop()]} and {name} "
                f"{how}. Give the model that they all began as: base=MODEL in Python, or --base "
                "MODEL."
            )
        holders |= dict.fromkeys(marks, name)


def _require_descent(model: "Model", base: "Model") -> None:
    common = _rows_of_base(model, base)
    if model.history.roots & base.history.roots:
        if not model.history.includes(base.history):
            raise MergeError("It has changed since they parted.")
    elif not model.settings.tuning:  # trained apart, or saved by 0.1.0: only the counts can tell
        model.prepare(common, -1)


def _joined(histories: Sequence[History]) -> History:
    """The history of the merger of models whose present states are all marked."""
    joined = History()
    for history in histories:
        joined.roots |= history.roots
        joined.marks += history.marks
        joined.is_updated |= history.is_updated
        joined.files |= history.files
    joined.marks = tuple(dict.fromkeys(joined.marks))[-MOST_MARKS:]
    return joined


@contextmanager
def _blaming(cause: str) -> Iterator[None]:
    try:
        yield
    except (MergeError, ForgetError) as error:
        raise MergeError(f"{cause} {error}") from None
