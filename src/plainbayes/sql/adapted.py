"""adapting/corrections.py in SQL."""

from collections.abc import Hashable, Sequence
from itertools import chain

import numpy as np

from plainbayes.adapting.corrections import Corrections
from plainbayes.adapting.row_keys import DATE_PARTS, Keys, cell_borders
from plainbayes.base.arrays import Floats, Ints
from plainbayes.families.date import PART_NAMES, PARTS
from plainbayes.families.inputs import Binned, Coded, Counted, Document, Input, Level
from plainbayes.model.model import Model
from plainbayes.sql.column_reader import ColumnReader
from plainbayes.sql.evidence import add_evidence, amount_of
from plainbayes.sql.scores import Scores
from plainbayes.sql.shapes import add_bag
from plainbayes.sql.sliding import apart
from plainbayes.sql.syntax import Sql
from plainbayes.sql.tokens import token_lists
from plainbayes.tables.linear import Linear
from plainbayes.tables.lookup import Lookup
from plainbayes.tables.table import Gains
from plainbayes.values.strings import Strings


def add_corrections(query: Scores, reader: ColumnReader, model: Model) -> None:
    """Scale every term but the first, which is the prior, and add the corrections' own."""
    if (corrections := model.corrections) is None:
        return
    for terms in query.scores:
        if terms[1:]:
            terms[1:] = [query.sql("x * scale", x=query.total(terms[1:]), scale=corrections.scale)]
    for terms in chain.from_iterable((query.credits or {}).values()):
        terms[:] = (
            [query.sql("x * scale", x=query.total(terms), scale=corrections.scale)] if terms else []
        )
    writer = _Writer(query, reader, model, corrections)
    every = model.fitted()
    for group, part, fitted, lexicon in zip(
        corrections.reader.groups, model.parts, every, corrections.lexicons(every), strict=True
    ):
        if group.text:
            [words] = part.family.inputs(fitted)
            words = words._replace(lexicon=lexicon) if isinstance(words, Document) else words
            with query.crediting(group.names):
                writer.add_words(words, group.names, group.columns[:1])
        for add, places in (
            (writer.add_levels, group.levels),
            (writer.add_number, group.numbers),
            (writer.add_date, group.dates),
        ):
            for j in places:
                if len(corrections.live_keys(group.columns[j])):
                    add(group.names[j], group.columns[[j]])


class _Writer:
    """A column's evidence is worked out here for every case that the query can tell apart."""

    def __init__(
        self, query: Scores, reader: ColumnReader, model: Model, corrections: Corrections
    ) -> None:
        self._query, self._reader = query, reader
        self._model, self._corrections = model, corrections

    def add_levels(self, name: Hashable, column: Ints) -> None:
        corrections, model = self._corrections, self._model
        known = model.known.levels.get(name)
        own = corrections.vocabulary.texts(corrections.live_keys(column[0]))
        levels = sorted({*own, *(known.texts() if known else ())})
        reader = model.schema.readers[name]
        read = Strings.of([reader.value(level, name, model.known) for level in levels])
        level = Level(name, np.arange(len(levels)), lambda keys: [levels[key] for key in keys])
        self._add_lookup(level, corrections.reader.of_levels(read, column, len(levels)))

    def add_number(self, name: Hashable, column: Ints) -> None:
        corrections = self._corrections
        cuts = cell_borders(corrections.vocabulary.strings(corrections.live_keys(column[0])))
        inside = np.array([2 * cuts[0], *(cuts[:-1] + np.diff(cuts) / 2), 2 * cuts[-1]])
        keys = corrections.reader.of_numbers(inside.reshape(-1, 1), column)
        self._add_lookup(Binned(name, np.arange(len(inside)), cuts), keys)

    def add_date(self, name: Hashable, column: Ints) -> None:
        for j, part in enumerate(DATE_PARTS):
            codes = np.arange(len(PART_NAMES[PARTS.index(part)]))
            parts = np.where(np.arange(len(DATE_PARTS)) == j, codes[:, None], np.nan)
            keys = self._corrections.reader.of_date_parts(parts, column)
            self._add_lookup(Coded(name, codes, part), keys)

    def add_words(self, own: Input, names: Sequence[Hashable], column: Ints) -> None:
        query, corrections = self._query, self._corrections
        ids = corrections.live_keys(column[0])
        words = corrections.vocabulary.texts(ids)
        evidence = corrections.evidence(ids, np.ones(len(ids)))
        if not words:
            return
        with apart(query) as sums:
            if isinstance(own, Counted):
                n_tokens = self._add_present(own, names, [*map(int, words)], evidence)
            else:
                assert isinstance(own, Document)
                n_tokens = self._add_document(own, words, evidence)
        template = "CASE WHEN n > 0 THEN 1 / SQRT(n) ELSE 0 END"
        n_tokens = query.let(query.engine.as_double(n_tokens), "tokens")
        amount = query.let(query.sql(template, n=n_tokens), "amount")
        for terms, summed in zip(query.scores, sums, strict=True):
            if summed:
                terms.append(query.sql("x * amount", x=query.total(summed), amount=amount))

    def _add_document(self, own: Document, words: list[str], evidence: Floats) -> Sql:
        query, engine = self._query, self._query.engine
        query.spend(levels=len(words))
        order = np.array(sorted(range(len(words)), key=words.__getitem__), np.int32)
        document, words = self._reader.document(own.column), sorted(words)
        known = sorted({*words, *own.texts(own.keys)}) if own.lexicon else words
        tokens = token_lists(query, document, own.cut, known, own.lexicon)
        bag = engine.each(tokens, lambda token: engine.position(token, words))
        table = Linear(Gains.full(evidence), np.zeros(evidence.shape[1]))
        add_bag(query, table, order, query.let(engine.distinct(bag), "bag"), document)
        is_token = "CASE WHEN x <> '' THEN 1 ELSE 0 END"
        return engine.sum_over(tokens, lambda token: query.sql(is_token, x=token))

    def _add_present(
        self, own: Counted, names: Sequence[Hashable], positions: list[int], evidence: Floats
    ) -> Sql:
        """A sparse matrix's words are the positions of its columns."""
        query = self._query
        each = (amount_of(query, self._reader, own, name) for name in names)
        present = [query.let(query.sql("COALESCE(x, 0)", x=x), "present") for x in each]
        for terms, weights in zip(query.scores, evidence.T, strict=True):
            pairs = zip(positions, weights.tolist(), strict=True)
            terms += [query.sql("x * w", x=present[j], w=weight) for j, weight in pairs if weight]
        return query.total(present)

    def _add_lookup(self, own: Input, keys: Keys) -> None:
        """`keys` has a row for each of the input's."""
        evidence = np.zeros((len(keys.bounds) - 1, len(self._query.scores)))
        self._corrections.add(self._corrections.bags(keys), evidence)
        self._query.spend(terms=evidence.shape[1])
        table = Lookup(Gains.full(evidence), np.zeros((1, evidence.shape[1])), all_known=True)
        add_evidence(self._query, self._reader, [own], table)
