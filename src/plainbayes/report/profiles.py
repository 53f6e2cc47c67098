"""What was learned from each column, in the three forms that a report draws.

Every array has a place on its last axis for each class that is shown. `log_factors` is what a
value does to the log odds of a class against all the others, if nothing else is known.
"""

from collections.abc import Hashable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, pdtr

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.explaining.contributions import give_evidence, importances
from plainbayes.explaining.reasons import has_pieces, token_evidence, word_evidence
from plainbayes.families.family import Term
from plainbayes.families.inputs import (
    DATE_PARTS,
    NUMBER,
    TIME,
    Binned,
    Counted,
    Crossed,
    Document,
    Level,
    Measure,
    Tree,
)
from plainbayes.families.terms import MISSING, Sheet
from plainbayes.families.transform import evaluated
from plainbayes.model.model import Model
from plainbayes.model.scoring import Rows, Score
from plainbayes.values.column import Column
from plainbayes.values.frame import Frame
from plainbayes.values.strings import Strings
from plainbayes.words.cut import GAP

_MOST_CLASSES, _MOST_LEVELS, _MOST_WORDS = 40, 12, 10  # classes, a column's levels, a class's words
_MOST_CANDIDATES = 20_000  # a rarer word is of little use to a reader
_FEW_CLASSES = 6  # so many each have a colour; more are drawn as a row each
_FEW_BINS = 6  # so few are listed, not drawn
_POINTS = 96  # along a curve
_STEPS = np.linspace(0, 1, _POINTS + 1)  # the borders of the points, along an axis
_BLUR = np.exp(-0.5 * ((np.arange(_POINTS)[:, None] - np.arange(_POINTS)) / 2.5) ** 2)
_BLUR /= _BLUR.sum(axis=0)


class Levels(NamedTuple):
    """A row for each of the commonest values."""

    names: list[str]
    overall: Floats  # (levels,) the share of all the rows
    shares: Floats  # (levels, classes) the share of each class's rows
    log_factors: Floats
    left_out: int


class Curve(NamedTuple):
    """Numbers along an axis, on which `values` stand evenly spaced whatever their scale."""

    values: Floats
    shares: Floats  # (values, classes) the share of each class's rows that lie nearest each value
    log_factors: Floats
    source: str  # how the distributions were had
    is_time: bool = False  # whether the values are seconds since 1970
    cuts: Floats | None = None  # (place from 0 to 1, value), where bins are not drawn to scale
    missing: Levels | None = None
    sheet: Sheet | None = None


class Word(NamedTuple):
    """`times` is how often it was counted in the class that it speaks for."""

    text: str
    times: float
    log_factor: float


class Words(NamedTuple):
    """The telling words, or count columns, of each class."""

    by_class: list[list[Word]]
    vocabulary: int
    noun: str  # what it is a vocabulary of
    meaning: str  # of a factor


class Entry(NamedTuple):
    """A column, or a bag of count columns, with its share of the model's evidence."""

    name: str
    share: float
    profiles: list["Profile"]


class Ranking:
    """A model's columns, from the one that matters most. Hold its lock until they are drawn.

    >>> import plainbayes as pb
    >>> rows = {"same": list("aaaa"), "sky": ["sun", "sun", "rain", "rain"]}
    >>> ranking = Ranking(pb.NaiveBayes().fit(rows, ["out", "out", "in", "in"]).model_)
    >>> [(entry.name, entry.share) for entry in ranking.entries], ranking.idle
    ([('sky', 1.0)], ['same'])
    """

    def __init__(self, model: Model) -> None:
        self.score, self.log_prior = Score(model), model.log_prior()
        if model.settings.partial_rows and len(model.schema.used) > 1:
            # A row of one value starts from the classes' real shares, as its explanation does.
            self.log_prior = self.score.log_shares
        self.shown = largest(model.class_weights)
        self.has_few_classes = len(self.shown) <= _FEW_CLASSES
        columns = zip(model.schema.names, importances(model), give_evidence(model), strict=True)
        entries = {
            name: Entry(f"column {name}" if type(name) is int else str(name), float(share), [])
            for name, share, gives_evidence in columns
            if gives_evidence
        }
        self.idle = [name for name in model.schema.used if name not in entries]
        self.combinations = []
        for profile in self._profiles():
            names = [name for name in profile.columns if name in entries]
            if isinstance(profile.read, Crossed):
                self.combinations.append(profile)
            elif len(profile.columns) > 1 and names:
                share = sum(entries.pop(name).share for name in names)
                entries[names[0]] = Entry(
                    f"{len(profile.columns):,} count columns", share, [profile]
                )
            elif names:
                entries[names[0]].profiles.append(profile)
        self.entries = sorted(entries.values(), key=lambda entry: -entry.share)

    def log_factors(self, logs: Floats) -> Floats:
        """From (values, every class) log evidence. A value that no class allows tells nothing."""
        with np.errstate(invalid="ignore"):
            factors = _log_odds(self.log_prior + logs) - _log_odds(self.log_prior[None])
        return np.where(np.isnan(factors), 0, factors)[:, self.shown]

    @cached_property
    def sheets(self) -> dict[Hashable, Sheet]:
        """What `describe` prints for each column."""
        return {
            sheet.columns[0]: sheet
            for term in self.score.counted
            for sheet in term.family.sheets(term.fitted, 0)
        }

    def _profiles(self) -> Iterator["Profile"]:
        for term in self.score.counted:
            for position, read in enumerate(term.inputs()):
                if not isinstance(read, Tree):
                    profile = Profile(self, term, position, read)
                    if profile.can_tell():
                        yield profile


class Profile:
    """One of the inputs that a term declares. Its view is put off, since not all are drawn."""

    def __init__(self, ranking: Ranking, term: Term, position: int, read: Any) -> None:
        self._ranking, self._term, self._position, self.read = ranking, term, position, read
        self._score, self._shown = ranking.score, ranking.shown
        self._is_tuned = ranking.score.model.settings.tuning is not None
        part = getattr(read, "part", NUMBER)
        self._is_whole_value = part == NUMBER  # as a part of a date is not
        self.columns, self.caption = term.names, term.family.name
        if isinstance(read, Crossed):
            self.columns = sorted({member.column for member in read.members}, key=term.names.index)
        elif not isinstance(read, Counted | Document):
            self.columns = [read.column]
            if self._is_tuned or not self._is_whole_value:
                self.caption = "category" if isinstance(read, Level) else part

    def can_tell(self) -> bool | np.bool:
        """Whether it has anything to show."""
        read = self.read
        if isinstance(read, Counted | Document | Measure) or getattr(read, "is_density", False):
            return True
        if isinstance(read, Crossed):
            return self._logs(read.keys).any()
        return np.count_nonzero(self._rows) > 1 and (
            self._is_whole_value or self._logs(read.keys).any()
        )

    def view(self) -> Levels | Curve | Words:
        """What is drawn."""
        match read := self.read:
            case Counted() | Document():
                return self._words()
            case Crossed():
                return self._cells()
            case Measure():
                return self._fitted_curve()
            case Binned(is_density=True):
                return self._density()
            case Binned() if read.part not in DATE_PARTS and len(read.keys) > (
                _MOST_LEVELS if read.is_whole else _FEW_BINS
            ):
                return self._counted_curve()
        return self._listed()

    @cached_property
    def _counts(self) -> Any:
        return self._term.family.counts(self._term.fitted)

    @cached_property
    def _keys(self) -> Ints:
        """The input's keys, and last that of a missing value."""
        return np.append(self.read.keys, getattr(self.read, "missing", -1))

    @cached_property
    def _rows(self) -> Floats:
        """How many rows have each of `_keys`."""
        return self._counts.key_totals(self._keys)

    def _logs(self, keys: Array) -> Floats:
        """(keys, classes): the table's evidence."""
        return self._score.scale * self._term.table.exactly(
            lambda table: table.evidence(keys, self._position)
        )

    def _log_factors(self, keys: Array, values: Any) -> Floats:
        """What each key does when nothing else is known.

        In a sum of plain tables that is the table's evidence. Otherwise it takes scoring rows that
        hold nothing but these values, if the input is all that a value says.
        """
        ranking, is_plain = (
            self._ranking,
            not self._is_tuned and hasattr(self._term.table, "evidence"),
        )
        if is_plain or values is None or not self._is_whole_value:
            return ranking.log_factors(self._logs(keys))
        scores = np.empty((len(values), len(ranking.log_prior)))
        self._score.fill(self._rows_of(list(values)), scores)
        return ranking.log_factors(scores - np.nan_to_num(ranking.log_prior))

    def _rows_of(self, values: list[Any]) -> Rows:
        """Rows that have these values in the input's column, and no others."""
        missing, given = Column(None, [None] * len(values)), Column(self.read.column, values)
        frames = []
        for term in self._score.counted:
            columns = [given if name == given.name else missing for name in term.names]
            frames.append(Frame(term.names, len(values), columns.__getitem__))
        return Rows(frames, slice(0, len(values)))

    def _listed(self) -> Levels:
        """Categories are listed from the commonest, and numbers in order."""
        read = self.read
        some = _commonest(self._rows, _MOST_LEVELS if self._is_whole_value else None)
        places = some[some < len(read.keys)]
        values: Any
        if isinstance(read, Level):
            names = read.texts(read.keys[places])
            if all(text.isdecimal() and len(text) < 20 for text in names):
                places = places[np.argsort([*map(int, names)])]
            names = values = read.texts(read.keys[places])
        elif isinstance(read, Binned):
            places.sort()
            names = [read.name(at, at + 1) for at in places]
            values = np.append(read.cuts, np.nextafter(max(read.cuts, default=0), np.inf))[places]
        else:
            places = values = np.sort(places)
            names = [read.names[at] if read.names else str(at) for at in places]
        if len(places) < len(some):
            return self._levels([*places, -1], [*names, MISSING], [*values, None])
        return self._levels(places, names, values)

    def _cells(self) -> Levels:
        fullest = _commonest(self._rows, _MOST_LEVELS)
        order = np.argsort([self.columns.index(m.column) for m in self.read.members], stable=True)
        return self._levels(
            fullest, [*map(" & ".join, np.array(self.read.names(fullest))[order].T)], None
        )

    def _levels(self, places: Any, names: list[str], values: Any) -> Levels:
        keys, totals = self._keys[places], self._counts.totals[self._position]
        return Levels(
            names,
            overall=_shares(self._rows[places], totals.sum()),
            shares=_shares(self._counts.dense(keys), totals)[:, self._shown],
            log_factors=self._log_factors(keys, values),
            left_out=int(np.count_nonzero(self._rows)) - len(keys),
        )

    def _counted_curve(self) -> Curve:
        """A tuned model's bins: to scale, unless most of the rows would be one spike."""
        read, cuts = self.read, self.read.cuts
        edges = np.pad(cuts, 1, "reflect", reflect_type="odd")
        if cuts[0] > 0:  # the rows may well have no negative value
            edges[0] = max(edges[0], 0)
        places, below = _cumulative(np.diff(edges)), _cumulative(self._rows[:-1])
        labelled = None
        if np.ptp(np.interp([0.1, 0.9], below, places)) < 0.2:
            places = _cumulative(np.sqrt(np.diff(below) + 1e-4))
            labelled = np.column_stack([places[1:-1], np.floor(cuts) if read.is_whole else cuts])
        values = np.interp(_STEPS[1:] - 0.5 / _POINTS, places, edges)
        by_class = _cumulative(self._counts.dense(read.keys)[:, self._shown])
        return Curve(
            values,
            _BLUR @ _between(_STEPS, places, by_class),
            self._log_factors(read.keys[cuts.searchsorted(values)], values),
            "counted, and smoothed",
            is_time=read.part == TIME,
            cuts=labelled,
            missing=self._levels([-1], [MISSING], [None]) if self._rows[-1] else None,
        )

    def _density(self) -> Curve:
        keys, cuts = self.read.keys, self.read.cuts
        logs = self._logs(keys[1:-1])[:, self._shown]
        below = _cumulative(
            np.exp(logs - logs.max(axis=0, initial=-np.inf)) * np.diff(cuts)[:, None]
        )
        low, high = (
            np.interp(0.002, below.max(axis=1), cuts),
            np.interp(0.998, below.min(axis=1), cuts),
        )
        values, borders = _points(low, high)
        log_factors = self._log_factors(keys[cuts.searchsorted(values)], values)
        return Curve(values, _between(borders, cuts, below), log_factors, "fitted")

    def _fitted_curve(self) -> Curve:
        """A model holds no more than moments, so the distributions are the fitted ones."""
        read, ranking = self.read, self._ranking
        mean, deviation = read.means[self._shown], read.deviations[self._shown]
        low, high = (mean - 3 * deviation).min(), (mean + 3 * deviation).max()
        source = "as bell curves" if read.distribution == "other" else "fitted"
        if read.transform.formula == "x":
            low, high = np.clip([low, high], *read.allowed[:2])
        else:
            source += f", on {read.transform.formula}"
        if read.distribution == "poisson":
            step = np.ceil((high + 2 - low) / _POINTS)
            points = np.arange(np.floor(low), high + 2 + step, step)
            shares = np.diff(pdtr(points[:, None] + step - 1, mean), axis=0, prepend=0)
        else:
            points, borders = _points(low, high)
            shares = np.diff(ndtr((borders[:, None] - mean) / deviation), axis=0)
        values = np.clip(evaluated(read.transform.inverse, points), -1e300, 1e300)
        sheet = ranking.sheets.get(read.column) if ranking.has_few_classes else None
        return Curve(values, shares, self._log_factors(points, values), source, sheet=sheet)

    def _words(self) -> Words:
        """The telling words, or columns of counts, of a whole bag."""
        read, term, tally = self.read, self._term, self._term.fitted.tally
        keys = np.intersect1d(read.keys, tally.cells.live_keys(), assume_unique=True)
        most = min(_MOST_CANDIDATES, 4_000_000 // len(self._ranking.log_prior))
        some = keys[_commonest(tally.cells.key_totals(keys), most)]
        damping = term.family.usual_damping(tally) if hasattr(tally, "vocabulary") else 1
        if isinstance(read, Document):
            if has_pieces(read.cut):
                some = some[[GAP not in text for text in read.texts(some)]]
            noun, names = "word", read.texts(some)
            weight = damping * self._score.weight(self._rows_of([names]), term)
            logs = word_evidence(partial(self._of_tokens, weight), read.cut, Strings.of(names))
        else:
            noun, names = "column", [str(read.columns[at]) for at in read.keys.searchsorted(some)]
            logs = damping * self._score.scale * term.table.exactly(lambda t: t.evidence(some))
        by_class = []
        counts = tally.cells.dense(some)[:, self._shown]
        for factors, times in zip(self._ranking.log_factors(logs).T, counts.T, strict=True):
            best = _commonest(factors.clip(0, 8) * np.log1p(times) * (factors > 1e-9), _MOST_WORDS)
            best = best[np.argsort(-factors[best], stable=True)]
            by_class.append([Word(names[at], times[at], factors[at]) for at in best])
        meaning = "each time it occurs" if term.table.bias is None else "by being present"
        if damping != 1:
            meaning = "in a document of usual length"
        return Words(by_class, len(keys), noun, meaning)

    def _of_tokens(self, weight: Floats, tokens: Strings) -> Floats:
        logs, corrected = weight * token_evidence(self._term, tokens), self._score.corrected
        return logs + corrected[self._term.part].word_evidence(tokens) if corrected else logs


def largest(rows: ArrayLike) -> Ints:
    """The positions, in order, of the classes that are shown: those that have the most rows."""
    return np.sort(np.argsort(np.negative(rows), stable=True)[:_MOST_CLASSES])


def _commonest(counts: Floats, limit: int | None) -> Ints:
    """The positions of the largest counts above zero, largest first."""
    return np.argsort(-counts, stable=True)[: np.count_nonzero(counts)][:limit]


def _log_odds(log_joints: Floats) -> Floats:
    """Of each class against the rest. Those are summed: a subtraction would lose a small rest."""
    padded = np.pad(log_joints, [(0, 0), (1, 1)], constant_values=-np.inf)
    before = np.logaddexp.accumulate(padded, axis=1)[:, :-2]
    after = np.logaddexp.accumulate(padded[:, ::-1], axis=1)[:, -3::-1]
    return log_joints - np.logaddexp(before, after)


def _shares(parts: Floats, whole: Any) -> Floats:
    return parts / np.maximum(whole, 1e-300)


def _cumulative(weights: Floats) -> Floats:
    """From (bins, ...) weights, the share that lies below each edge."""
    return _shares(np.insert(weights.cumsum(axis=0), 0, 0, axis=0), weights.sum(axis=0))


def _between(borders: Floats, edges: Floats, below: Floats) -> Floats:
    """Each class's share between each border and the next, given its shares below some edges."""
    return np.diff([np.interp(borders, edges, of_class) for of_class in below.T]).T


def _points(low: Any, high: Any) -> tuple[Floats, Floats]:
    """A curve's evenly spaced points, and the borders around them."""
    points, step = np.linspace(low, high, _POINTS, retstep=True)
    return points, np.append(points, high + step) - step / 2
