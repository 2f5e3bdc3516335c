"""Repeat the clustering on samples of customers, to choose the number of segments and to check it.

The gap statistic sets each sample's log W against that of the same customers buying at random.
"""

from dataclasses import dataclass

import numpy as np

from kinfold.analysis.segments.choice import agreement
from kinfold.analysis.segments.metrics import Candidate
from kinfold.analysis.segments.params import LogParams
from kinfold.cluster.landmarks import Floats, Indices, Labels
from kinfold.cluster.partition import Partition
from kinfold.cluster.purtree.fitting import TreeLandmarks, choose_landmarks, partitions
from kinfold.cluster.purtree.trees import grow
from kinfold.cluster.quality import silhouette

_TRIALS = 3
_CUSTOMERS = 500
_CLEAR = 4  # standard errors
_ROUNDING = 1e-9
_NEAR_BEST = 0.9  # of the largest gap
_CLOSE = 0.75  # of that gap, for fewer segments with a better silhouette
_WORTHWHILE = 1.1  # times the dispersion explained, for one more segment


@dataclass(frozen=True)
class Trial:
    """Some customers, as landmarks and how many have each, clustered for each candidate count."""

    points: Indices
    weights: Floats
    labels: dict[int, Labels]
    log_w: Floats  # less that of one cluster


def run_trials(
    landmarks: TreeLandmarks, counts: range, params: LogParams, rng: np.random.Generator
) -> list[Trial]:
    """Cluster a few samples, each of at most four fifths of the customers."""
    customers = np.rint(landmarks.weights).astype(np.int64)
    size = min(max(_CUSTOMERS, 10 * counts[-1]), int(0.8 * customers.sum()))
    trials = []
    for _ in range(_TRIALS):
        drawn = rng.multivariate_hypergeometric(customers, size)
        points = np.flatnonzero(drawn)
        matrix, weights = landmarks.matrix[np.ix_(points, points)], drawn[points].astype(float)
        trials.append(Trial(points, weights, *_cluster(matrix, weights, counts, params)))
    return trials


def choose_count(
    landmarks: TreeLandmarks,
    trials: list[Trial],
    counts: range,
    params: LogParams,
    rng: np.random.Generator,
) -> tuple[int, list[Candidate]]:
    """The number of segments to use, and every candidate's scores."""
    log_w = np.array([trial.log_w for trial in trials])
    gaps = np.array([_at_random(landmarks, trial, counts, params, rng) for trial in trials]) - log_w
    gap, explained = gaps.mean(axis=0), 1 - np.exp(log_w.mean(axis=0))
    error = float(np.sqrt(gaps.var(axis=0, ddof=1).mean() / len(trials)))
    widths, largest = np.mean([_shapes(landmarks, trial, counts) for trial in trials], axis=0)

    if gap.max() > _CLEAR * error + _ROUNDING:
        # The gap goes on rising while tight groups shed their strays; the silhouette does not.
        most = (gap >= min(_NEAR_BEST * gap.max(), gap.max() - error)).argmax()
        close = gap[: most + 1] >= _CLOSE * gap[most]
        chosen = counts[np.where(close, widths[: most + 1], -np.inf).argmax()]
    else:
        # Customers differ in how much they buy, or buy one thing each: shuffling keeps both.
        enough = (explained[1:] < _WORTHWHILE * explained[:-1]) & (largest[:-1] <= 0.5)
        chosen = counts[np.append(enough, True).argmax()]

    scores = {"gap": gap, "silhouette": widths, "dispersion_explained": explained}
    return chosen, [
        Candidate(
            n_segments=count,
            scores={"gap_error": error} | {name: row[at] for name, row in scores.items()},
            chosen=count == chosen,
        )
        for at, count in enumerate(counts)
    ]


def stability(trials: list[Trial], count: int, landmark_labels: Labels) -> float | None:
    """The mean adjusted Rand index between the segments and those of each sample."""
    indices = [
        agreement(landmark_labels[trial.points], trial.labels[count], trial.weights)
        for trial in trials
        if count in trial.labels
    ]
    return float(np.mean(indices)) if indices else None


def _shapes(landmarks: TreeLandmarks, trial: Trial, counts: range) -> Floats:
    """For each count, the silhouette and the largest segment's share."""
    matrix = landmarks.matrix[np.ix_(trial.points, trial.points)]
    shapes = np.zeros((2, len(counts)))
    for count, labels in trial.labels.items():
        shapes[:, counts.index(count)] = (
            silhouette(matrix, labels, trial.weights),
            np.bincount(labels, trial.weights).max() / trial.weights.sum(),
        )
    return shapes


def _at_random(
    landmarks: TreeLandmarks,
    trial: Trial,
    counts: range,
    params: LogParams,
    rng: np.random.Generator,
) -> Floats:
    """log W once the products are dealt out anew: as popular, and as many to each customer."""
    real = landmarks.trees.take(trial.points.repeat(trial.weights.astype(np.intp)))
    dealt = grow(real.paths, real.owners, rng.permutation(real.leaves), len(real))
    shuffled = choose_landmarks(dealt, landmarks.index.level_weights, None, 0)
    return _cluster(shuffled.matrix, shuffled.weights, counts, params)[1]


def _cluster(
    matrix: Floats, weights: Floats, counts: range, params: LogParams
) -> tuple[dict[int, Labels], Floats]:
    possible = range(counts[0], min(counts[-1], len(weights)) + 1)
    # With as many clusters as points W is 0; a floor keeps its logarithm finite.
    labels, shares = {}, np.full(len(counts), 1e-3)
    if possible and len(weights) > 1:
        total = Partition(matrix, weights, np.zeros(len(weights), np.int32)).dispersion
        for found in partitions(matrix, weights, possible, params.n_neighbors, params.consolidate):
            labels[len(found)] = found.labels.copy()
            shares[counts.index(len(found))] = max(found.dispersion / total, 1e-3)
    return labels, np.log(shares)
