"""Profiles of a plain model's categories, dates and numbers."""

from collections.abc import Iterator
from functools import cache, partial
from statistics import NormalDist

import numpy as np

from plainbayes.arrays import Floats, Ints, frozen
from plainbayes.columns.numbers import LARGEST
from plainbayes.families.categorical import Categorical
from plainbayes.families.date import PARTS, Date
from plainbayes.families.family import Fitted
from plainbayes.families.gaussian import Gaussian
from plainbayes.families.kernel import Kernel
from plainbayes.families.level_family import keys_by_group
from plainbayes.families.lognormal import LogNormal
from plainbayes.families.poisson import Poisson
from plainbayes.families.terms import exact_logs
from plainbayes.report.profile import (
    MOST_LEVELS,
    POINTS,
    Classes,
    Curve,
    Levels,
    Profile,
    commonest,
)
from plainbayes.tables.quadratic import Quadratic

# Equally likely points of a bell curve, which stand in for a class's rows.
_TYPICAL = np.array([NormalDist().inv_cdf((i + 0.5) / 16) for i in range(16)])[:, None]


def categories(family: Categorical, fitted: Fitted, classes: Classes) -> Iterator[Profile]:
    """One for each column, or for each part of a date."""
    cells, is_date = fitted.tally.cells, isinstance(family, Date)

    def logs(keys: Ints, group: int) -> Floats:
        return exact_logs(fitted.table, lambda t: t.evidence(keys, np.full(len(keys), group)))

    def view(group: int, every: Ints) -> Levels:
        keys = every[commonest(cells.key_totals(every), 24 if is_date else MOST_LEVELS)]
        texts = fitted.tally.vocabulary.texts(keys)
        if all(text.isdecimal() and len(text) < 20 for text in texts):
            keys = keys[np.argsort([*map(int, texts)])]
        names = family.headings(group, fitted.tally.vocabulary.texts(keys))
        counts, totals = cells.dense(keys), cells.totals[group]
        return classes.levels(names, counts, totals, logs(keys, group), len(every) - len(keys))

    for group, keys in enumerate(keys_by_group(fitted.tally, cells.live_keys())):
        if len(keys) > 1:
            column, part = divmod(group, family.groups_per_column)
            influence = classes.influence_of_keys(
                partial(logs, group=group), keys, cells.key_totals(keys)
            )
            caption = PARTS[part] if is_date else family.name
            yield Profile([fitted.names[column]], caption, influence, partial(view, group, keys))


def moments(family: Gaussian | Poisson, fitted: Fitted, classes: Classes) -> Iterator[Profile]:
    """One for each column. A model holds no more than moments, so the curves are the fitted."""
    from scipy.special import ndtr, pdtr

    summary, shown = fitted.tally.summary(), classes.shown
    if isinstance(family, Gaussian):
        means, variances, _, _ = family.normals(fitted.tally, fitted.smoothing)
    else:
        means = variances = np.maximum(summary.mean, 0)
    means, deviations = means[shown], np.sqrt(variances[shown])
    sheets = cache(lambda: family.sheets(fitted, 0))

    def logs(values: Floats, column: int) -> Floats:
        return exact_logs(fitted.table, partial(_column_evidence, values=values, column=column))

    def view(column: int) -> Curve:
        mean, deviation = means[:, column], deviations[:, column]
        low, high = (mean - 3 * deviation).min(), (mean + 3 * deviation).max()
        if isinstance(family, Poisson):
            step = np.ceil((high + 2 - max(low, 0)) / POINTS)
            points = np.arange(max(np.floor(low), 0), high + 2 + step, step)
            below = pdtr(points[:, None] + step - 1, mean)
            shares = np.diff(below, axis=0, prepend=0)
        else:
            points, step = np.linspace(low, high, POINTS, retstep=True)
            edges = np.append(points, high + step) - step / 2
            shares = np.diff(ndtr((edges[:, None] - mean) / deviation), axis=0)
        values = np.exp(points.clip(-700, 700)) if isinstance(family, LogNormal) else points
        factors = classes.log_factors(logs(points, column))
        source = "fitted to the logarithm" if isinstance(family, LogNormal) else "fitted"
        sheet = sheets()[column] if classes.are_few else None
        return Curve(values, shares, factors, source, sheet=sheet)

    rows = summary.weight[shown] / len(_TYPICAL)
    rows *= summary.weight.sum(axis=0) / np.maximum(summary.weight[shown].sum(axis=0), 1e-300)
    for column, name in enumerate(fitted.names):
        typical = (means[:, column] + _TYPICAL * deviations[:, column]).ravel()
        if isinstance(family, Poisson):
            typical = typical.round().clip(0)
        influence = classes.influence(
            logs(typical, column), np.tile(rows[:, column], len(_TYPICAL))
        )
        yield Profile([name], family.name, influence, partial(view, column))


def _column_evidence(table: Quadratic, values: Floats, column: int) -> Floats:
    """(values, classes). With many classes, the kernel that predicts is the quickest way to it."""
    if len(table.coefficients) <= 10:
        return table.evidence(values, np.array([column]))
    logs = np.zeros((len(values), len(table.coefficients)))
    alone = Quadratic(*table.coefficients[:, [column]].transpose(2, 0, 1))
    alone.add(frozen(values.clip(-LARGEST, LARGEST)[:, None]), logs)
    return logs


def kernels(family: Kernel, fitted: Fitted, classes: Classes) -> Iterator[Profile]:
    """One for each column that varies."""
    bins = fitted.table.bins

    def logs(values: Floats, column: int) -> Floats:
        codes = bins.first_bins[column] + np.searchsorted(bins.cuts[column], values)
        return fitted.table.evidence(codes, np.full(len(codes), column))

    def between_cuts(column: int) -> tuple[Floats, Floats]:
        """(bins, classes) log evidence, and the share of each class's rows."""
        cuts = bins.cuts[column]
        log_density = logs(cuts[1:], column)
        shares = np.exp(log_density - log_density.max(axis=0)) * np.diff(cuts)[:, None]
        return log_density, shares / np.maximum(shares.sum(axis=0), 1e-300)

    def view(column: int) -> Curve:
        cuts, shares = bins.cuts[column], between_cuts(column)[1][:, classes.shown]
        below = np.pad(shares.cumsum(axis=0), ((1, 0), (0, 0)))
        low, high = (np.interp([0.002, 0.998], own, cuts) for own in (below.max(1), below.min(1)))
        points, step = np.linspace(low[0], high[1], POINTS, retstep=True)
        edges = np.append(points, points[-1] + step) - step / 2
        shares = np.diff([np.interp(edges, cuts, own) for own in below.T]).T
        return Curve(points, shares, classes.log_factors(logs(points, column)), "fitted")

    for column, (name, cuts) in enumerate(zip(fitted.names, bins.cuts, strict=True)):
        if len(cuts) > 1:
            log_density, shares = between_cuts(column)
            influence = classes.influence(log_density, shares @ fitted.tally.cells.totals[column])
            yield Profile([name], family.name, influence, partial(view, column))
