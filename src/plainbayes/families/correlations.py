"""Correlations that can always be inverted, whatever gaps, copies or few rows went into them."""

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.tallies.joint_moments import BOTH, PRODUCT, JointMoments

FLAT = 1e-8  # a direction with less variance than this, of standardised columns, has none


def pooled_correlations(tally: JointMoments, used: Ints) -> Floats:
    """(used, used), within all the classes together.

    If the classes differ in a direction in which none varies, as with more columns than rows, the
    correlations are shrunk towards zero by as many rows as there are columns.
    """
    both, products = _sums(tally, used)
    weight, mean, _, _ = (own[:, used] for own in tally.summary())
    both, products, identity = both.sum(axis=0), products.sum(axis=0), np.eye(len(used))
    correlations = _measured(both, products)
    np.fill_diagonal(correlations, 1)
    values, vectors = np.linalg.eigh(correlations)
    deviations = np.sqrt(products.diagonal() / both.diagonal())
    apart = np.where(weight > 0, mean - mean[weight.argmax(axis=0), np.arange(len(used))], 0)
    apart = np.divide(apart, deviations, np.zeros_like(apart), where=deviations > 0)
    if (np.abs(apart @ vectors[:, values < FLAT]) > 1e-3).any():
        return _blended(correlations, identity, both.max())
    return correlations


def class_correlations(tally: JointMoments, used: Ints, pooled: Floats) -> Floats:
    """(classes, used, used). A class that varies in fewer directions than all of them do borrows
    as many rows from `pooled` as there are columns."""
    every, rank = [], n_directions(pooled)
    for both, products in zip(*_sums(tally, used), strict=True):
        own = _measured(both, products)
        is_thin = n_directions(own) < rank or not own.diagonal().all()
        every.append(_blended(own, pooled, both.max()) if is_thin else own)
    return np.array(every)


def n_directions(correlations: Floats) -> int:
    """The rank."""
    return int(np.count_nonzero(np.linalg.eigvalsh(correlations) >= FLAT))


def normalised(covariances: Floats) -> Floats:
    """Correlations, which are zero for a column that does not vary."""
    variances = covariances.diagonal(0, -2, -1)
    scales = np.where(variances > 0, np.maximum(variances, 1e-300) ** -0.5, 0)
    return covariances * scales[..., None] * scales[..., None, :]


def _sums(tally: JointMoments, used: Ints) -> tuple[Floats, Floats]:
    both, products = (tally.pairs[own][:, used][:, :, used] for own in (BOTH, PRODUCT))
    spread = tally.summary().scatter[:, used] > 0
    return both, products * (spread[:, :, None] & spread[:, None])


def _measured(both: Floats, products: Floats) -> Floats:
    """Each pair from the rows that have both. Since those differ from pair to pair, no direction
    is given less variance than the error that this brings."""
    rows, own = np.where(both > 0, both, np.inf), np.sqrt(both.diagonal())
    correlations = normalised(products / rows)
    lacking = 1 - both / np.maximum(np.outer(own, own), 1e-300)
    error = np.sqrt(np.mean(np.where(lacking > 1e-9, lacking, 0) / rows))
    values, vectors = np.linalg.eigh(correlations)
    least = max(min(error, 1), -values[0])
    if least < FLAT or least <= values[0]:
        return correlations
    spread = correlations.diagonal() > 0
    return normalised((vectors * np.maximum(values, least)) @ vectors.T * np.outer(spread, spread))


def _blended(own: Floats, borrowed: Floats, weight: float) -> Floats:
    share = max(len(own) / (weight + len(own)), 1e-4)
    return normalised((1 - share) * own + share * borrowed)
