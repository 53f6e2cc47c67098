"""What each family does to its columns before its table reads them: `Family.blocks`, in SQL."""

import math
from collections.abc import Hashable
from functools import cache, singledispatch

import numpy as np

from plainbayes.arrays import Ints
from plainbayes.columns.vocabulary import UNKNOWN, Vocabulary
from plainbayes.errors import ExportError
from plainbayes.families.categorical import Categorical
from plainbayes.families.date import PART_NAMES, PARTS, Date
from plainbayes.families.family import Family, Fitted
from plainbayes.families.gaussian import Gaussian
from plainbayes.families.kernel import Kernel
from plainbayes.families.level_family import keys_by_group
from plainbayes.families.lognormal import LogNormal
from plainbayes.families.multinomial import Multinomial
from plainbayes.families.poisson import Poisson
from plainbayes.families.text import Text
from plainbayes.sklearn.code_family import SklearnCategorical
from plainbayes.sql.engines.engine import ListEngine
from plainbayes.sql.query import Query
from plainbayes.sql.shapes import add_bag, add_linear, add_lookup, add_quadratic
from plainbayes.sql.syntax import Sql, total
from plainbayes.sql.tokens import tokens
from plainbayes.tallies.key_counts import LevelCounts
from plainbayes.tuned.table_design import MISSING_LEVEL, NUMBER, Atom, bin_slots
from plainbayes.tuned.table_family import TunedColumns
from plainbayes.tuned.text_family import TunedCounts


@singledispatch
def add_family(family: Family, fitted: Fitted, query: Query) -> None:
    """Add the evidence of a family's columns to the query's scores."""
    raise ExportError(f"The family {family.name!r} has no form in SQL.")


@add_family.register
def _gaussian(family: Gaussian, fitted: Fitted, query: Query) -> None:
    for j, name in enumerate(fitted.names):
        add_quadratic(query, fitted.table, j, query.number(name))


@add_family.register
def _lognormal(family: LogNormal, fitted: Fitted, query: Query) -> None:
    for j, name in enumerate(fitted.names):
        x = query.number(name, math.ulp(0.0), "has no logarithm.")
        add_quadratic(query, fitted.table, j, query.let("log", query.sql("LN(x)", x=x)))


@add_family.register
def _poisson(family: Poisson, fitted: Fitted, query: Query) -> None:
    for j, name in enumerate(fitted.names):
        add_quadratic(query, fitted.table, j, query.number(name, 0.0, "is no count."))


@add_family.register
def _kernel(family: Kernel, fitted: Fitted, query: Query) -> None:
    bins = fitted.table.bins
    for j, name in enumerate(fitted.names):
        keys = np.append(np.arange(*bins.first_bins[j : j + 2]), UNKNOWN)
        add_lookup(query, fitted.table, j, keys, query.bin(query.number(name), bins.cuts[j]))


@add_family.register
def _categorical(family: Categorical, fitted: Fitted, query: Query) -> None:
    for j, (levels, keys) in enumerate(_levels(query, fitted.tally, family.levels is not None)):
        code = query.level(fitted.names[j], levels)
        add_lookup(query, fitted.table, j, np.append(keys, [UNKNOWN, UNKNOWN]), code)


@add_family.register
def _date(family: Date, fitted: Fitted, query: Query) -> None:
    clocks = [query.clock(name) for name in fitted.names]
    for group, own in enumerate(_levels(query, fitted.tally)):
        column, part = divmod(group, len(PARTS))
        size, levels = len(PART_NAMES[part]), dict(zip(*own, strict=True))
        keys = np.array([levels.get(str(value), UNKNOWN) for value in range(size + 1)])
        value = query.engine.date_part(clocks[column], PARTS[part])
        code = query.sql("COALESCE(x, missing) + 1", x=value, missing=size)
        add_lookup(query, fitted.table, group, keys, query.let("code", code))


@add_family.register
def _codes(family: SklearnCategorical, fitted: Fitted, query: Query) -> None:
    for j, name in enumerate(fitted.names):
        size = int(fitted.table.n_categories[j])
        query.spend(constants=size)
        x = query.number(name, math.nextafter(-1, 0), "is no category's code.")
        code = query.sql(
            "CASE WHEN x < 1 THEN 1 WHEN x < size THEN CAST(FLOOR(x) AS INT) + 1 ELSE size + 1 END",
            x=x, size=size,
        )  # fmt: skip
        keys = np.append(fitted.table.keys_in(j), UNKNOWN)
        add_lookup(query, fitted.table, j, keys, query.let("code", code))


@add_family.register
def _counts(family: Multinomial, fitted: Fitted, query: Query) -> None:
    least, above = family.allowed(learning=False).least, family.present_above()
    amounts = [query.number(name, least, "is no count.") for name in fitted.names]
    if above is not None:
        amounts = [_one_if(query, query.sql("x > above", x=x, above=above)) for x in amounts]
    add_linear(query, fitted.table, np.arange(len(amounts)), amounts)


@add_family.register
def _tuned_counts(family: TunedCounts, fitted: Fitted, query: Query) -> None:
    keys = fitted.tally.cells.live_keys()
    numbers = (query.number(fitted.names[int(j)]) for j in fitted.tally.vocabulary.texts(keys))
    amounts = [_one_if(query, query.sql("x <> 0", x=x)) for x in numbers]
    add_linear(query, fitted.table, keys, amounts)


@add_family.register
def _text(family: Text, fitted: Fitted, query: Query) -> None:
    engine, (name,) = query.engine, fitted.names
    if not isinstance(engine, ListEngine):
        raise ExportError(
            f"Column {name!r} is text, and {engine.title} cannot cut text into words as plainbayes "
            "does: it has no Unicode normalisation or regular expressions. Export for duckdb or "
            "postgres, or give the column the family 'ignore'."
        )
    keys = fitted.tally.cells.live_keys()
    query.spend(levels=len(keys))
    words, keys = _in_order(fitted.tally.vocabulary, keys)
    document = query.column(name)
    if words:
        found = tokens(query, document, family.ngrams, family.punctuation)
        bag = engine.each(found, lambda token: engine.position(token, words))
        bag = query.let("bag", query.sql(engine.distinct, x=bag) if family.once_a_document else bag)
        add_bag(query, fitted.table, keys, bag, document)


@add_family.register
def _tuned(family: TunedColumns, fitted: Fitted, query: Query) -> None:
    layout, table = family.layout, fitted.table
    query.spend(terms=len(family.combinations) * len(query.scores))
    clock = cache(query.clock)

    def number(name: Hashable, part: str) -> Sql:
        if part == NUMBER:
            return query.number(name)
        return query.let(part, query.engine.as_double(query.engine.date_part(clock(name), part)))

    codes, level_ids = [], []
    for r, feature in enumerate(layout.binned):
        x = number(fitted.names[feature.column], feature.part)
        codes.append(query.bin(x, np.array(feature.cuts)))
        add_lookup(query, table, r, np.arange(*layout.first_bins[r : r + 2]), codes[r])
    levelled = family.features[len(layout.binned) :]
    for feature, own in zip(levelled, _levels(query, fitted.tally.levels), strict=False):
        levels = dict(zip(*own, strict=True))
        missing = levels.pop(MISSING_LEVEL, UNKNOWN)
        level_ids.append(ids := np.array([*levels.values(), UNKNOWN, missing]))
        codes.append(query.level(fitted.names[feature.column], [*levels]))
        keys = np.where(ids >= 0, layout.n_cells + ids, UNKNOWN)
        add_lookup(query, table, len(codes) - 1, keys, codes[-1])

    @cache
    def slot(atom: Atom) -> Sql:
        """From 0; NULL where a value has none."""
        if atom.feature < len(layout.binned):
            slots = bin_slots(atom, family.features[atom.feature])
        else:
            slots = _level_slots(fitted, level_ids[atom.feature - len(layout.binned)])
        picked = query.pick(slots, codes[atom.feature])
        return query.let("slot", query.sql("NULLIF(x, -1)", x=picked))

    for i, combination in enumerate(family.combinations):
        places = [
            query.sql("x * stride", x=slot(atom), stride=math.prod(combination.shape[at + 1 :]))
            for at, atom in enumerate(combination.atoms)
        ]
        keys = np.append(np.arange(*layout.first_cells[i : i + 2]), UNKNOWN)
        cell = query.sql("COALESCE(x + 1, nowhere)", x=total(places), nowhere=len(keys))
        add_lookup(query, table, len(codes) + i, keys, query.let("cell", cell))


def _level_slots(fitted: Fitted, ids: Ints) -> Ints:
    """The table's map of slots begins with those of the levels."""
    return np.where(ids >= 0, fitted.table.slot_maps[1][ids], -1)


def _levels(query: Query, tally: LevelCounts, listed: bool = False) -> list[tuple[list[str], Ints]]:
    """Each group's levels, sorted, and their keys. A level that was forgotten is not among them."""
    keys = np.arange(tally.vocabulary.size) if listed else tally.cells.live_keys()
    query.spend(levels=len(keys))
    return [_in_order(tally.vocabulary, own) for own in keys_by_group(tally, keys)]


def _in_order(vocabulary: Vocabulary, keys: Ints) -> tuple[list[str], Ints]:
    texts = vocabulary.texts(keys)
    keys = keys[sorted(range(len(texts)), key=texts.__getitem__)]
    return vocabulary.texts(keys), keys  # afresh, since strings made in order are read sooner


def _one_if(query: Query, condition: Sql) -> Sql:
    """1 or 0; NULL where the condition is."""
    return query.let("present", query.engine.as_double(query.sql("CAST(x AS INT)", x=condition)))
