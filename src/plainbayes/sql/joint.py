"""Numbers that vary together, in SQL: tables/correlated.py and tables/bells.py.

In the first, a missing value is integrated out by Gaussian elimination, whose length grows with the
cube of the columns that may be missing. In a wide model only some may, and a gap in another stops
the query.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from plainbayes.base.arrays import Floats
from plainbayes.errors import ExportError
from plainbayes.families.inputs import Joint, Scored
from plainbayes.sql.column_reader import ColumnReader
from plainbayes.sql.scores import Scores
from plainbayes.sql.syntax import Sql
from plainbayes.tables.bells import FREEDOM, Bells
from plainbayes.tables.correlated import FARTHEST, LOG_ROOT_TAU, Correlated

_MOST_VALUES, _MOST_AT_ONCE = 2500, 700  # in the elimination
_NEGLIGIBLE = 1e-30  # PostgreSQL stops where a product underflows


def add_joint(query: Scores, reader: ColumnReader, own: Joint, table: Correlated) -> None:
    """Add each class's log density."""
    every = [reader.number(measure.column) for measure in own.measures]
    order = np.argsort(own.has_gaps[table.used], kind="stable")  # those that may be missing last
    n_firm = len(order) - _most_missing(len(table.correlations), len(order))
    names = [own.measures[j].column for j in table.used[order]]
    if own.has_gaps[table.used[order[:n_firm]]].any():
        raise ExportError(
            f"In SQL, a joint Gaussian of this size can allow for gaps in {len(order) - n_firm} "
            f"columns, and more have them, such as {names[n_firm - 1]!r}. Part the columns into "
            "smaller groups, or score with plainbayes predict."
        )
    xs = [every[j] for j in table.used[order]]
    for j, name in enumerate(names[:n_firm]):
        problem = "value is more than a joint Gaussian of so many columns can allow for in SQL."
        # PostgreSQL would raise a message that is a constant while it plans.
        gap = query.sql("CASE WHEN x IS NULL THEN words END", x=xs[j], words="a missing")
        refusal = query.refusal(name, gap, problem)
        xs[j] = query.let(query.sql("COALESCE(x, wrong)", x=xs[j], wrong=refusal), "number")
    query.spend(terms=len(table.means) * len(order) ** 2 // 2)
    for label, terms in enumerate(query.scores):
        at = label % len(table.correlations)
        deviations = table.deviations[at, order]
        zs = [
            _standardised(query, x, mean, deviation)
            for x, mean, deviation in zip(xs, table.means[label, order], deviations, strict=True)
        ]
        if query.credits is not None:  # NULL for a row with a gap, which needs another matrix
            scales = np.log(deviations) + table.log_shares[at, order] + LOG_ROOT_TAU
            for name, root, scale in zip(
                names, table.roots[at][np.ix_(order, order)].T, scales.tolist(), strict=True
            ):
                gap = weighted_sum(query, zs, root)
                query.credits[name][label].append(
                    query.sql("0 - POWER(x, 2) / 2 - scale", x=gap, scale=scale)
                )
        lower = np.linalg.cholesky(table.correlations[at][np.ix_(order, order)])
        firm, rest = slice(0, n_firm), slice(n_firm, None)
        inverse, scales = np.linalg.inv(lower[firm, firm]), np.log(deviations) + LOG_ROOT_TAU
        if n_firm:
            height = -float((scales[firm] + np.log(lower.diagonal()[firm])).sum())
            distance = squared_length(query, zs[firm], np.tril(inverse))
            terms.append(query.sql("height - x / 2", height=height, x=distance))
        residuals = [
            query.let(weighted_sum(query, [z, *zs[firm]], np.append(1, -slopes)), "residual")
            for z, slopes in zip(zs[rest], lower[rest, firm] @ inverse, strict=True)
        ]
        covariances = lower[rest, rest] @ lower[rest, rest].T
        terms += _eliminated(query, xs[rest], residuals, covariances, scales[rest])


def weighted_sum(query: Scores, xs: Sequence[Sql], weights: Floats) -> Sql:
    """Σ weight × x."""
    pairs = [(x, w) for x, w in zip(xs, weights.tolist(), strict=True) if abs(w) > _NEGLIGIBLE]
    return query.total(
        [query.sql("x * w", x=x, w=w) for x, w in pairs] or [query.engine.value(0.0)]
    )


def squared_length(query: Scores, xs: Sequence[Sql], matrix: Floats) -> Sql:
    """|matrix × xs|²."""
    return query.total([query.sql("POWER(x, 2)", x=weighted_sum(query, xs, row)) for row in matrix])


def _most_missing(n_matrices: int, n_columns: int) -> int:
    most = min((6 * _MOST_VALUES / n_matrices) ** (1 / 3), (2 * _MOST_AT_ONCE / n_matrices) ** 0.5)
    return min(int(most), n_columns)


def _standardised(query: Scores, x: Sql, mean: float, deviation: float) -> Sql:
    template = (
        "CASE WHEN ABS(x - mean) < near THEN 0 WHEN ABS(x - mean) > far"
        " THEN SIGN(x - mean) * most ELSE (x - mean) / deviation END"
    )
    near, far = deviation / FARTHEST, deviation * FARTHEST
    numbers = {"mean": mean, "deviation": deviation, "near": near, "far": far, "most": FARTHEST}
    return query.let(query.sql(template, x=x, **numbers), "standard")


def _eliminated(
    query: Scores, xs: list[Sql], residuals: list[Sql], covariances: Floats, scales: Floats
) -> list[Sql]:
    """The log density of each x, given those before it that are not NULL."""
    rounded = np.where(np.abs(covariances) > _NEGLIGIBLE, covariances, 0)
    matrix = [[query.engine.value(value) for value in row] for row in rounded.tolist()]
    less, terms = "CASE WHEN x IS NULL THEN old ELSE old - a * b / v END", []
    for j, (x, residual) in enumerate(zip(xs, residuals, strict=True)):
        pivot = {"x": x, "v": query.engine.as_double(matrix[j][j])}
        density = "COALESCE(0 - (r * r / v + LN(v)) / 2 - scale, 0)"
        terms.append(query.let(query.sql(density, r=residual, scale=scales[j], **pivot), "log"))
        for k in range(j + 1, len(xs)):
            shared = pivot | {"a": query.engine.as_double(matrix[k][j])}
            lessened = query.sql(less, old=residuals[k], b=residual, **shared)
            residuals[k] = query.let(lessened, "residual")
            for i in range(k, len(xs)):
                lessened = query.sql(less, old=matrix[i][k], b=matrix[i][j], **shared)
                matrix[i][k] = query.let(lessened, "covariance")
    return terms


def add_bells(query: Scores, own: Scored, codes: Sequence[Sql], names: Sequence[Hashable]) -> None:
    """tables/bells.py. `codes` has each number's position among its bins, or one past them."""
    known, given = [], []
    for scores, code in zip(own.scores, codes, strict=True):
        known.append(query.let(query.pick(np.append(scores, 0), code), "score"))
        given.append(query.sql("x < last", x=code, last=len(scores)))
    template = "CASE WHEN given THEN x ELSE guess END"
    xs = [
        query.let(query.sql(template, given=g, x=x, guess=weighted_sum(query, known, fills)), "z")
        for g, x, fills in zip(given, known, own.fills, strict=True)
    ]
    for weight, bells in own.bells:
        query.spend(terms=len(bells.means) * len(xs))
        whitening = np.tril(np.linalg.inv(np.linalg.cholesky(bells.covariances)))
        centres = (whitening @ bells.means[..., None])[..., 0]
        logs: list[list[Sql]] = [[] for _ in query.scores]
        for bell, (label, centre) in enumerate(zip(bells.labels, centres.tolist(), strict=True)):
            if bell < len(whitening):
                sums = [weighted_sum(query, xs, row) for row in whitening[bell]]
                if len(whitening) == 1:
                    sums = [query.let(own, "whitened") for own in sums]
            squares = [
                query.sql("POWER(x - c, 2)", x=x, c=c) for x, c in zip(sums, centre, strict=True)
            ]
            log = query.sql(
                "height - power * LN(1 + x / freedom)",
                height=float(bells.heights[bell]), power=bells.power, x=query.total(squares),
                freedom=FREEDOM,
            )  # fmt: skip
            logs[label].append(query.let(log, "bell"))
        for label, (terms, parts) in enumerate(zip(query.scores, logs, strict=True)):
            whole = _log_sum(query, parts)
            if query.credits is not None:
                shares = _shares(query, bells, label, xs, parts, whole := query.let(whole, "bells"))
                for name, share in zip(names, shares, strict=True):
                    query.credits[name][label].append(query.sql("x * w", x=share, w=weight))
            terms.append(query.sql("x * w", x=whole, w=weight))


def _shares(
    query: Scores, bells: Bells, label: int, xs: list[Sql], logs: list[Sql], whole: Sql
) -> list[Sql]:
    """`Bells.add_by_column` for one class, from its bells' logs and their sum."""
    ours, (roots, log_scales) = np.flatnonzero(bells.labels == label), bells.decorrelation
    roots, log_scales = roots[ours % len(roots)], log_scales[ours % len(roots)]
    best = query.let(query.greatest(logs), "best") if logs[1:] else logs[0]
    is_nearest = [query.sql("x = best", x=log, best=best) for log in logs[:-1]]

    def of_nearest(values: Any) -> Sql:
        values = (
            [*map(query.engine.value, values.tolist())]
            if isinstance(values, np.ndarray)
            else values
        )
        return query.engine.case(zip(is_nearest, values, strict=False), values[-1])

    centres, squares = (roots @ bells.means[ours, :, None])[..., 0], []
    query.spend(terms=len(ours) * len(xs))
    for j in range(len(xs)):
        gaps = [
            query.sql("x - c", x=weighted_sum(query, xs, root[j]), c=float(centre[j]))
            for root, centre in zip(roots, centres, strict=True)
        ]
        squares.append(query.let(query.sql("POWER(x, 2)", x=of_nearest(gaps)), "square"))
    fall = {"best": best, "height": of_nearest(bells.heights[ours]), "x": query.total(squares)}
    rate = query.let(query.sql("(best - height) / (x + 1e-12)", **fall), "fall")
    own = [
        query.let(query.sql("x * rate - scale", x=x, rate=rate, scale=of_nearest(scales)), "share")
        for x, scales in zip(squares, log_scales.T, strict=True)
    ]
    rest = query.sql("(whole - x) * share", whole=whole, x=query.total(own), share=1 / len(own))
    rest = query.let(rest, "rest")
    return [query.total([x, rest]) for x in own]


def _log_sum(query: Scores, logs: list[Sql]) -> Sql:
    if len(logs) == 1:
        return logs[0]
    best = query.let(query.greatest(logs), "best")
    template = "CASE WHEN x - best > -700 THEN EXP(x - best) ELSE 0 END"
    shares = query.total([query.sql(template, x=x, best=best) for x in logs])
    return query.sql("best + LN(x)", best=best, x=shares)
