"""The two rows under an Orange file's names, which give each column's type and role."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

_TYPE = re.compile(r"|[cdst]|continuous|numeric|discrete|categorical|string|text|time|\S.* .*")
_FLAG = re.compile(r"[cmiw]|class|meta|ignore|weight|[^=]+=.*")
_SPELLED_OUT = {"continuous", "discrete", "class", "meta", "ignore"}


class Roles(NamedTuple):
    """Each holds positions of columns."""

    discrete: Sequence[int] = ()
    labels: Sequence[int] = ()
    weights: Sequence[int] = ()
    unused: Sequence[int] = ()


def roles_in(rows: Sequence[Sequence[str]]) -> Roles | None:
    """None, unless the rows under a header begin with those two.

    >>> roles_in([["c", "low high", "s"], ["", "class", "meta"]])
    Roles(discrete=[1], labels=[1], weights=[], unused=[2])
    """
    if len(rows) < 2:
        return None
    pairs = list(zip_longest(rows[0], rows[1], fillvalue=""))
    types = [kind.strip() for kind, _ in pairs]
    flags = [set(re.findall(r"(?:\\ |\S)+", cell)) for _, cell in pairs]
    words = set().union(*flags)
    # Data may be single letters too, as the mushrooms' is, but then no row is partly blank.
    letters = words and set() in flags and all(len(kind) == 1 for kind in types)
    telling = letters or _SPELLED_OUT & {*types, *words}
    if not (telling and all(map(_TYPE.fullmatch, types)) and all(map(_FLAG.fullmatch, words))):
        return None

    def flagged(*names: str) -> list[int]:
        return [at for at, found in enumerate(flags) if found.intersection(names)]

    ignored, labels = flagged("i", "ignore"), flagged("c", "class")
    # A corpus keeps its text as a meta column.
    metas = [at for at in flagged("m", "meta") if "include=True" not in flags[at]]
    has_features = len({*ignored, *labels, *metas}) < len(types)
    discrete = [
        at for at, t in enumerate(types) if t in ("d", "discrete", "categorical") or " " in t
    ]
    return Roles(discrete, labels, flagged("w", "weight"), ignored + metas * has_features)
