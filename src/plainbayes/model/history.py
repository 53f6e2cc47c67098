"""Where a model's rows came from, so that none is counted twice or overwritten unseen.

Each state in which a model is saved or copied gets a *mark*: a number that its copies carry on.
Models that share a mark share that state's rows.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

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
    is_changed: bool = False  # and since then
    files: dict[Path, Visit] = field(default_factory=dict)  # not saved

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

    @classmethod
    def joined(cls, histories: Sequence["History"]) -> "History":
        """Of the merger of models whose states are all marked."""
        marks = tuple(dict.fromkeys(mark for one in histories for mark in one.marks))
        return cls(
            frozenset().union(*(one.roots for one in histories)),
            marks[-MOST_MARKS:],
            any(one.is_updated for one in histories),
            files={path: visit for one in histories for path, visit in one.files.items()},
        )

    def content(self) -> dict[str, Any]:
        """What is saved, once the present state is marked."""
        return {"roots": sorted(self.roots), "marks": [*self.marks], "is_updated": self.is_updated}

    @classmethod
    def from_content(cls, saved: dict[str, Any]) -> "History":
        """The reverse of `content`."""
        roots, marks = map(int, saved["roots"]), map(int, saved["marks"])
        return cls(frozenset(roots), tuple(marks), bool(saved["is_updated"]))
