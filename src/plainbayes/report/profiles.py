"""A model's columns as a report draws them, from the one that matters most."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.explaining.contributions import give_evidence, importances
from plainbayes.explaining.telling_words import has_pieces, token_evidence, word_evidence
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
from plainbayes.report.profile import (
    MOST_LEVELS,
    MOST_WORDS,
    POINTS,
    Classes,
    Curve,
    Levels,
    Profile,
    Word,
    Words,
    commonest,
)
from plainbayes.values.column import Column
from plainbayes.values.frame import Frame
from plainbayes.values.strings import Strings
from plainbayes.words.cut import GAP

_MOST_CANDIDATES = 20_000  # a rarer word is seldom of use to a reader
_FEW_BINS = 6  # so few are listed, not drawn
_BLUR = np.exp(-0.5 * (np.subtract.outer(*[np.arange(POINTS)] * 2) / 2.5) ** 2)
_BLUR /= _BLUR.sum(axis=0)


@dataclass
class Entry:
    """A column, or a bag of count columns, with its share of the model's evidence."""

    name: str
    share: float
    profiles: list[Profile] = field(default_factory=list)


@dataclass(frozen=True)
class Ranking:
    """`idle` names the columns that give no evidence."""

    entries: list[Entry]
    combinations: list[Profile]
    idle: list[Hashable]


def ranked(model: Model, classes: Classes) -> Ranking:
    """Hold the model's lock until the profiles' views have been taken.

    >>> import plainbayes as pb
    >>> rows = {"same": list("aaaa"), "sky": ["sun", "sun", "rain", "rain"]}
    >>> model = pb.NaiveBayes().fit(rows, ["out", "out", "in", "in"]).model_
    >>> ranking = ranked(model, Classes(model))
    >>> [(entry.name, entry.share) for entry in ranking.entries], ranking.idle
    ([('sky', 1.0)], ['same'])
    """
    names = model.schema.names
    shares = dict(zip(names, importances(model).tolist(), strict=True))
    speaks = dict(zip(names, give_evidence(model).tolist(), strict=True))
    entries = {name: Entry(_name(name), shares[name]) for name in names if speaks[name]}
    combinations, score = [], Score(model)
    for term in score.counted:
        for profile in _Profiler(score, term, classes).profiles():
            columns = [column for column in profile.columns if column in entries]
            if profile.is_combination:
                combinations.append(profile)
            elif len(profile.columns) > 1 and columns:
                share = sum(entries.pop(column).share for column in columns)
                name = f"{len(profile.columns):,} count columns"
                entries[columns[0]] = Entry(name, share, [profile])
            elif columns:
                entries[columns[0]].profiles.append(profile)
    return Ranking(
        sorted(entries.values(), key=lambda entry: -entry.share),
        combinations,
        [name for name in model.schema.used if not speaks[name]],
    )


def _name(column: Hashable) -> str:
    return f"column {column}" if type(column) is int else str(column)


class _Profiler:
    """Makes a profile of each input that a term declares."""

    def __init__(self, score: Score, term: Term, classes: Classes) -> None:
        self._score, self._term, self._classes = score, term, classes
        self._is_tuned = score.model.settings.tuning is not None

    def profiles(self) -> Iterator[Profile]:
        term = self._term
        for position, read in enumerate(term.inputs()):
            if isinstance(read, Counted | Document):
                yield Profile(term.names, term.family.name, partial(self._words, read))
            elif isinstance(read, Crossed):
                if self._logs(read, position, read.keys).any():
                    columns = sorted({m.column for m in read.members}, key=term.names.index)
                    yield Profile(
                        columns, "combination", partial(self._cells, read, position), True
                    )
            elif not isinstance(read, Tree) and (view := self._view(read, position)):
                caption = getattr(read, "part", "category" if isinstance(read, Level) else NUMBER)
                if not self._is_tuned and caption in (NUMBER, "category"):
                    caption = term.family.name
                yield Profile([read.column], caption, partial(view, read, position))

    def _view(self, read: Any, position: int) -> Callable[..., Levels | Curve] | None:
        """How an input of one column is shown. One that can tell nothing is not."""
        if isinstance(read, Measure):
            return self._fitted_curve
        if isinstance(read, Binned) and read.is_density:
            return self._density
        if np.count_nonzero(self._counts.key_totals(_keys(read))) < 2:
            return None
        if not _is_whole_value(read) and not self._logs(read, position, read.keys).any():
            return None
        if isinstance(read, Binned) and read.part not in DATE_PARTS:
            few = MOST_LEVELS if read.is_whole else _FEW_BINS
            return self._listed if len(read.keys) <= few else self._counted_curve
        return self._listed

    def _logs(self, read: Any, position: int, keys: Array, values: Any = None) -> Floats:
        """(keys, classes): what each does to the score when nothing else is known.

        In a sum of plain tables that is the table's own evidence. Otherwise it takes scoring
        rows that hold nothing but these `values`.
        """
        table, start = self._term.table, self._classes.log_prior
        is_plain = not self._is_tuned and hasattr(table, "evidence")
        if is_plain or values is None or not _is_whole_value(read):
            return self._score.scale * table.exactly(lambda twin: twin.evidence(keys, position))
        scores = np.empty((len(values), len(start)))
        self._score.fill(self._rows_of(read.column, list(values)), scores)
        return np.subtract(scores, start, np.zeros_like(scores), where=np.isfinite(start))

    def _rows_of(self, name: Hashable, values: list[Any]) -> Rows:
        """Rows that have these values in one column, and no others."""
        given, missing = Column(name, values), Column(None, [None] * len(values))
        frames = [
            Frame.of([given if other == name else missing for other in term.names]).select(
                range(len(term.names)), term.names
            )
            for term in self._score.counted
        ]
        return Rows(frames, slice(0, len(values)))

    def _listed(self, read: Any, position: int) -> Levels:
        keys = _keys(read)
        rows = self._counts.key_totals(keys)
        some = commonest(rows, MOST_LEVELS if _is_whole_value(read) else len(keys))
        places = some[some < len(read.keys)]
        values: Any
        if isinstance(read, Level):
            names = values = read.texts(keys[places])
            if all(text.isdecimal() and len(text) < 20 for text in names):
                places = places[np.argsort([*map(int, names)])]
                names = values = read.texts(keys[places])
        elif isinstance(read, Binned):
            places.sort()
            names = [read.name(at, at + 1) for at in places]
            values = np.append(read.cuts, np.nextafter(max(read.cuts, default=0), np.inf))[places]
        else:
            places = values = np.sort(places)
            names = [read.names[at] if read.names else str(at) for at in places]
        if len(places) < len(some):
            places, names, values = np.append(places, -1), [*names, MISSING], [*values, None]
        return self._levels(read, position, keys[places], names, values, np.count_nonzero(rows))

    def _cells(self, read: Crossed, position: int) -> Levels:
        rows = self._counts.key_totals(read.keys)
        fullest = commonest(rows, MOST_LEVELS)
        order = np.argsort(
            [self._term.names.index(member.column) for member in read.members], stable=True
        )
        names = [*map(" & ".join, np.array(read.names(fullest))[order].T)]
        return self._levels(read, position, read.keys[fullest], names, None, np.count_nonzero(rows))

    def _levels(
        self, read: Any, position: int, keys: Ints, names: list[str], values: Any, n_held: Any
    ) -> Levels:
        """Of some keys, out of the `n_held` that have counts."""
        counts, totals = self._counts.dense(keys), self._counts.totals[position]
        return Levels(
            names,
            counts.sum(axis=1) / max(totals.sum(), 1e-300),
            (counts / np.maximum(totals, 1e-300))[:, self._classes.shown],
            self._classes.log_factors(self._logs(read, position, keys, values)),
            n_held - len(keys),
        )

    def _counted_curve(self, read: Binned, position: int) -> Curve:
        counts, cuts, gap = self._counts.dense(read.keys), read.cuts, np.array([read.missing])
        edges, places, is_to_scale = _axis(cuts, counts.sum(axis=1))
        below = np.pad(counts[:, self._classes.shown].cumsum(axis=0), ((1, 0), (0, 0)))
        below /= np.maximum(below[-1], 1e-300)
        steps = np.linspace(0, 1, POINTS + 1)
        values = np.interp((steps[1:] + steps[:-1]) / 2, places, edges)
        logs = self._logs(read, position, read.keys[np.searchsorted(cuts, values)], values)
        marked = np.column_stack([places[1:-1], np.floor(cuts) if read.is_whole else cuts])
        has_gaps = self._counts.key_totals(gap).any()
        return Curve(
            values,
            _BLUR @ np.diff([np.interp(steps, places, of_class) for of_class in below.T]).T,
            self._classes.log_factors(logs),
            "counted, and smoothed",
            is_time=read.part == TIME,
            cuts=None if is_to_scale else marked,
            missing=self._levels(read, position, gap, [MISSING], [None], 1) if has_gaps else None,
        )

    def _fitted_curve(self, read: Measure, position: int) -> Curve:
        """A model holds no more than moments, so the distributions are the fitted ones."""
        from scipy.special import ndtr, pdtr

        mean, deviation = read.means[self._classes.shown], read.deviations[self._classes.shown]
        is_plain = read.transform.formula == "x"
        limits = read.allowed[:2] if is_plain else (-np.inf, np.inf)

        low, high = np.clip([(mean - 3 * deviation).min(), (mean + 3 * deviation).max()], *limits)
        if read.distribution == "poisson":
            step = np.ceil((high + 2 - low) / POINTS)
            points = np.arange(np.floor(low), high + 2 + step, step)
            shares = np.diff(pdtr(points[:, None] + step - 1, mean), axis=0, prepend=0)
        else:
            points, step = np.linspace(low, high, POINTS, retstep=True)
            edges = np.append(points, high + step) - step / 2
            shares = np.diff(ndtr((edges[:, None] - mean) / deviation), axis=0)
        source = "as bell curves" if read.distribution == "other" else "fitted"
        values = np.clip(evaluated(read.transform.inverse, points), -1e300, 1e300)
        return Curve(
            values,
            shares,
            self._classes.log_factors(self._logs(read, position, points, values)),
            source if is_plain else f"{source}, on {read.transform.formula}",
            sheet=self._sheets.get(read.column) if self._classes.are_few else None,
        )

    def _density(self, read: Binned, position: int) -> Curve:
        cuts = read.cuts
        log_density = self._logs(read, position, read.keys[1:-1])[:, self._classes.shown]
        shares = (
            np.exp(log_density - log_density.max(axis=0, initial=-np.inf)) * np.diff(cuts)[:, None]
        )
        below = np.pad(
            shares.cumsum(axis=0) / np.maximum(shares.sum(axis=0), 1e-300), ((1, 0), (0, 0))
        )
        low, high = (np.interp([0.002, 0.998], ends, cuts) for ends in (below.max(1), below.min(1)))
        points, step = np.linspace(low[0], high[1], POINTS, retstep=True)
        edges = np.append(points, points[-1] + step) - step / 2
        shares = np.diff([np.interp(edges, cuts, each) for each in below.T]).T
        factors = self._classes.log_factors(
            self._logs(read, position, read.keys[np.searchsorted(cuts, points)], points)
        )
        return Curve(points, shares, factors, "fitted")

    def _words(self, read: Counted | Document) -> Words:
        """The telling words, or columns of counts, of a whole bag."""
        term, classes, tally = self._term, self._classes, self._term.fitted.tally
        keys = np.intersect1d(read.keys, tally.cells.live_keys(), assume_unique=True)
        most = min(_MOST_CANDIDATES, 4_000_000 // len(classes.weights))
        some = keys[commonest(tally.cells.key_totals(keys), most)]
        damping = term.family.usual_damping(tally) if hasattr(tally, "vocabulary") else 1
        if isinstance(read, Document):
            if has_pieces(read.cut):
                some = some[np.array([GAP not in text for text in read.texts(some)], bool)]
            names = read.texts(some)
            weight = damping * self._score.weight(self._rows_of(read.column, [names]), term)
            logs = word_evidence(partial(self._of_tokens, weight), read.cut, Strings.of(names))
        else:
            names = [str(read.columns[at]) for at in np.searchsorted(read.keys, some)]
            logs = (
                term.table.exactly(lambda twin: twin.evidence(some)) * damping * self._score.scale
            )
        factors, times = classes.log_factors(logs), tally.cells.dense(some)[:, classes.shown]
        worth = factors.clip(0, 8) * np.log1p(times) * (factors > 1e-9)
        by_class = []
        for place in range(len(classes.shown)):
            best = commonest(worth[:, place], MOST_WORDS)
            found = (Word(names[at], times[at, place], factors[at, place]) for at in best)
            by_class.append(sorted(found, key=lambda word: -word.log_factor))
        meaning = "each time it occurs" if term.table.bias is None else "by being present"
        if damping != 1:
            meaning = "in a document of usual length"
        return Words(
            by_class, len(keys), "word" if isinstance(read, Document) else "column", meaning
        )

    def _of_tokens(self, weight: Floats, tokens: Strings) -> Floats:
        logs, corrected = weight * token_evidence(self._term, tokens), self._score.corrected
        return logs + corrected[self._term.part].word_evidence(tokens) if corrected else logs

    @cached_property
    def _counts(self) -> Any:
        return self._term.family.counts(self._term.fitted)

    @cached_property
    def _sheets(self) -> dict[Hashable, Sheet]:
        return {sheet.columns[0]: sheet for sheet in self._term.family.sheets(self._term.fitted, 0)}


def _keys(read: Any) -> Ints:
    """An input's keys, and last that of a missing value."""
    return np.append(read.keys, getattr(read, "missing", -1))


def _is_whole_value(read: Any) -> bool:
    """Whether an input is all that a column says, which a part of a date is not."""
    return getattr(read, "part", NUMBER) == NUMBER


def _axis(cuts: Floats, rows: Floats) -> tuple[Floats, Floats, bool]:
    """The bins' edges, and their places from 0 to 1: to scale, unless the rows would be a spike."""
    edges = np.concatenate([[2 * cuts[0] - cuts[1]], cuts, [2 * cuts[-1] - cuts[-2]]])
    if cuts[0] > 0:  # the rows may well have no negative value
        edges[0] = max(edges[0], 0)
    places = (edges - edges[0]) / (edges[-1] - edges[0])
    below = np.append(0, rows.cumsum()) / max(rows.sum(), 1e-300)
    to_scale = bool(np.ptp(np.interp([0.1, 0.9], below, places)) >= 0.2)
    if not to_scale:
        places = np.append(0, np.sqrt(np.diff(below) + 1e-4).cumsum())
    return edges, places / places[-1], to_scale
