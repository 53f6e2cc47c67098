"""A model's columns, from the one that matters most to the one that matters least."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from plainbayes.explaining.importance import give_evidence, importances
from plainbayes.model.model import Model
from plainbayes.report import plain_profiles
from plainbayes.report.profile import Classes, Profile
from plainbayes.report.tuned_profiles import tuned_columns
from plainbayes.tuned.table_family import TunedColumns


@dataclass
class Entry:
    """A column, or a bag of count columns, with its share of the model's evidence."""

    name: str
    share: float
    profiles: list[Profile] = field(default_factory=list)


@dataclass(frozen=True)
class Ranking:
    """`idle` names the columns that give no evidence."""

    entries: list[Entry]
    combinations: list[Profile]
    idle: list[Hashable]


def ranked(model: Model, classes: Classes) -> Ranking:
    """Hold the model's lock until the profiles' views have been taken.

    >>> import plainbayes as pb
    >>> rows = {"same": list("aaaa"), "sky": ["sun", "sun", "rain", "rain"]}
    >>> model = pb.NaiveBayes().fit(rows, ["out", "out", "in", "in"]).model_
    >>> ranking = ranked(model, Classes(model))
    >>> [(entry.name, entry.share) for entry in ranking.entries], ranking.idle
    ([('sky', 1.0)], ['same'])
    """
    names = model.schema.names
    shares = dict(zip(names, importances(model).tolist(), strict=True))
    speaks = dict(zip(names, give_evidence(model).tolist(), strict=True))
    entries = {name: Entry(_name(name), shares[name]) for name in names if speaks[name]}
    combinations = []
    for part, fitted in zip(model.parts, model.fitted(), strict=True):
        read: Any = (
            tuned_columns if isinstance(part.family, TunedColumns) else plain_profiles.profiles
        )
        for profile in read(part.family, fitted, classes):
            columns = [column for column in profile.columns if column in entries]
            if profile.is_combination:
                combinations.append(profile)
            elif len(profile.columns) > 1 and columns:
                share = sum(entries.pop(column).share for column in columns)
                name = f"{len(profile.columns):,} count columns"
                entries[columns[0]] = Entry(name, share, [profile])
            elif columns:
                entries[columns[0]].profiles.append(profile)
    return Ranking(
        sorted(entries.values(), key=lambda entry: -entry.share),
        combinations,
        [name for name in model.schema.used if not speaks[name]],
    )


def _name(column: Hashable) -> str:
    return f"column {column}" if type(column) is int else str(column)
