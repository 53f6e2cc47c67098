"""The corrections as terms of the score: one for each group of columns."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from plainbayes.adapting.corrections import Corrections, Keys, cell_borders
from plainbayes.adapting.steps import ROWS
from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.families.family import Term
from plainbayes.families.inputs import DATE_PARTS, Binned, Coded, Counted, Input, Level
from plainbayes.families.terms import Factor, Sheet, factor_cells
from plainbayes.tables.linear import Linear
from plainbayes.tables.lookup import Gains, Lookup
from plainbayes.tables.table import Arithmetic, Share, Table, rows_of
from plainbayes.values.frame import Frame
from plainbayes.values.strings import Strings
from plainbayes.words.cut import Bags

_EARLIER_ROWS = 20
_USUAL_TOKENS = 25  # of a document, to show its words' evidence by
_MOST_SHEETS = 60


class _Corrections(Table):
    """It reads a list of bags of the corrections' keys."""

    def __init__(self, corrections: Corrections) -> None:
        self.corrections = corrections

    def add(self, block: list[Bags], scores: Floats) -> None:
        for bags in block:
            self.corrections.add(bags, scores)


class Corrected(Term):
    """What a model has learned from its errors about the columns of the term `counted`."""

    def __init__(self, counted: Term, corrections: Corrections) -> None:
        super().__init__(counted.part, counted.family, counted.fitted)
        self.table = _Corrections(corrections)
        self._corrections = corrections
        self._group = corrections.groups[self.part]
        # It sees through disguises as the counts do, but for the words that it holds itself.
        lexicon = self._group.text and self._group.text.lexicon(self.fitted)
        self._lexicon = lexicon.sparing(self._holds) if lexicon else None

    def blocks(self, frame: Frame, rows: slice) -> Iterator[tuple[slice, list[Bags]]]:
        yield rows, [*map(self._corrections.bags, self._group.of_rows(frame, rows, self._lexicon))]

    def row_block(self, values: Sequence[Any]) -> list[Bags]:
        return [*map(self._corrections.bags, self._group.of_row(values, self._lexicon))]

    def by_column(self, on: Arithmetic, block: list[Bags]) -> Iterator[Share]:
        for bags in block:
            rows, ids, logs = self.by_key(bags)
            columns, places = np.unique(self._columns_of(ids), return_inverse=True)
            sums = np.zeros((len(columns), len(bags.bounds) - 1, logs.shape[1]))
            np.add.at(sums, (places, rows), logs)
            yield columns, sums.swapaxes(1, 2)

    def by_key(self, bags: Bags) -> tuple[Ints, Ints, Floats]:
        """For each key that has any evidence: its row, its id and that evidence."""
        logs = self._corrections.evidence(bags.keys, bags.amounts)
        kept = logs.any(axis=1)
        return rows_of(bags.bounds)[kept], bags.keys[kept], logs[kept]

    def mean(self, n_rows: float) -> Floats:
        """A text's is taken to be 0."""
        corrections = self._corrections
        ids = self._corrections.live_keys()
        means = np.zeros((len(self.names), corrections.n_classes))
        if not self._group.text:
            ids = ids[np.isin(corrections.vocabulary.groups[ids], self._group.columns)]
            columns = self._columns_of(ids)
            weights = corrections.sums[ids, ROWS]
            # A few corrected rows cannot stand for all those that were learned before them.
            seen = np.bincount(columns, weights)[columns]
            shares = weights / (seen + np.clip(n_rows - seen, 0, _EARLIER_ROWS))
            np.add.at(
                means, columns, corrections.evidence(ids, shares * self._group.sizes[columns])
            )
        return means

    def factors(self, frame: Frame) -> list[Factor]:
        """A text's words, which may be some that the counts have not yet tallied."""
        _, [bags] = next(self.blocks(frame, slice(0, 1)))
        _, ids, logs = self.by_key(bags)
        headings = self.family.headings(self.words(ids).to_list(), self.names)
        each = zip(headings, logs, strict=False)
        return [Factor(columns, value, log, count=1) for (columns, value), log in each]

    def words(self, ids: Ints) -> Strings:
        """The texts of some keys."""
        return self._corrections.vocabulary.strings(ids)

    def word_evidence(self, words: Strings) -> Floats:
        """(words, classes), in a document of usual length."""
        ids = self._corrections.vocabulary.find(words, self._group.columns[:1])
        return self._corrections.evidence(ids, np.full(len(ids), _USUAL_TOKENS**-0.5))

    def sheets(self, limit: int) -> Iterator[Sheet]:
        """The words or levels that were moved most, by size and frequency."""
        corrections = self._corrections
        group = self._group
        caption = "the largest corrections"
        if group.text:
            caption += f", in a document of {_USUAL_TOKENS} tokens"
        for j in [0] if group.text and len(self.names) == 1 else group.levels[:_MOST_SHEETS]:
            ids = corrections.live_keys(group.columns[j])
            amount = _USUAL_TOKENS**-0.5 if group.text else group.sizes[j]
            logs = corrections.evidence(ids, np.full(len(ids), amount))
            worth = np.ptp(logs, axis=1) * np.log1p(corrections.sums[ids, ROWS])
            best = np.argsort(-worth, kind="stable")[: min(limit, np.count_nonzero(worth > 1e-9))]
            if len(best):
                rows = zip(
                    self.words(ids[best]).to_list(), map(factor_cells, logs[best]), strict=True
                )
                yield Sheet((self.names[j],), caption, list(rows))

    def tabulated(self, schema: Any, known: Any) -> Iterator[Term]:
        """For SQL: ordinary tables, with the evidence of every case that can be told apart."""
        corrections = self._corrections
        group = self._group
        for j, name in enumerate(self.names[:1] if group.text else self.names):
            ids = corrections.live_keys(group.columns[j])
            if not len(ids):
                continue
            if group.text:
                yield self._tabulated_words(ids)
            elif j in group.levels:
                counted = known.levels[name].texts() if name in known.levels else ()
                levels = sorted({*self.words(ids).to_list(), *counted})
                read = Strings.of(
                    [schema.readers[name].value(text, name, known) for text in levels]
                )
                level = Level(name, np.arange(len(levels)), partial(_texts, Strings.of(levels)))
                yield self._tabulated(j, level, group.of_levels(read, [j]))
            elif j in group.numbers:
                cuts = cell_borders(self.words(ids))
                inside = np.array([2 * cuts[0], *(cuts[:-1] + np.diff(cuts) / 2), 2 * cuts[-1]])
                binned = Binned(name, np.arange(len(inside)), cuts)
                yield self._tabulated(j, binned, group.of_numbers(inside.reshape(-1, 1), [j]))
            else:
                for place, part in enumerate(DATE_PARTS):
                    codes = np.arange(len(DATE_PARTS[part]))
                    parts = np.where(np.arange(len(DATE_PARTS)) == place, codes[:, None], np.nan)
                    yield self._tabulated(j, Coded(name, codes, part), group.of_dates(parts, j))

    def _tabulated(self, column: int, read: Input, keys: Keys) -> Term:
        """`keys` has a row for each key of the input."""
        logs = np.zeros((len(keys.bounds) - 1, self._corrections.n_classes))
        self.table.add([self._corrections.bags(keys)], logs)
        return _Tabulated(
            self, read, Lookup(Gains.full(logs), 0 * logs[:1], True, lambda _: [column])
        )

    def _tabulated_words(self, ids: Ints) -> Term:
        [read] = self.family.inputs(self.fitted)
        keys = np.arange(len(ids))
        if isinstance(read, Counted):
            by_column = np.full(len(self.names), -1)
            by_column[self._columns_of(ids)] = keys
            read = read._replace(columns=self.names, keys=by_column)
        else:
            counted = read.texts(read.keys) if self._lexicon else ()
            texts = partial(_texts, self.words(ids))
            read = read._replace(
                keys=keys, texts=texts, once=True, undisguised=counted, lexicon=self._lexicon
            )
        logs = self._corrections.evidence(ids, np.ones(len(ids)))
        return _Tabulated(
            self, read._replace(is_normed=True), Linear(Gains.full(logs), 0 * logs[0])
        )

    def _columns_of(self, ids: Ints) -> Ints:
        """The position, among the term's columns, of the one that each key comes from."""
        vocabulary = self._corrections.vocabulary
        columns = self._group.columns
        if self._group.text:
            return self.family.columns_of(ids, vocabulary)
        order = np.argsort(columns)
        return order[np.searchsorted(columns, vocabulary.groups[ids], sorter=order)]

    def _holds(self, words: Strings) -> Array:
        ids = self._corrections.vocabulary.find(words, self._group.columns[:1])
        return (ids >= 0) & (self._corrections.sums[ids, ROWS] != 0)


class _Tabulated(Term):
    """A table of one input, which only SQL reads."""

    def __init__(self, term: Term, read: Input, table: Table) -> None:
        super().__init__(term.part, term.family, term.fitted._replace(table=table))
        self._input = read

    def inputs(self) -> list[Input]:
        return [self._input]

    def by_column(self, on: Arithmetic, block: Any) -> Iterator[Share]:
        return self.table.by_column(on, block)


def _texts(texts: Strings, keys: Ints) -> list[str]:
    return texts.take(keys).to_list()
