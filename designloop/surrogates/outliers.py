"""Detection of unconfirmed extreme results by their leave-one-out residuals."""

import numpy as np

from designloop.surrogates.base import Array, Mask
from designloop.surrogates.random_features import compute_distances

MIN_PEER_COUNT = 6
"""A result is judged only against at least so many others at a similar test condition."""
PEER_DISTANCE = 0.1
MIN_Z_SCORE = 6.0
MIN_PEER_SDS = 3.0
"""An outlier also lies so many of its peers' sds from its prediction; less may be the kernel's misfit."""
CONFIRMING_NEIGHBOUR_COUNT = 3
CLIPPED_Z_SCORE = 3.0
BLOCK_SIZE = 300


def find_outliers(features: Array, conditions: Array, values: Array) -> dict[int, tuple[float, float]]:
    """Find the results of one task that the others neither explain nor confirm.

    Candidates are removed one at a time from a GP with fixed parameters, and then scored against the rest,
    as in the generalised ESD test (Rosner, Technometrics 25 (1983) 165).

    Args:
        features: Shape (rows, features), scaled to about 0..1.
        conditions: Shape (rows, conditions): the test conditions among the features.
        values: Shape (rows,), finite.

    Returns:
        For each outlier's row, its expected value and its value winsorised to `CLIPPED_Z_SCORE`.
    """
    outliers = {}
    for block in np.array_split(np.arange(len(values)), 1 + len(values) // BLOCK_SIZE):
        if len(block) <= MIN_PEER_COUNT:
            continue
        candidates, means, sds = _score_candidates(features[block], values[block])
        for row, mean, sd in zip(block[candidates].tolist(), means.tolist(), sds.tolist(), strict=True):
            residual = float(values[row]) - mean
            if abs(residual) <= MIN_Z_SCORE * sd:
                continue
            is_peer = np.abs(conditions - conditions[row]).max(axis=1, initial=0) <= PEER_DISTANCE
            is_peer[row] = False
            if is_peer.sum() < MIN_PEER_COUNT or _is_confirmed(features, values, row, is_peer, residual):
                continue
            is_peer[block[candidates]] = False
            if is_peer.any() and abs(residual) > MIN_PEER_SDS * values[is_peer].std():
                outliers[row] = (mean, mean + float(np.sign(residual)) * CLIPPED_Z_SCORE * sd)
    return outliers


def _score_candidates(features: Array, values: Array) -> tuple[list[int], Array, Array]:
    """Return the most surprising rows, and the predictive mean and sd that the other rows give them."""
    centred = features - features.mean(axis=0)
    centred /= max(float(np.mean(centred**2) * centred.shape[1]) ** 0.5, 1e-9)
    stationary = np.exp(-compute_distances(centred, centred) / 1.5)
    covariance = 100 + centred @ centred.T + stationary + 0.1 * np.eye(len(values))
    median = float(np.median(values))
    precision, deviations = np.linalg.inv(covariance), values - median
    candidates: list[int] = []
    for _ in range(min(1 + len(values) // 12, 6)):
        scores = np.abs(precision @ deviations) / np.sqrt(np.maximum(precision.diagonal(), 1e-12))
        scores[candidates] = -1
        candidates.append(row := int(scores.argmax()))
        precision = precision - np.outer(precision[row], precision[row]) / precision[row, row]
    deviations[candidates] = 0
    weights, cross = precision @ deviations, covariance[candidates]
    amplitude = max(float(deviations @ weights) / (len(values) - len(candidates) - 1), 1e-4 * median**2)
    variances = covariance.diagonal()[candidates] - ((cross @ precision) * cross).sum(axis=1)
    return candidates, median + cross @ weights, np.sqrt(amplitude * np.maximum(variances, 0))


def _is_confirmed(features: Array, values: Array, row: int, is_peer: Mask, residual: float) -> bool:
    """Return whether one of the row's nearest peers has a similar result."""
    peers = np.flatnonzero(is_peer)
    distances = compute_distances(features[[row]], features[peers])[0]
    cutoff = np.sort(distances)[CONFIRMING_NEIGHBOUR_COUNT - 1]
    neighbours = peers[distances <= cutoff + 1e-6]
    return bool((np.abs(values[neighbours] - values[row]) < abs(residual) / 2).any())
