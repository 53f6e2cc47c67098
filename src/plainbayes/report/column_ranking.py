"""A model's columns, from the one that matters most to the one that matters least."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from plainbayes.model.model import Model
from plainbayes.report import plain_profiles
from plainbayes.report.profile import Classes, Profile
from plainbayes.report.tuned_profiles import tuned_columns
from plainbayes.tuned.table_family import TunedColumns

_NO_INFLUENCE = 1e-9


@dataclass
class Entry:
    """A column, or a bag of count columns, with its shares of the model's evidence."""

    name: str
    alone: float = 0.0
    combined: float = 0.0  # an equal part of each combination that it is in
    profiles: list[Profile] = field(default_factory=list)

    @property
    def share(self) -> float:
        """In all."""
        return self.alone + self.combined


@dataclass(frozen=True)
class Ranking:
    """`combinations` come with their shares. `idle` names the columns that give no evidence."""

    entries: list[Entry]
    combinations: list[tuple[Profile, float]]
    idle: list[Hashable]


def ranked(model: Model, classes: Classes) -> Ranking:
    """Hold the model's lock until the profiles' views have been taken.

    >>> import plainbayes as pb
    >>> rows = {"noise": list("abab"), "sky": ["sun", "sun", "rain", "rain"]}
    >>> model = pb.NaiveBayes().fit(rows, ["out", "out", "in", "in"]).model_
    >>> ranking = ranked(model, Classes(model))
    >>> [(entry.name, entry.share) for entry in ranking.entries], ranking.idle
    ([('sky', 1.0)], ['noise'])
    """
    profiles = []
    for part, fitted in zip(model.parts, model.fitted(), strict=True):
        read: Any = (
            tuned_columns if isinstance(part.family, TunedColumns) else plain_profiles.profiles
        )
        profiles += [p for p in read(part.family, fitted, classes) if p.influence > _NO_INFLUENCE]
    profiles.sort(key=lambda profile: -profile.influence)
    total = sum(profile.influence for profile in profiles)
    entries: dict[Hashable, Entry] = {}
    combinations, active = [], set[Hashable]()
    for profile in profiles:
        columns, share = profile.columns, profile.influence / total
        active.update(columns)
        if profile.is_combination:
            combinations.append((profile, share))
            for column in columns:
                entries.setdefault(column, Entry(_name(column))).combined += share / len(columns)
        else:
            name = _name(columns[0]) if len(columns) == 1 else f"{len(columns):,} count columns"
            entry = entries.setdefault(columns[0], Entry(name))
            entry.alone += share
            entry.profiles.append(profile)
    return Ranking(
        sorted(entries.values(), key=lambda entry: -entry.share),
        combinations,
        [name for name in model.schema.used if name not in active],
    )


def _name(column: Hashable) -> str:
    return f"column {column}" if type(column) is int else str(column)
