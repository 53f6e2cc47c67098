"""The spelling corrector's public face."""

import gzip
import io
import re
import reprlib
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from importlib.resources import files
from numbers import Integral
from typing import Any, NamedTuple, Self

from plainbayes.base.arrays import fork_safe_lock, thread_count
from plainbayes.base.storage import PathLike, read_archive, unpack_archive, write_archive
from plainbayes.errors import DataError, SettingError
from plainbayes.spelling.language import Vocabulary
from plainbayes.spelling.learning import EditTally, tally_edits
from plainbayes.spelling.proofreading import Proofreader
from plainbayes.spelling.prose import neighbours
from plainbayes.spelling.ranking import Candidate
from plainbayes.spelling.sentence import Reader
from plainbayes.spelling.words import is_plain, split_ending

KIND, VERSION = "speller", 2
ENGLISH = files(__package__) / "data" / "english.speller.gz"
_LINE_END = re.compile(r"\r\n?|\n")
# Readers take no lock, as a change replaces the whole reader. It is not kept on the speller,
# which could then not be pickled for a worker process.
_changing = fork_safe_lock()


class Misspelling(NamedTuple):
    """An unknown word or a likely slip. Lines and columns count from 1, in characters.

    `correction` is what `Speller.correct` would put there, or None if it would leave the word.
    """

    word: str
    line: int
    column: int
    correction: str | None
    suggestions: tuple[str, ...]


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
        vocabulary = _english() if counts is None else Vocabulary.from_counts(counts)
        self._start(vocabulary, EditTally(), extra_words, n_jobs)

    def _start(
        self, vocabulary: Vocabulary, tally: EditTally, extra: Iterable[str], n_jobs: int | None
    ) -> Self:
        thread_count(n_jobs)
        self.n_jobs = n_jobs
        self._reader = Reader(vocabulary.with_words(_checked_words(extra, "extra_words")), tally)
        return self

    @classmethod
    def from_text(
        cls, text: str, *, extra_words: Iterable[str] = (), n_jobs: int | None = None
    ) -> Self:
        """A speller that knows the words of `text`, and no others, and which follow which.

        >>> Speller.from_text("Le cœur a ses raisons, très bien.").correct("tres bien")
        'très bien'
        """
        vocabulary = Vocabulary.from_text(_checked(text, "text"))
        return cls.__new__(cls)._start(vocabulary, EditTally(), extra_words, n_jobs)

    def correct(self, text: str) -> str:
        """`text` with its slips mended, and nothing else changed.

        >>> Speller({"spelling": 1}).correct("Speling:  `speling`, (speling)")
        'Spelling:  `speling`, (spelling)'
        """
        proofreader = Proofreader(self._reader, _checked(text, "text"))
        pieces: list[str] = []
        done = 0
        for doubt in proofreader.doubts():
            if correction := proofreader.correction(doubt):
                pieces += text[done : doubt.start], correction
                done = doubt.stop
        return "".join([*pieces, text[done:]])

    def correct_words(self, words: Iterable[str]) -> list[str]:
        """Each word's correction, or the word itself. Bolder than `correct`, having no context.

        >>> Speller({"spelling": 1}).correct_words(["speling", "Spelling", "GPU", "zqxjk"])
        ['spelling', 'Spelling', 'GPU', 'zqxjk']
        """
        ranker, listed = self._reader.ranker, _checked_words(words, "words")
        doubtful = [word for word in set(listed) if ranker.is_doubtful(word)]
        if not doubtful:
            return listed
        fixes = ranker.corrections(doubtful, self.n_jobs)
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
        fold, styled_like = reader.vocabulary.fold, reader.vocabulary.styled_like
        stem, ending = split_ending(_checked(word, "word"))
        if not is_plain(folded := fold(stem)):
            return []
        if _checked(before, "before") + _checked(after, "after"):
            around = neighbours(f"{before}  {after}", len(before) + 1, len(before) + 1)
            found = reader.candidates(fold(word), [*map(fold, around)])[:n]
            return [one._replace(word=styled_like(word, one.word)) for one in found]
        return [
            one._replace(word=styled_like(word, one.word) + ending * ("'" not in one.word))
            for one in reader.ranker.candidates(folded, n)
        ]

    def check(self, text: str, n: int = 5) -> list[Misspelling]:
        """Every unknown word and likely slip, with up to `n` suggestions, changed or not.

        >>> Speller({"good": 1, "spelling": 1}).check("good\\ngood speling")
        [Misspelling(word='speling', line=2, column=6, correction='spelling',
                     suggestions=('spelling',))]
        """
        _check_number(n)
        return self._listed(text, n, with_misfits=True)

    def changes(self, text: str) -> list[Misspelling]:
        """Those of `check`'s findings that `correct` changes.

        >>> Speller({"good": 1, "spelling": 1}).changes("zqxjkvwp goodspelling")
        [Misspelling(word='goodspelling', line=1, column=10, correction='good spelling',
                     suggestions=('good spelling',))]
        """
        return [found for found in self._listed(text, 1, with_misfits=False) if found.correction]

    def _listed(self, text: str, n: int, with_misfits: bool) -> list[Misspelling]:
        proofreader = Proofreader(self._reader, _checked(text, "text"))
        line_starts = [
            int(text.startswith("\ufeff")),
            *(end.end() for end in _LINE_END.finditer(text)),
        ]
        found = []
        for doubt in proofreader.doubts(with_misfits):
            line = bisect_right(line_starts, doubt.start)
            column = doubt.start - line_starts[line - 1] + 1
            advice = proofreader.correction(doubt), proofreader.suggestions(doubt, n)
            found.append(Misspelling(text[doubt.start : doubt.stop], line, column, *advice))
        return found

    def add_words(self, words: Iterable[str]) -> Self:
        """Know these words too. Each call rebuilds the index, so give them all at once.

        >>> Speller({"number": 1}).add_words(["numba"]).correct("numba nubma")
        'numba numba'
        """
        if listed := _checked_words(words, "words"):
            with _changing:
                old = self._reader
                self._reader = Reader(old.vocabulary.with_words(listed), old.ranker.tally)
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
        tally = tally_edits(pairs, self._reader.vocabulary.turkish)
        with _changing:
            self._reader = Reader(self._reader.vocabulary, self._reader.ranker.tally + tally)
        return self

    def save(self, path: PathLike) -> None:
        """Write the words, their counts and pairs, and the learned errors, as plain data."""
        reader = self._reader
        content = reader.vocabulary.to_data() | {"errors": reader.ranker.tally.to_data()}
        write_archive(path, KIND, VERSION, content)

    @classmethod
    def load(cls, path: PathLike, *, n_jobs: int | None = None) -> Self:
        """The speller that `save` wrote."""
        return cls.__new__(cls)._start(*read_archive(path, KIND, VERSION, _restored), (), n_jobs)

    def __contains__(self, word: object) -> bool:
        reader = self._reader
        return isinstance(word, str) and reader.ranker.knows(reader.vocabulary.fold(word))

    def __repr__(self) -> str:
        return f"<Speller of {len(self._reader.vocabulary.counts):,} words>"


def _english() -> Vocabulary:
    """tools/build_english.py made this file."""
    archive = io.BytesIO(gzip.decompress(ENGLISH.read_bytes()))
    return unpack_archive(archive, ENGLISH.name, KIND, VERSION, _restored)[0]


def _restored(content: dict[str, Any]) -> tuple[Vocabulary, EditTally]:
    return Vocabulary.from_data(content), EditTally.from_data(content["errors"])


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
