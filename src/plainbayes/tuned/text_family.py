"""The text of a tuned model: weighted views of word counts, and a fixed weight for each word."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, grown
from plainbayes.base.codec import Key, Shape, Within, decode, encode, require
from plainbayes.errors import CellError, ExportError
from plainbayes.families import association
from plainbayes.families.estimates import Heading
from plainbayes.families.family import Earlier, Fitted, Smoothing
from plainbayes.families.inputs import Counted
from plainbayes.families.terms import Factor, Sheet, and_more, factor_cells, fraction
from plainbayes.families.text import Text, check_separator
from plainbayes.families.transform import Transform
from plainbayes.tables.linear import Amounts, padded
from plainbayes.tables.lookup import Gains
from plainbayes.tables.table import NUMBERS, Arithmetic, Share, rows_of
from plainbayes.tallies.count_matrix import SIZE
from plainbayes.tallies.key_counts import WordCounts
from plainbayes.tallies.tally import Changed
from plainbayes.tuned.table_design import Positive
from plainbayes.tuned.text_estimate import (
    STRENGTHS,
    WORD,
    Damped,
    Views,
    class_shares,
    damping,
    fill_gains,
    n_views,
    sorts_of,
)
from plainbayes.values.frame import Frame, Names, SparseFrame, refuse_huge
from plainbayes.values.labels import class_fingerprints
from plainbayes.values.strings import Strings, Vocabulary
from plainbayes.words.cut import Bags, Cut
from plainbayes.words.disguises import Lexicon
from plainbayes.words.tokenizer import Tokens


@dataclass
class _SavedWeights:
    text: Array
    lengths: Annotated[Array, Shape("words")]
    values: Annotated[Array, Shape("words", "classes")]
    fingerprints: Annotated[Sequence[int], Shape("classes"), Key("marks")]


class WordWeights:
    """The weight that tuning gave each word for each class. Learning leaves them as they are.

    They never change in place, so copies of a model can share them.
    """

    def __init__(self, words: Strings, values: Array, fingerprints: Sequence[int]) -> None:
        """(words, classes) `values`, for the classes that have these fingerprints."""
        self.fingerprints = list(fingerprints)
        self.values = values
        self._words = Vocabulary()
        self._words.add(words)
        require(self._words.size == len(values), "word weights")
        self._is_kept = np.append(np.ones(len(values), bool), False)  # the last is for the row -1

    @classmethod
    def of(cls, words: Strings, values: Array, classes: Sequence[Any]) -> Self:
        """In an order that says nothing of the order of the rows."""
        order = np.argsort(words.fingerprints())
        return cls(words.take(order), values[order], class_fingerprints(classes))

    @classmethod
    def from_saved(cls, saved: _SavedWeights) -> Self:
        """The reverse of `to_saved`."""
        return cls(Strings.unpacked(saved.text, saved.lengths), saved.values, saved.fingerprints)

    def to_saved(self) -> _SavedWeights:
        """All but the words that were erased."""
        kept = np.flatnonzero(self._is_kept)
        return _SavedWeights(
            *self._words.strings(kept).packed(), self.values[kept], self.fingerprints
        )

    def find(self, words: Strings) -> Ints:
        """Each word's row of `values`, or -1."""
        rows = self._words.find(words)
        return np.where(self._is_kept[rows], rows, -1)

    def in_order(self, values: Array, classes: Sequence[Any]) -> Array:
        """Columns for the classes tuned on, as these. A later class has zeros, the average."""
        position = dict(zip(self.fingerprints, range(values.shape[1]), strict=False))
        columns = [position.get(fingerprint, -1) for fingerprint in class_fingerprints(classes)]
        if columns == list(range(values.shape[1])):  # a copy of a million words' would be slow
            return values
        return np.pad(values, [(0, 0), (0, 1)]).take(columns, axis=1)

    def with_those_of(self, other: Self, words: Strings) -> Self:
        """With the other's weights for any of these words that have none here."""
        theirs = other.find(words)
        wanted = (theirs >= 0) & (self.find(words) < 0)
        if not wanted.any():
            return self
        ours = self.to_saved()
        text, lengths = words.take(wanted).packed()
        both = Strings.unpacked(np.append(ours.text, text), np.append(ours.lengths, lengths))
        values = np.vstack([ours.values, other.values[theirs[wanted]]])
        return type(self)(both, values, self.fingerprints)

    def without(self, words: Strings) -> Self:
        """With these words erased."""
        rows = self.find(words)
        if (rows < 0).all():
            return self
        fewer = copy(self)
        fewer._is_kept = self._is_kept.copy()
        fewer._is_kept[rows] = False
        return fewer


@dataclass(frozen=True, repr=False)
class TunedText(Text):
    """`views` has a weight for each band and strength. `unit` is the weight of a typical case."""

    identifier = "tuned.text"
    counts_in_batches = True
    ngrams: int = 2
    punctuation: bool = True
    disguises: bool = False
    simplified: bool = False
    native: str = ""  # accented letters of the text's own language, which are no disguise
    # A tuning's signature covers the long fields, so they need no comparing.
    views: Sequence[float] = field(default=(), compare=False)  # none until it is tuned
    power: Annotated[float, Within(0, math.nextafter(1, 2))] = 0.45
    caution: Annotated[float, Within(0)] = 0.0
    # For the classes of the word weights. A document earns them with its trust.
    biases: Sequence[float] = field(default=(), compare=False)
    unit: Positive = 1.0
    word_weights: WordWeights = field(
        default_factory=lambda: WordWeights(Strings.of([]), np.zeros((0, 0)), ()), compare=False
    )

    def __repr__(self) -> str:
        return f"tuned {self.name}"

    @property
    def once_a_document(self) -> bool:
        return True

    @cached_property
    def cut(self) -> Cut:
        return Cut(self.ngrams, self.punctuation, self.chars, self.disguises, self.simplified)

    def lexicon(self, fitted: Fitted) -> Lexicon | None:
        return fitted.table.lexicon

    def column_uses(self, n_columns: int) -> list[str]:
        return [
            "weighted words and pieces of words" if self.chars else "weighted words"
        ] * n_columns

    def options(self) -> dict[str, Any]:
        return encode(self)

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> Self:
        return decode(cls, options)

    def check_saved(self, tally: WordCounts) -> None:
        require(len(self.views) == n_views(bool(self.chars)), "number of views")
        require(len(self.biases) in (0, len(self.word_weights.fingerprints)), "biases")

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
        cells = tally.cells
        shares = class_shares(cells.totals[0])
        old = earlier.table if earlier else self._blank_table(tally, smoothing)
        if earlier and np.array_equal(shares, old.shares):
            keys = earlier.changed[earlier.changed >= 0]
        else:
            keys = np.arange(tally.vocabulary.size, dtype=np.int32)
        n_keys = len(cells.rows)
        table = replace(
            old,
            gains=Gains(cells.rows, cells.labels, grown(old.gains.values, len(cells.counts))),
            per_key=grown(old.per_key, n_keys),
            weight_rows=grown(old.weight_rows, n_keys + 1),
            is_known=grown(old.is_known, n_keys),
            is_word=grown(old.is_word, n_keys),
            shares=shares,
        )
        words = tally.vocabulary.strings(keys)
        kinds, are_words = sorts_of(words, bool(self.chars))
        table.is_known[keys] = is_known = table.gains.knows(keys)
        table.is_word[keys] = is_known & are_words
        table.weight_rows[keys] = is_known * (self.word_weights.find(words) + 1)
        views = Views(np.reshape(self.views, (-1, len(STRENGTHS))), shares, float(self.unit))
        fill_gains(table.gains, keys, kinds, cells.counts, views, table.per_key)
        if table.lexicon:
            table.lexicon.update(keys, cells.key_totals(keys), kinds == WORD)
        return table

    def _blank_table(self, tally: WordCounts, smoothing: Smoothing) -> Damped:
        """A table with the tuned weights in it, and no key yet."""
        weights = self.word_weights
        classes = smoothing.classes
        nothing = np.zeros(len(classes))
        return Damped(
            Gains.full(np.zeros((0, 1))),
            nothing,
            word_weights=padded(weights.in_order(weights.values, classes), before=1),
            weight_rows=np.zeros(0, np.int32),
            power=self.power,
            caution=self.caution,
            biases=weights.in_order(np.array([self.biases]), classes)[0],
            is_known=np.zeros(0, bool),
            is_word=np.zeros(0, bool),
            shares=nothing,
            lexicon=Lexicon(tally.vocabulary, self.native) if self.disguises else None,
        )

    def evidence_learned(self, fitted: Fitted) -> Floats:
        cells = fitted.tally.cells
        keys = fitted.tally.cells.live_keys()
        columns = self.columns_of(keys, fitted.tally.vocabulary)
        bounds = np.bincount(columns + 1, None, len(fitted.names) + 1).cumsum()
        keys = keys[np.argsort(columns, kind="stable")]
        return fitted.table.summed(Bags(bounds, keys), cells.entries(keys), fitted.tally.documents)

    def word_factors(
        self, fitted: Fitted, block: Amounts, keys: Ints, amounts: Floats
    ) -> list[Factor]:
        tally = fitted.tally
        damped, trusted = fitted.table.dampings(NUMBERS, block)
        logs = fitted.table.evidence(keys) * damped
        bias = fitted.table.biases * trusted
        *headings, absent = self.headings(tally.vocabulary.texts(keys), fitted.names)
        factors = [
            Factor(*heading, log, overall=fraction(total, tally.documents.sum()), count=1)
            for heading, log, total in zip(
                headings, logs, tally.cells.key_totals(keys), strict=True
            )
        ]
        return [*factors, Factor(*absent, bias)] if bias.any() else factors

    def dampings(self, block: Amounts, fitted: Fitted) -> Floats:
        return fitted.table.dampings(NUMBERS, block)[0]

    def usual_damping(self, tally: WordCounts) -> float:
        n_tokens = tally.cells.totals.sum() / max(tally.documents.sum(), 1e-300)
        return float(damping(n_tokens, n_tokens, self.power, self.caution))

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
        return [keys[some[worth[some, c] > 0]] for c, some in enumerate(best.T)]

    def sheets(self, fitted: Fitted, limit: int) -> list[Sheet]:
        tally = fitted.tally
        by_class = self.telling_words(fitted, limit)
        in_turn = [keys[i] for i in range(limit) for keys in by_class if i < len(keys)]
        keys = np.array(list(dict.fromkeys(in_turn))[:limit], np.int32)
        logs = fitted.table.evidence(keys) * self.usual_damping(tally)
        rows = [*zip(tally.vocabulary.texts(keys), map(factor_cells, logs), strict=True)]
        size = tally.cells.distinct[0]
        caption = f"factors in a document of usual length; a vocabulary of {size:,}"
        return [Sheet(tuple(fitted.names), caption, and_more(rows, size))]


@dataclass(frozen=True, repr=False)
class TunedTags(TunedText):
    """Tags, each weighed as a word is."""

    name = "tags"
    identifier = "tuned.tags"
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

    identifier = "tuned.names"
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

    name = "multinomial"
    identifier = "tuned.counts"
    kind = "number"
    one_column_each = False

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

    def columns_of(self, keys: Ints, vocabulary: Vocabulary) -> Ints:
        return vocabulary.strings(keys).to_integers()

    def headings(self, words: list[str], names: Names) -> list[Heading]:
        return [*(((names[int(word)],), "present") for word in words), (tuple(names), "absent")]

    def by_column(self, on: Arithmetic, block: Amounts, fitted: Fitted) -> Iterator[Share]:
        if on is not NUMBERS:
            raise ExportError("SQL has no contributions for a tuned model of a wide sparse matrix.")
        table = fitted.table
        bounds, keys, _ = block.present
        n_columns = len(fitted.names)
        dampings, trusts = table.dampings(on, block)
        logs = np.tile(table.biases[:, None] * trusts / n_columns, (n_columns, 1, 1))
        rows = rows_of(bounds)[keys >= 0]
        keys = keys[keys >= 0]
        columns = self.columns_of(keys, fitted.tally.vocabulary)
        logs[columns, :, rows] += table.evidence(keys) * dampings[rows, None]
        yield slice(None), logs

    def association(self, fitted: Fitted, n_rows: float) -> Array:
        tally = fitted.tally
        keys = fitted.tally.cells.live_keys()
        by_key = association.of_keys(tally.cells, keys, tally.documents, n_rows)
        return np.bincount(self.columns_of(keys, tally.vocabulary), by_key, len(fitted.names))

    def inputs(self, fitted: Fitted) -> list[Counted]:
        keys = fitted.tally.cells.live_keys()
        columns = [fitted.names[j] for j in self.columns_of(keys, fitted.tally.vocabulary)]
        return [Counted(columns, keys, above=0.0, transform=Transform("abs(x)"))]

    def row_sizes(self, frame: Frame) -> Array:
        if isinstance(frame, SparseFrame):
            return np.array([16 + 6 * frame.matrix.indptr[-1] / frame.n_rows])
        return np.array([len(frame.numbers.names)])
