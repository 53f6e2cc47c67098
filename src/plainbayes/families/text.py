"""Documents in any script, and sets of tags."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, blocks, frozen, in_order
from plainbayes.errors import SettingError
from plainbayes.families import association
from plainbayes.families.estimates import EVENTS, Events, Heading, check_alpha
from plainbayes.families.family import (
    Earlier,
    Family,
    Fitted,
    Kind,
    RowAdder,
    Smoothing,
    checked_number,
)
from plainbayes.families.inputs import Document, Input
from plainbayes.families.terms import Factor, Sheet
from plainbayes.tables.linear import Amounts, Linear
from plainbayes.tallies.count_matrix import Entries, sum_bags
from plainbayes.tallies.key_counts import WordCounts
from plainbayes.tallies.tally import Changed
from plainbayes.values.column import Column
from plainbayes.values.frame import Frame, Names
from plainbayes.values.guess import SEPARATORS, tag_separator
from plainbayes.values.labels import Label, Labels, rows_by_code
from plainbayes.values.strings import Strings, Vocabulary
from plainbayes.words.cut import (
    GAP,
    Bags,
    Cut,
    document_sizes,
    drop_repeats,
    joined,
    tokens_of,
    tokens_of_values,
)
from plainbayes.words.disguises import Lexicon
from plainbayes.words.tokenizer import Tokens

_CHUNK_BYTES = 1 << 18  # tokenized at a time, so that the tokens stay in cache
_BATCH_BYTES = 1 << 26  # counted at a time, to bound memory
LONGEST_NGRAM = 8


@dataclass(frozen=True)
class Text(Family):
    """A bag of words.

    `ngrams=2` adds pairs of neighbouring words. `event` is "multinomial" (each occurrence counts),
    "bernoulli" (each word is present or absent) or "complement". `total_alpha` replaces
    vocabulary × alpha in the multinomial's denominator. `punctuation` makes each mark a token.
    `chars=(1, 4)` adds every run of one to four characters, with ‥ for the rest of its word.

    >>> Text(ngrams=2).tokens("Not bad, 很好")
    ['not', 'not bad', 'bad', 'bad 很', '很', '很好', '好']
    >>> Text(chars=(3, 3)).tokens("Ivanov")
    ['ivanov', 'iv‥', '‥iva‥', '‥van‥', '‥ano‥', '‥nov‥', '‥ov']
    """

    name = "text"
    kind: ClassVar[Kind] = "text"
    one_column_each = True
    ngrams: int = 1
    event: str = "multinomial"
    total_alpha: float | None = None
    punctuation: bool = False
    chars: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.ngrams, Integral) or not 1 <= self.ngrams <= LONGEST_NGRAM:
            raise SettingError(
                f"ngrams must be a whole number from 1 to {LONGEST_NGRAM}, not {self.ngrams!r}."
            )
        if self.event not in EVENTS:
            raise SettingError(f"event must be one of {', '.join(EVENTS)}, not {self.event!r}.")
        if self.total_alpha is not None:
            checked_number("total_alpha", self.total_alpha, positive=True)
            if self.event != "multinomial":
                raise SettingError("total_alpha applies to the multinomial event model only.")
        object.__setattr__(self, "ngrams", int(self.ngrams))
        object.__setattr__(self, "punctuation", bool(self.punctuation))
        object.__setattr__(self, "chars", _checked_lengths(self.chars))

    @cached_property
    def cut(self) -> Cut:
        """How a cell becomes tokens."""
        return Cut(self.ngrams, self.punctuation, self.chars)

    def lexicon(self, fitted: Fitted) -> Lexicon | None:
        """The known words, if unknown ones are to be read as those that they disguise."""
        return None

    @property
    def once_a_document(self) -> bool:
        """Whether a word that repeats in a document counts once."""
        return self.event == "bernoulli"

    def tokens(self, document: str) -> list[str]:
        """What this family counts in a document."""
        return self.row_tokens([self.name], [document])[0].strings.to_list()

    def tokens_in(
        self, frame: Frame, rows: slice, lexicon: Lexicon | None = None
    ) -> tuple[Tokens, Array | None]:
        """The tokens of these rows, and which rows have no document, if any."""
        return tokens_of(frame.column(0), rows, self.cut, lexicon)

    def row_sizes(self, frame: Frame) -> Array:
        """Roughly how many bytes there are in some rows, evenly spaced along the frame."""
        if "row sizes" not in frame.memo:
            frame.memo["row sizes"] = document_sizes(frame.column(0))
        return frame.memo["row sizes"]

    def row_bytes(self, frame: Frame) -> float:
        """The bytes in a usual row. Each length of piece makes as many tokens as 4 times those."""
        lengths = self.chars[1] - self.chars[0] + 1 if self.chars else 0
        return float(self.row_sizes(frame).mean()) * (1 + 4 * lengths)

    def check(self, smoothing: Smoothing) -> None:
        check_alpha(self.event, smoothing.alpha)

    def tally(self, n_columns: int, n_classes: int) -> WordCounts:
        return WordCounts(n_classes, once_a_row=self.event == "bernoulli")

    def weight_with_values(self, tally: WordCounts, column: int) -> float:
        return float(tally.documents.sum())

    def count(self, frame: Frame, labels: Labels, threads: int) -> WordCounts:
        n_classes = len(labels.classes)
        tally = self.tally(1, n_classes)
        for rows in blocks(frame.n_rows, int(_BATCH_BYTES / self.row_bytes(frame))):
            bags, missing = self.bags(frame, rows, tally.vocabulary, threads)
            codes, weights = labels.at(rows)
            tally.count(sum_bags(bags, codes, weights, tally.vocabulary.size, n_classes, threads))
            tally.documents += np.bincount(codes, weights * ~missing, n_classes)
        return tally

    def bags(
        self, frame: Frame, rows: slice, vocabulary: Vocabulary, threads: int
    ) -> tuple[Bags, Array]:
        """These rows as ids in `vocabulary`, which gains their words, and which are missing.

        Each thread numbers a run of rows for itself. Joined in order, their vocabularies give the
        very ids that one thread would.
        """
        chunks = blocks(rows.stop, int(_CHUNK_BYTES / self.row_bytes(frame)) + 1, rows.start)
        # Threads get about equal bytes. Sorted by class, rows are often longer at one end.
        sizes = self.row_sizes(frame)
        ends = np.cumsum([sizes[chunk.start * len(sizes) // frame.n_rows] for chunk in chunks])
        owners = ((ends - ends[0]) * threads / ends[-1]).astype(int)
        missing = np.zeros(frame.n_rows, bool)

        def number(share: Ints) -> tuple[Vocabulary, list[Bags]]:
            words, pieces = vocabulary if share[0] == 0 else Vocabulary(), []
            for chunk in chunks[share[0] : share[-1] + 1]:
                tokens, absent = self.tokens_in(frame, chunk)
                pieces.append(self._bags(tokens, words.add(tokens.strings)))
                missing[chunk] = False if absent is None else absent
            return words, pieces

        every: list[Bags] = []
        for words, pieces in in_order(number, [some for _, some in rows_by_code(owners)], threads):
            if words is not vocabulary:
                ids = vocabulary.absorb(words)
                pieces = [Bags(piece.bounds, ids.take(piece.keys)) for piece in pieces]
            every += pieces
        return joined(every), missing[rows]

    def table(
        self, tally: WordCounts, smoothing: Smoothing, earlier: Earlier | None = None
    ) -> Linear:
        return self._events(tally, smoothing).table(earlier)

    def row_cost(self, frame: Frame) -> float:
        return 8 * self.ngrams * self.row_bytes(frame)

    def blocks(self, frame: Frame, rows: slice, fitted: Fitted) -> Iterator[tuple[slice, Amounts]]:
        tokens, missing = self.tokens_in(frame, rows, self.lexicon(fitted))
        yield rows, self.block_of(tokens, missing, fitted.tally)

    def association(self, fitted: Fitted, n_rows: float) -> Floats:
        return association.of_document(fitted.tally.cells, n_rows)

    def evidence_learned(self, fitted: Fitted) -> Floats:
        cells, documents = fitted.tally.cells, fitted.tally.documents
        keys, out = cells.live_keys(), np.zeros((1, len(documents)))
        usual = frozen(cells.key_totals(keys) / (documents.sum() or 1))
        fitted.table.add(Amounts(Bags(np.array([0, len(keys)]), keys, usual)), out)
        return documents.sum() * out

    def inputs(self, fitted: Fitted) -> Sequence[Input]:
        words = fitted.tally.cells.live_keys(), fitted.tally.vocabulary.texts
        once, lexicon = self.once_a_document, self.lexicon(fitted)
        return [Document(fitted.names[0], *words, self.cut, once, lexicon)]

    def row_block(self, values: Sequence[Any], fitted: Fitted) -> Amounts:
        tokens, missing = self.row_tokens(fitted.names, values, self.lexicon(fitted))
        return self.block_of(tokens, missing, fitted.tally)

    def row_adder(self, names: Names, values: Sequence[Any], label: Label) -> RowAdder:
        tokens, missing = self.row_tokens(names, values)

        def add(tally: WordCounts, at: int) -> Changed:
            keys = self._bags(tokens, tally.vocabulary.add(tokens.strings)).keys
            tally.count(Entries.once(keys, at))
            tally.documents[at] += missing is None
            return keys

        return add

    def factors(self, frame: Frame, fitted: Fitted) -> list[Factor]:
        tally, columns = fitted.tally, tuple(fitted.names)
        nothing = np.zeros(len(tally.documents))
        tokens, missing = self.tokens_in(frame, slice(0, 1), self.lexicon(fitted))
        if missing is not None:
            return [Factor(columns, None, nothing, note="missing")]
        ids = tally.vocabulary.find(tokens.strings)
        known = fitted.table.gains.knows(ids)
        times = Counter(ids[known].tolist())
        amounts = np.fromiter(times.values(), float).clip(0, 1 if self.once_a_document else np.inf)
        block = self.block_of(tokens, None, tally)
        factors = self.word_factors(fitted, block, np.fromiter(times, np.int32), amounts)
        unknown = dict.fromkeys(filter(None, tokens.strings.take(~known).to_list()))
        if words := [t for t in unknown if (self.ngrams == 1 or " " not in t) and GAP not in t]:
            factors.append(Factor(columns, words, nothing, note="never seen"))
        return factors

    def word_factors(
        self, fitted: Fitted, block: Amounts, keys: Ints, amounts: Floats
    ) -> list[Factor]:
        """The factors of a document's known words, given with how often each counts."""
        headings = self.headings(fitted.tally.vocabulary.texts(keys), fitted.names)
        events = self._events(fitted.tally, fitted.smoothing)
        return events.factors(fitted.table, block, keys, amounts, headings)

    def headings(self, words: list[str], names: Names) -> list[Heading]:
        """The heading of each word's factor, and then that of all the absent words."""
        return [(tuple(names), word) for word in [*words, "absent words"]]

    def columns_of(self, keys: Ints, vocabulary: Vocabulary) -> Ints:
        """The position of the column that each of a vocabulary's words comes from."""
        return np.zeros(len(keys), np.int64)

    def dampings(self, block: Amounts, fitted: Fitted) -> Floats:
        """What the words' evidence is multiplied by in each row of a block."""
        return np.ones(len(block.present.bounds) - 1)

    def usual_damping(self, tally: WordCounts) -> float:
        """What a word's evidence is multiplied by in a document of usual length."""
        return 1.0

    def sheets(self, fitted: Fitted, limit: int) -> list[Sheet]:
        keys = fitted.tally.saved_keys()
        rows = self._events(fitted.tally, fitted.smoothing).telling_rows(
            keys, limit, fitted.tally.vocabulary.texts
        )
        caption = f"{self.name}, {self.event}; a vocabulary of {len(keys):,}"
        return [Sheet(tuple(fitted.names), caption, rows)]

    def _events(self, tally: WordCounts, smoothing: Smoothing) -> Events:
        return Events(self.event, tally, None, smoothing.alpha, self.total_alpha)

    def row_tokens(
        self, names: Names, values: Sequence[Any], lexicon: Lexicon | None = None
    ) -> tuple[Tokens, Array | None]:
        """`tokens_in` for one row of Python values."""
        if type(values[0]) is str:
            return self.cut.tokens(Strings.of(values), lexicon), None
        return tokens_of_values(values, names[0], 0, self.cut, lexicon)

    def block_of(self, tokens: Tokens, missing: Array | None, tally: WordCounts) -> Amounts:
        """Tokens in the form that the table reads."""
        return Amounts(self._bags(tokens, tally.vocabulary.find(tokens.strings)), None, missing)

    def _bags(self, tokens: Tokens, ids: Ints) -> Bags:
        bags = Bags(tokens.bounds, ids)
        if self.once_a_document:
            drop_repeats(bags)
        return bags


@dataclass(frozen=True)
class Tags(Text):
    """A set of tags, in which order and repeats mean nothing. Each tag is present or absent.

    A cell is a set, a list, or a string with `separator` between its tags. Unless given, that is
    whichever of | ; and , the first rows use.

    >>> Tags("|").tokens("Action | Film Noir")
    ['Action', 'Film Noir']
    """

    name = "tags"
    separator: str | None = None
    ngrams: int = field(default=1, init=False, repr=False)
    event: str = field(default="bernoulli", init=False, repr=False)
    total_alpha: float | None = field(default=None, init=False, repr=False)
    punctuation: bool = field(default=False, init=False, repr=False)
    chars: Any = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.separator is not None:
            check_separator(self.separator)

    @cached_property
    def cut(self) -> Cut:
        return Cut(separator=self.separator or SEPARATORS[0])

    def adapted(self, column: Callable[[], Column]) -> Self:
        if self.separator:
            return self
        texts = [value for value in column().sample if isinstance(value, str)]
        used = [sign for sign in SEPARATORS if any(sign in text for text in texts)]
        return replace(self, separator=tag_separator(texts) or [*used, SEPARATORS[0]][0])


def check_separator(separator: Any) -> None:
    """Raise SettingError unless it is some text."""
    if not (isinstance(separator, str) and separator):
        raise SettingError(f'separator must be a string such as "|", not {separator!r}.')


def _checked_lengths(chars: Any) -> tuple[int, int] | None:
    if chars is None:
        return None
    lengths = chars if isinstance(chars, list | tuple) else (chars, chars)
    are_whole = len(lengths) == 2 and all(isinstance(n, Integral) for n in lengths)
    if isinstance(chars, bool) or not (
        are_whole and 1 <= lengths[0] <= lengths[1] <= LONGEST_NGRAM
    ):
        raise SettingError(
            f"chars must be the shortest and the longest length, from 1 to {LONGEST_NGRAM}, "
            f"such as (1, 4), not {chars!r}."
        )
    return int(lengths[0]), int(lengths[1])
