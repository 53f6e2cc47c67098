"""The text of a tuned model: weighted views of word counts, and a fixed weight for each word."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from plainbayes.base.arrays import NOTHING, Array, Floats, Ints, grown
from plainbayes.base.storage import require
from plainbayes.compiling import lean_kernel
from plainbayes.errors import CellError
from plainbayes.families import association
from plainbayes.families.family import Earlier, Fitted, Smoothing, checked_number
from plainbayes.families.inputs import Counted
from plainbayes.families.tags import check_separator
from plainbayes.families.terms import Sheet, Term, and_more, fraction, number
from plainbayes.families.text import Text
from plainbayes.families.transform import Transform
from plainbayes.tables.linear import Amounts, Linear
from plainbayes.tables.scaled import Scaled, damping
from plainbayes.tables.table import Gains
from plainbayes.tallies.count_matrix import SIZE, START
from plainbayes.tallies.key_counts import WordCounts
from plainbayes.tallies.tally import Changed
from plainbayes.tuned.word_ratios import (
    STRENGTHS,
    WORD,
    class_shares,
    fill_gains,
    n_views,
    sorts_of,
)
from plainbayes.tuned.word_weights import WordWeights
from plainbayes.values.frame import Frame, SparseFrame
from plainbayes.values.numbers import refuse_huge
from plainbayes.values.strings import Strings
from plainbayes.words.cut import Cut
from plainbayes.words.lexicon import Lexicon
from plainbayes.words.tokenizer import Tokens


@dataclass(frozen=True, repr=False)
class TunedText(Text):
    """`views` has a weight for each band and strength. `unit` is the weight of a typical case."""

    identifier: ClassVar[str] = "tuned.text"
    counts_in_batches: ClassVar[bool] = True
    ngrams: int = 2
    punctuation: bool = True
    disguises: bool = False
    simplified: bool = False
    native: str = ""  # accented letters of the text's own language, which are no disguise
    views: Sequence[float] = ()  # until it is tuned
    power: float = 0.45
    caution: float = 0.0
    biases: Sequence[float] = ()  # for the classes of the word weights; earned with trust
    unit: float = 1.0
    word_weights: Any = field(default=None, compare=False)  # a tuning's signature covers them

    def __post_init__(self) -> None:
        super().__post_init__()
        checked_number("caution", self.caution)
        checked_number("unit", self.unit, positive=True)
        require(math.isfinite(sum(self.views)) and 0 <= self.power <= 1, "view")
        object.__setattr__(self, "views", tuple(map(float, self.views)))
        object.__setattr__(self, "biases", tuple(map(float, self.biases)))
        require(math.isfinite(sum(self.biases)), "biases")
        require(isinstance(self.native, str), "native letters")
        if isinstance(self.word_weights, dict):
            object.__setattr__(self, "word_weights", WordWeights(**self.word_weights))

    def __repr__(self) -> str:
        return f"tuned {self.name}"

    @property
    def once_a_document(self) -> bool:
        return True

    @cached_property
    def cut(self) -> Cut:
        foldings = bool(self.disguises), bool(self.simplified)
        return Cut(self.ngrams, self.punctuation, self.chars, *foldings)

    def lexicon(self, fitted: Fitted) -> Lexicon | None:
        return fitted.table.lexicon

    def column_uses(self, n_columns: int) -> list[str]:
        return ["weighted words" + " and pieces of words" * bool(self.chars)] * n_columns

    def options(self) -> dict[str, Any]:
        return super().options() | {"word_weights": self.word_weights.content()}

    def check_saved(self, tally: WordCounts) -> None:
        require(len(self.views) == n_views(bool(self.chars)), "number of views")
        require(isinstance(self.word_weights, WordWeights), "word weights")
        require(len(self.biases) in (0, self.word_weights.n_classes), "biases")

    def after_forgetting(self, tally: WordCounts, changed: Changed) -> Self:
        assert changed is not None
        gone = tally.vocabulary.strings(changed[tally.cells.rows[changed, SIZE] == 0])
        fewer = self.word_weights.without(gone)
        return self if fewer is self.word_weights else replace(self, word_weights=fewer)

    def united(self, other: Self, their_tally: WordCounts) -> Self:
        if other.word_weights is self.word_weights:
            return self
        words = their_tally.vocabulary.strings(their_tally.cells.live_keys())
        more = self.word_weights.with_those_of(other.word_weights, words)
        return self if more is self.word_weights else replace(self, word_weights=more)

    def table(self, tally: WordCounts, smoothing: Smoothing, earlier: Earlier | None = None) -> Any:
        cells, n_classes = tally.cells, len(tally.documents)
        shares = class_shares(cells.totals[0])
        if earlier is None:
            weights = Gains.full(self.word_weights.for_classes(smoothing.classes))
            biases = self.word_weights.in_order(np.array([self.biases]), smoothing.classes)[0]
            values, per_key, rows = NOTHING, NOTHING, weights.rows[:0]
        else:
            weights, counted = earlier.table.weighted.gains, earlier.table.counted
            biases = earlier.table.biases
            values, per_key, rows = counted.gains.values, counted.per_key, weights.rows
        if earlier is None or (shares != earlier.table.shares).any():
            changed: Ints = np.arange(tally.vocabulary.size, dtype=np.int32)
        else:
            changed = earlier.changed
        changed, rows = changed[changed >= 0], grown(rows, len(cells.rows))
        values, per_key = grown(values, len(cells.counts)), grown(per_key, len(cells.rows))
        words = tally.vocabulary.strings(changed)
        kinds, are_words = sorts_of(words, bool(self.chars))
        fill_gains(
            changed, kinds, cells.rows, cells.labels, cells.counts, float(self.unit),
            shares, np.array(self.views).reshape(-1, len(STRENGTHS)), values, per_key,
        )  # fmt: skip
        is_word = grown(earlier.table.are_words if earlier else np.zeros(0, bool), len(cells.rows))
        is_word[changed] = are_words
        found = self.word_weights.find(words)
        n_apart = _place_weights(
            changed, found, cells.rows, n_classes, weights.values, values, rows
        )
        nothing = np.zeros(n_classes)
        counted = Linear(Gains(cells.rows, cells.labels, values), nothing, per_key=per_key)
        weighted = Linear(weights._replace(rows=rows), nothing)
        any_apart = bool(n_apart or (earlier and earlier.table.any_apart))
        lexicon = None
        if self.disguises:
            lexicon = earlier.table.lexicon if earlier else Lexicon(tally.vocabulary, self.native)
            lexicon.update(changed, cells.key_totals(changed), kinds == WORD)
        return Scaled(
            counted, weighted, self.power, self.caution, biases, is_word, shares, any_apart, lexicon
        )

    def evidence_learned(self, fitted: Fitted) -> Floats:
        tally, keys = fitted.tally, fitted.tally.cells.live_keys()
        which, labels, counts = tally.cells.entries(keys)
        return fitted.table.summed_by_column(
            keys[which], labels, counts, tally.documents, len(fitted.names)
        )

    def word_terms(self, fitted: Fitted, block: Amounts, keys: Ints, counts: Array) -> list[Term]:
        damping, trust = fitted.table.factors(block)
        logs, bias = fitted.table.evidence(keys) * damping, fitted.table.biases * trust
        tally, columns = fitted.tally, tuple(fitted.names)
        seen = [fraction(total, tally.documents.sum()) for total in tally.cells.key_totals(keys)]
        details = zip(tally.vocabulary.texts(keys), logs, seen, strict=True)
        terms = [
            Term(columns, word, log, overall=overall, count=1) for word, log, overall in details
        ]
        return terms + [Term(columns, "absent words", bias)] * bool(bias.any())

    def telling_words(self, fitted: Fitted, limit: int) -> list[Ints]:
        """For each class, the keys that do most for it, by evidence and by frequency."""
        cells = fitted.tally.cells
        keys = cells.live_keys()
        frequency = cells.key_totals(keys)
        most = max(2_000_000 // len(fitted.tally.documents), 5000)
        keys = keys[np.argsort(-frequency, kind="stable")[:most]]
        logs = fitted.table.evidence(keys)
        worth = (logs - logs.mean(axis=1, keepdims=True)) * np.sqrt(cells.dense(keys))
        best = np.argsort(-worth, axis=0, kind="stable")[:limit]
        return [keys[own[worth[own, c] > 0]] for c, own in enumerate(best.T)]

    def sheets(self, fitted: Fitted, limit: int) -> list[Sheet]:
        tally, by_class = fitted.tally, self.telling_words(fitted, limit)
        in_turn = [own[i] for i in range(limit) for own in by_class if i < len(own)]
        keys = np.array(list(dict.fromkeys(in_turn))[:limit], np.int32)
        typical = tally.cells.totals.sum() / max(tally.documents.sum(), 1e-300)
        logs = fitted.table.evidence(keys) * damping(typical, typical, self.power, self.caution)
        factors = [[number(factor, 3) for factor in row] for row in np.exp(logs)]
        rows = [*zip(tally.vocabulary.texts(keys), factors, strict=True)]
        size = tally.cells.distinct[0]
        caption = f"factors in a document of usual length; a vocabulary of {size:,}"
        return [Sheet(tuple(fitted.names), caption, and_more(rows, size))]


@lean_kernel
def _place_weights(
    keys: Ints, found: Ints, rows: Ints, n_classes: int,
    weights: Floats, values: Floats, apart: Ints,
) -> int:  # fmt: skip
    """Add each word's weights to its gains if it has a cell for every class, so that scoring reads
    one row and not two. Otherwise point `apart` at them. Returns how many are apart."""
    n_apart = 0
    for i in range(len(keys)):
        key, first = keys[i], found[i] * n_classes
        apart[key, START], apart[key, SIZE] = 0, 0
        if first >= 0 and rows[key, SIZE] == n_classes:
            for label in range(n_classes):
                values[rows[key, START] + label] += weights[first + label]
        elif first >= 0 and rows[key, SIZE]:
            apart[key, START], apart[key, SIZE] = first, n_classes
            n_apart += 1
    return n_apart


@dataclass(frozen=True, repr=False)
class TunedTags(TunedText):
    """Tags, each weighed as a word is."""

    name: ClassVar[str] = "tags"
    identifier: ClassVar[str] = "tuned.tags"
    ngrams: int = 1
    separator: str = "|"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_separator(self.separator)

    @cached_property
    def cut(self) -> Cut:
        return Cut(separator=self.separator)

    def column_uses(self, n_columns: int) -> list[str]:
        return ["weighted tags"] * n_columns


@dataclass(frozen=True, repr=False)
class TunedNames(TunedText):
    """Names, addresses and other strings that seldom repeat, known by their pieces.

    They are not cut into words, so that SQLite can read them as it can any other column of a table.
    """

    identifier: ClassVar[str] = "tuned.names"
    ngrams: int = 1
    whole: bool = False  # whether each counts as itself too; no use, if none repeats

    @cached_property
    def cut(self) -> Cut:
        return Cut(int(self.whole or not self.chars), chars=self.chars, separator="")

    def column_uses(self, n_columns: int) -> list[str]:
        return ["weighted pieces of each value"] * n_columns


@dataclass(frozen=True, repr=False)
class TunedCounts(TunedText):
    """A wide sparse matrix, read as text: a row's words are the numbers of its nonzero columns."""

    name: ClassVar[str] = "multinomial"
    identifier: ClassVar[str] = "tuned.counts"
    kind = "number"
    one_column_each: ClassVar[bool] = False

    def tokens_in(self, frame: Frame, rows: slice, lexicon: Any = None) -> tuple[Tokens, None]:
        from scipy import sparse

        if isinstance(frame, SparseFrame):
            matrix = frame.matrix[rows]
        else:
            matrix = sparse.vstack(
                [sparse.csr_array(tile) for _, tile in frame.numbers.tiles(rows)], "csr"
            )
        values: Floats = matrix.data.astype(np.float64)
        try:
            refuse_huge(values[:, None], [None], 0)
        except CellError as error:
            row = rows.start + int(np.searchsorted(matrix.indptr, error.row, "right")) - 1
            raise CellError(frame.names[matrix.indices[error.row]], row, error.problem) from None
        columns = Strings.from_integers(matrix.indices, ~(np.abs(values) > 0))
        return Tokens(columns, matrix.indptr.astype(np.int64)), None

    def table(self, tally: WordCounts, smoothing: Smoothing, earlier: Earlier | None = None) -> Any:
        table, known = super().table(tally, smoothing, earlier), earlier and earlier.table.columns
        fresh = np.arange(0 if known is None else len(known), tally.vocabulary.size, dtype=np.int32)
        columns = tally.vocabulary.strings(fresh).to_integers()
        table.columns = columns if known is None else np.append(known, columns)
        return table

    def association(self, fitted: Fitted, n_rows: float) -> Array:
        tally, keys = fitted.tally, fitted.tally.cells.live_keys()
        by_key = association.of_keys(tally.cells, keys, tally.documents, n_rows)
        return np.bincount(fitted.table.columns[keys], by_key, len(fitted.names))

    def inputs(self, fitted: Fitted) -> list[Counted]:
        keys = fitted.tally.cells.live_keys()
        columns = [fitted.names[int(j)] for j in fitted.tally.vocabulary.texts(keys)]
        return [Counted(columns, keys, above=0.0, transform=Transform("abs(x)"))]

    def row_sizes(self, frame: Frame) -> Array:
        if isinstance(frame, SparseFrame):
            return np.array([16 + 6 * frame.matrix.indptr[-1] / frame.n_rows])
        return np.array([len(frame.numbers.names)])

    def word_terms(self, fitted: Fitted, block: Amounts, keys: Ints, counts: Array) -> list[Term]:
        terms = super().word_terms(fitted._replace(names=()), block, keys, counts)
        present = [
            replace(term, columns=(fitted.names[int(term.value)],), value="present")
            for term in terms[: len(keys)]
        ]
        return present + [
            Term(tuple(fitted.names), "absent", t.log_evidence) for t in terms[len(keys) :]
        ]
