"""Profiles of the levels and numbers that a family declares."""

from collections.abc import Callable, Hashable, Iterator
from functools import cache, partial
from itertools import chain, pairwise

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.families.family import Family, Fitted
from plainbayes.families.inputs import (
    NUMBER,
    Binned,
    Coded,
    Counted,
    Crossed,
    Document,
    Joint,
    Level,
    Measure,
    Scored,
    Tree,
)
from plainbayes.families.terms import Sheet, exact_logs
from plainbayes.families.transform import evaluated
from plainbayes.report.profile import (
    MOST_LEVELS,
    POINTS,
    Classes,
    Curve,
    Levels,
    Profile,
    commonest,
)
from plainbayes.report.word_profiles import words


def profiles(family: Family, fitted: Fitted, classes: Classes) -> Iterator[Profile]:
    """One for each input."""
    sheets = cache(lambda: {sheet.columns[0]: sheet for sheet in family.sheets(fitted, 0)})
    inputs = (own.measures if isinstance(own, Joint) else [own] for own in family.inputs(fitted))
    for position, own in enumerate(chain.from_iterable(inputs)):
        assert not isinstance(own, Crossed | Tree | Scored), (
            "only a tuned table combines its inputs"
        )
        if isinstance(own, Counted | Document):
            yield Profile(fitted.names, family.name, partial(words, own, fitted, classes))
            continue
        logs = partial(_logs, fitted, position)
        view: Callable[[], Levels | Curve]
        if isinstance(own, Measure):
            view = partial(_curve, own, logs, sheets, classes)
        elif isinstance(own, Binned) and own.is_density:
            view = partial(_density, own, logs, classes)
        elif fitted.tally.cells.distinct[position] > 1:
            view = partial(_listed, own, logs, fitted, position, classes)
        else:
            continue
        part = getattr(own, "part", NUMBER)
        yield Profile([own.column], family.name if part == NUMBER else part, view)


Logs = Callable[[Floats | Ints], Floats]  # (values, classes) log evidence of numbers or of keys


def _logs(fitted: Fitted, position: int, values: Floats | Ints) -> Floats:
    return exact_logs(fitted.table, lambda table: table.evidence(values, np.array([position])))


def _listed(
    own: Level | Coded | Binned, logs: Logs, fitted: Fitted, position: int, classes: Classes
) -> Levels:
    cells = fitted.tally.cells
    held = np.flatnonzero(own.keys >= 0)
    rows = cells.key_totals(own.keys[held])

    some = held[commonest(rows, max(MOST_LEVELS, len(getattr(own, "names", ()))))]
    if isinstance(own, Level):
        texts = own.texts(own.keys[some])
        if all(text.isdecimal() and len(text) < 20 for text in texts):
            some = some[np.argsort([*map(int, texts)])]
        names = own.texts(own.keys[some])
    elif isinstance(own, Coded):
        some.sort()
        names = [own.names[code] if own.names else str(code) for code in some]
    else:
        some.sort()
        edges = [*pairwise([-np.inf, *own.cuts, np.inf])]
        names = ["{:g} < x ≤ {:g}".format(*edges[at]) for at in some]
    keys, left_out = own.keys[some], int(np.count_nonzero(rows)) - len(some)
    return classes.levels(names, cells.dense(keys), cells.totals[position], logs(keys), left_out)


def _curve(
    own: Measure, logs: Logs, sheets: Callable[[], dict[Hashable, Sheet]],
    classes: Classes,
) -> Curve:  # fmt: skip
    """A model holds no more than moments, so the curves are the fitted."""
    from scipy.special import ndtr, pdtr

    mean, deviation = own.means[classes.shown], own.deviations[classes.shown]
    is_plain = own.transform.formula == "x"
    limits = own.allowed[:2] if is_plain else (-np.inf, np.inf)

    low, high = np.clip([(mean - 3 * deviation).min(), (mean + 3 * deviation).max()], *limits)
    if own.distribution == "poisson":
        step = np.ceil((high + 2 - low) / POINTS)
        points = np.arange(np.floor(low), high + 2 + step, step)
        shares = np.diff(pdtr(points[:, None] + step - 1, mean), axis=0, prepend=0)
    else:
        points, step = np.linspace(low, high, POINTS, retstep=True)
        edges = np.append(points, high + step) - step / 2
        shares = np.diff(ndtr((edges[:, None] - mean) / deviation), axis=0)
    source = "as bell curves" if own.distribution == "other" else "fitted"
    return Curve(
        np.clip(evaluated(own.transform.inverse, points), -1e300, 1e300),
        shares,
        classes.log_factors(logs(points)),
        source if is_plain else f"{source}, on {own.transform.formula}",
        sheet=sheets().get(own.column) if classes.are_few else None,
    )


def _density(own: Binned, logs: Logs, classes: Classes) -> Curve:
    cuts = own.cuts
    log_density = logs(own.keys[1:-1])[:, classes.shown]
    shares = np.exp(log_density - log_density.max(axis=0, initial=-np.inf)) * np.diff(cuts)[:, None]
    below = np.pad(shares.cumsum(axis=0) / np.maximum(shares.sum(axis=0), 1e-300), ((1, 0), (0, 0)))
    low, high = (np.interp([0.002, 0.998], ends, cuts) for ends in (below.max(1), below.min(1)))
    points, step = np.linspace(low[0], high[1], POINTS, retstep=True)
    edges = np.append(points, points[-1] + step) - step / 2
    shares = np.diff([np.interp(edges, cuts, each) for each in below.T]).T
    factors = classes.log_factors(logs(own.keys[np.searchsorted(cuts, points)]))
    return Curve(points, shares, factors, "fitted")
