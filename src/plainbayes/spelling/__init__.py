"""The spelling corrector."""

import gzip
import reprlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from pathlib import Path
from typing import Self

from plainbayes.base.arrays import blocks, fork_safe_lock, in_order, thread_count
from plainbayes.base.storage import PathLike, opened_archive, pack_archive, replacing
from plainbayes.errors import DataError, SettingError
from plainbayes.spelling.edits import EditTally
from plainbayes.spelling.language import Language, is_plain, split_ending
from plainbayes.spelling.proofreading import Misspelling, Proofreader, neighbours
from plainbayes.spelling.reading import Candidate, Reader

KIND, VERSION = "speller", 2
ENGLISH = Path(__file__).parent / "data" / "english.speller.gz"  # from tools/build_english.py
BLOCK = 128  # words for each task on the pool
# Readers take no lock, as a change replaces the whole reader. It is not kept on the speller,
# which could then not be pickled for a worker process.
_changing = fork_safe_lock()


class Speller:
    """Corrects spelling by Bayes' rule. With no `counts` it knows English.

    `extra_words` are known as well. Threads may share a speller; `n_jobs` limits its own.

    >>> speller = Speller()
    >>> speller.correct("Becuase thepackage didnt come, see https://example.org/pakage.")
    "Because the package didn't come, see https://example.org/pakage."
    >>> Speller({"привет": 5, "мир": 9}).correct("Превет, мир!")
    'Привет, мир!'
    """

    def __init__(
        self,
        counts: Mapping[str, float] | None = None,
        *,
        extra_words: Iterable[str] = (),
        n_jobs: int | None = None,
    ) -> None:
        if counts is None:
            language, _ = _opened(gzip.decompress(ENGLISH.read_bytes()), ENGLISH.name)
        else:
            language = Language.from_counts(counts)
        self._start(language, EditTally(), extra_words, n_jobs)

    def _start(
        self, language: Language, tally: EditTally, extra: Iterable[str], n_jobs: int | None
    ) -> Self:
        thread_count(n_jobs)
        self.n_jobs = n_jobs
        self._reader = Reader(language.with_words(_checked_words(extra, "extra_words")), tally)
        return self

    @classmethod
    def from_text(
        cls, text: str, *, extra_words: Iterable[str] = (), n_jobs: int | None = None
    ) -> Self:
        """A speller that knows the words of `text`, and no others, and which follow which.

        >>> Speller.from_text("Le cœur a ses raisons, très bien.").correct("tres bien")
        'très bien'
        """
        language = Language.from_text(_checked(text, "text"))
        return cls.__new__(cls)._start(language, EditTally(), extra_words, n_jobs)

    def correct(self, text: str) -> str:
        """`text` with its slips mended, and nothing else changed.

        >>> Speller({"spelling": 1}).correct("Speling:  `speling`, (speling)")
        'Spelling:  `speling`, (spelling)'
        """
        return Proofreader(self._reader, _checked(text, "text")).corrected()

    def correct_words(self, words: Iterable[str]) -> list[str]:
        """Each word's correction, or the word itself. Bolder than `correct`, having no context.

        >>> Speller({"spelling": 1}).correct_words(["speling", "Spelling", "GPU", "zqxjk"])
        ['spelling', 'Spelling', 'GPU', 'zqxjk']
        """
        reader = self._reader
        listed = _checked_words(words, "words")
        doubtful = [*filter(reader.is_doubtful, set(listed))]
        tasks = [doubtful[block] for block in blocks(len(doubtful), BLOCK)]
        threads = thread_count(self.n_jobs) if len(tasks) > 1 else 1
        fixes: dict[str, str] = {}
        for found in in_order(reader.corrections, tasks, threads):
            fixes |= found
        return [fixes.get(word, word) for word in listed]

    def suggest(self, word: str, n: int = 5) -> list[tuple[str, float]]:
        """Up to `n` (word, posterior) pairs, best first. A known word is its own candidate.

        >>> Speller({"bat": 1, "hat": 1}).suggest("Lat")
        [('Bat', 0.5), ('Hat', 0.5)]
        """
        return [candidate[:2] for candidate in self.explain(word, n)]

    def explain(
        self, word: str, n: int = 5, *, before: str = "", after: str = ""
    ) -> list[Candidate]:
        """What `suggest` gives, with each candidate's prior, likelihood and context.

        Given the text `before` or `after` the word, it weighs the candidates as `correct` does.

        >>> Speller({"spelling": 1, "bee": 3}).explain("speling")
        [Candidate(word='spelling', posterior=1.0, prior=0.25, likelihood=0.0067..., context=1.0)]
        >>> Speller.from_text("a top hat, a black cat").explain("zat", 1, before="my top")
        [Candidate(word='hat', posterior=0.6..., prior=0.16..., likelihood=..., context=1.6...)]
        """
        _check_number(n)
        reader = self._reader
        language = reader.language
        stem = language.fold(split_ending(_checked(word, "word"))[0])
        if not is_plain(stem):
            return []
        if not _checked(before, "before") + _checked(after, "after"):
            found = reader.candidates(stem, n)
            return [one._replace(word=reader.written(word, one.word)) for one in found]
        around = neighbours(f"{before}  {after}", len(before) + 1, len(before) + 1)
        found = reader.candidates_among(language.fold(word), [*map(language.fold, around)])
        return [one._replace(word=language.styled_like(word, one.word)) for one in found[:n]]

    def check(self, text: str, n: int = 5) -> list[Misspelling]:
        """Every unknown word and likely slip, with up to `n` suggestions, changed or not.

        >>> Speller({"good": 1, "spelling": 1}).check("good\\ngood speling")
        [Misspelling(word='speling', line=2, column=6, correction='spelling',
                     suggestions=('spelling',))]
        """
        _check_number(n)
        return [
            *Proofreader(self._reader, _checked(text, "text")).misspellings(n, with_misfits=True)
        ]

    def changes(self, text: str) -> list[Misspelling]:
        """Those of `check`'s findings that `correct` changes.

        >>> Speller({"good": 1, "spelling": 1}).changes("zqxjkvwp goodspelling")
        [Misspelling(word='goodspelling', line=1, column=10, correction='good spelling',
                     suggestions=('good spelling',))]
        """
        found = Proofreader(self._reader, _checked(text, "text")).misspellings(
            1, with_misfits=False
        )
        return [one for one in found if one.correction]

    def add_words(self, words: Iterable[str]) -> Self:
        """Know these words too. Each call rebuilds the index, so give them all at once.

        >>> Speller({"number": 1}).add_words(["numba"]).correct("numba nubma")
        'numba numba'
        """
        if listed := _checked_words(words, "words"):
            with _changing:
                self._reader = Reader(self._reader.language.with_words(listed), self._reader.tally)
        return self

    def learn_errors(self, pairs: Iterable[tuple[str, str]]) -> Self:
        """Learn which slips are likely from (wrong, right) pairs. Calls add up.

        It counts edits of up to two letters, never whole words, and adds nothing to the dictionary.

        >>> speller = Speller({"corn": 1, "comb": 1})
        >>> speller.correct("com")
        'comb'
        >>> speller.learn_errors([("bam", "barn"), ("tum", "turn")] * 50).correct("com")
        'corn'
        """
        slips = Counter(_slips(pairs, self._reader.language))
        with _changing:
            self._reader = Reader(self._reader.language, self._reader.tally.with_slips(slips))
        return self

    def save(self, path: PathLike) -> None:
        """Write the words, their counts and pairs, and the learned errors, as plain data."""
        reader = self._reader
        content = reader.language.to_data() | {"errors": reader.tally.to_data()}
        with replacing(path) as file:
            pack_archive(file, KIND, VERSION, content)

    @classmethod
    def load(cls, path: PathLike, *, n_jobs: int | None = None) -> Self:
        """The speller that `save` wrote."""
        return cls.__new__(cls)._start(*_opened(Path(path).read_bytes(), str(path)), (), n_jobs)

    def __contains__(self, word: object) -> bool:
        language = self._reader.language
        return isinstance(word, str) and bool(language.known_form(language.fold(word)))

    def __repr__(self) -> str:
        return f"<Speller of {len(self._reader.language.counts):,} words>"


def _opened(data: bytes, name: str) -> tuple[Language, EditTally]:
    with opened_archive(data, name, KIND, VERSION) as content:
        return Language.from_data(content), EditTally.from_data(content["errors"])


def _slips(pairs: Iterable[tuple[str, str]], language: Language) -> Iterator[tuple[str, str]]:
    """The folded pairs that show a slip within one word."""
    if isinstance(pairs, (str, bytes)) or not hasattr(pairs, "__iter__"):
        raise DataError(f"Expected a list of (wrong, right) pairs, not {reprlib.repr(pairs)}.")
    for position, pair in enumerate(pairs.items() if isinstance(pairs, Mapping) else pairs):
        words = list(pair) if hasattr(pair, "__iter__") and not isinstance(pair, str) else []
        if len(words) != 2 or not all(isinstance(word, str) for word in words):
            raise DataError(
                f"Pair {position} must be two strings, (wrong, right), not {reprlib.repr(pair)}."
            )
        wrong, right = (language.fold(word.strip()) for word in words)
        if wrong != right and is_plain(wrong) and is_plain(right):
            yield wrong, right


def _checked_words(words: Iterable[str], name: str) -> list[str]:
    if isinstance(words, (str, bytes)) or not hasattr(words, "__iter__"):
        raise DataError(f"{name} must be a list of words, not {reprlib.repr(words)}.")
    listed = list(words)
    for position, word in enumerate(listed):
        if not isinstance(word, str):
            raise DataError(f"Item {position} of {name} is {reprlib.repr(word)}, not a string.")
    return listed


def _checked(text: str, name: str) -> str:
    if not isinstance(text, str):
        raise DataError(f"{name} must be a string, not {reprlib.repr(text)}.")
    return text


def _check_number(n: int) -> None:
    if not isinstance(n, (int, Integral)) or n < 1:
        raise SettingError(f"n must be a whole number, 1 or more, not {n!r}.")
