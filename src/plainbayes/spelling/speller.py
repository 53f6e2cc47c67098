"""The spelling corrector's public face."""

import math
import re
import reprlib
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, NamedTuple, Self

from plainbayes.errors import DataError, SettingError
from plainbayes.spelling.correcting import changes_in, corrections, is_doubtful
from plainbayes.spelling.dictionary import (
    Dictionary,
    checked_counts,
    checked_words,
    count_words,
    with_words,
)
from plainbayes.spelling.learning import EditTally, tally_edits
from plainbayes.spelling.ranking import Candidate, Ranker
from plainbayes.spelling.words import fold, is_plain, split_ending, styled_like
from plainbayes.storage import PathLike, read_archive, require, write_archive
from plainbayes.threads import fork_safe_lock, thread_count

KIND, VERSION = "speller", 1
_LINE_END = re.compile(r"\r\n?|\n")
# Readers take no lock, as a change replaces the whole ranker. It is not kept on the speller,
# which could then not be pickled for a worker process.
_changing = fork_safe_lock()


class Misspelling(NamedTuple):
    """An unknown word. Lines and columns count from 1, in characters.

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
    >>> speller.correct("Becuase the pakage came, see https://example.org/pakage.")
    'Because the package came, see https://example.org/pakage.'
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
        thread_count(n_jobs)
        self.n_jobs = n_jobs
        extra = checked_words(extra_words, "extra_words")
        if counts is None:
            from plainbayes.spelling.english import english  # wordfreq is slow to import

            known, sightings = english()
        else:
            known, sightings = checked_counts(counts), {}
        self._ranker = Ranker(Dictionary(with_words(known, extra), sightings), EditTally())

    @classmethod
    def from_text(
        cls, text: str, *, extra_words: Iterable[str] = (), n_jobs: int | None = None
    ) -> Self:
        """A speller that knows the words of `text`, and no others.

        >>> Speller.from_text("Le cœur a ses raisons, très bien.").correct("tres bien")
        'très bien'
        """
        return cls(count_words(_checked(text, "text")), extra_words=extra_words, n_jobs=n_jobs)

    def correct(self, text: str) -> str:
        """`text` with its misspelled words replaced, and nothing else changed.

        >>> Speller({"spelling": 1}).correct("Speling:  `speling`, (speling)")
        'Spelling:  `speling`, (spelling)'
        """
        pieces: list[str] = []
        done = 0
        for word, start, correction in changes_in(
            self._ranker, _checked(text, "text"), self.n_jobs
        ):
            if correction:
                pieces += text[done:start], correction
                done = start + len(word)
        return "".join([*pieces, text[done:]])

    def correct_words(self, words: Iterable[str]) -> list[str]:
        """Each word's correction, or the word itself. Bolder than `correct`, having no context.

        >>> Speller({"spelling": 1}).correct_words(["speling", "Spelling", "GPU", "zqxjk"])
        ['spelling', 'Spelling', 'GPU', 'zqxjk']
        """
        ranker, listed = self._ranker, checked_words(words, "words")
        doubtful = [word for word in set(listed) if is_doubtful(ranker, word)]
        if not doubtful:
            return listed
        fixes = corrections(ranker, doubtful, self.n_jobs)
        return [fixes.get(word, word) for word in listed]

    def suggest(self, word: str, n: int = 5) -> list[tuple[str, float]]:
        """Up to `n` (word, posterior) pairs, best first. A known word is its own candidate.

        >>> Speller({"bat": 1, "hat": 1}).suggest("Lat")
        [('Bat', 0.5), ('Hat', 0.5)]
        """
        return [candidate[:2] for candidate in self.explain(word, n)]

    def explain(self, word: str, n: int = 5) -> list[Candidate]:
        """What `suggest` gives, with each candidate's prior and likelihood.

        >>> Speller({"spelling": 1, "bee": 3}).explain("speling")
        [Candidate(word='spelling', posterior=1.0, prior=0.25, likelihood=0.0067...)]
        """
        _check_number(n)
        stem, ending = split_ending(_checked(word, "word"))
        folded = fold(stem)
        if not is_plain(folded):
            return []
        found = self._ranker.candidates(folded, n)
        if word == folded:
            return found
        return [one._replace(word=styled_like(word, one.word) + ending) for one in found]

    def check(self, text: str, n: int = 5) -> list[Misspelling]:
        """Every unknown word of prose, with up to `n` suggestions, whether or not it would change.

        >>> Speller({"good": 1, "spelling": 1}).check("good\\ngood speling")
        [Misspelling(word='speling', line=2, column=6, correction='spelling',
                     suggestions=('spelling',))]
        """
        _check_number(n)
        changes = changes_in(self._ranker, _checked(text, "text"), self.n_jobs)
        line_starts = [
            int(text.startswith("\ufeff")),
            *(end.end() for end in _LINE_END.finditer(text)),
        ]
        suggestions: dict[str, tuple[str, ...]] = {}
        found = []
        for word, start, correction in changes:
            if word not in suggestions:
                suggestions[word] = tuple(one.word for one in self.explain(word, n))
            line = bisect_right(line_starts, start)
            column = start - line_starts[line - 1] + 1
            found.append(Misspelling(word, line, column, correction, suggestions[word]))
        return found

    def add_words(self, words: Iterable[str]) -> Self:
        """Know these words too. Each call rebuilds the index, so give them all at once.

        >>> Speller({"number": 1}).add_words(["numba"]).correct("numba nubma")
        'numba numba'
        """
        listed = checked_words(words, "words")
        if not listed:
            return self
        with _changing:
            old = self._ranker.dictionary
            new = Dictionary(with_words(old.counts, listed), old.sightings)
            self._ranker = Ranker(new, self._ranker.tally)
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
        tally = tally_edits(pairs)
        with _changing:
            self._ranker = Ranker(self._ranker.dictionary, self._ranker.tally + tally)
        return self

    def save(self, path: PathLike) -> None:
        """Write the words, their counts and the learned errors, as plain data."""
        ranker = self._ranker
        words, counts = ranker.dictionary.words, ranker.dictionary.counts
        content = {
            "counts": dict(zip(words, map(counts.__getitem__, words), strict=True)),
            "sightings": dict(sorted(ranker.dictionary.sightings.items())),
            "errors": ranker.tally.to_data(),
        }
        write_archive(path, KIND, VERSION, content)

    @classmethod
    def load(cls, path: PathLike, *, n_jobs: int | None = None) -> Self:
        """The speller that `save` wrote."""
        thread_count(n_jobs)
        speller = cls.__new__(cls)
        speller.n_jobs, speller._ranker = n_jobs, read_archive(path, KIND, VERSION, _restored)
        return speller

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self._ranker.knows(fold(word))

    def __repr__(self) -> str:
        return f"<Speller of {len(self._ranker.dictionary.words):,} words>"


def _restored(content: dict[str, Any]) -> Ranker:
    """The file holds no index and no table, so no damage to it can mislead a kernel."""
    counts, sightings = content["counts"], content["sightings"]
    numbers = [*counts.values(), *sightings.values()]
    require(all(map(is_plain, counts)), "word")
    require(all(count > 0 for count in numbers) and math.isfinite(sum(numbers)), "count")
    return Ranker(Dictionary(counts, sightings), EditTally.from_data(content["errors"]))


def _checked(text: str, name: str) -> str:
    if not isinstance(text, str):
        raise DataError(f"{name} must be a string, not {reprlib.repr(text)}.")
    return text


def _check_number(n: int) -> None:
    if not isinstance(n, (int, Integral)) or n < 1:
        raise SettingError(f"n must be a whole number, 1 or more, not {n!r}.")
