"""Carry last month's segments over to this month's customers.

Landmarks are drawn anew, so that a model never holds the trees of customers who have gone, and
take their labels from the old model. Nobody is moved to lower W, unless segments come or go.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from kinfold.analysis.segments.choice import MOST_SEGMENTS
from kinfold.analysis.segments.log.fit import LogSegmenter
from kinfold.analysis.segments.params import LogParams
from kinfold.cluster.landmarks import Floats, Indices, Labels
from kinfold.cluster.partition import Partition
from kinfold.cluster.purtree.clusters import TreeClusters
from kinfold.cluster.purtree.fitting import TreeLandmarks, clusters_of, extend
from kinfold.cluster.purtree.peak_merging import consolidate
from kinfold.cluster.purtree.spaces import nearest_columns
from kinfold.cluster.purtree.trees import PurchaseTrees
from kinfold.cluster.size_limits import size_limits

_ROOM_FOR_NEW = 2  # segments beyond the most that a first run would choose
_SURROUNDINGS = 12  # landmarks
_CROWDED = 3  # times as many customers as before
_DISTINCT = 0.5  # of the separation of the two closest segments


def carry_over(
    segmenter: LogSegmenter,
    trees: PurchaseTrees,
    landmarks: TreeLandmarks,
    asked: int | None,
    settings: LogParams,
) -> tuple[TreeClusters, Labels] | None:
    """The continued clusters and everyone's label, or None if too little is left to continue.

    A number of segments that is newly `asked` for is reached by merging or splitting.
    """
    previous, n_neighbors = segmenter.clusters, settings.n_neighbors
    if not _can_continue(previous, landmarks.index.level_weights, settings):
        return None
    # Held to a repeated number, a new group would force two old segments together.
    n_segments = None if asked == segmenter.n_segments else asked
    to_previous = previous.index.distances(landmarks.trees)
    costs = previous.mean_distances(to_previous) + previous.offsets
    smallest, _ = size_limits(costs.shape[1], landmarks.weights.sum())

    # A segment may shrink to half of the size that it needed to start.
    sizes = np.bincount(costs.argmin(axis=1), landmarks.weights, costs.shape[1])
    costs[:, sizes < smallest / 2] = np.inf
    carried = costs.argmin(axis=1).astype(np.int32)
    if len(np.unique(carried)) < 2:
        return None

    partition = Partition(landmarks.matrix, landmarks.weights, carried)
    for crowd in _newly_crowded(landmarks, to_previous, previous.weights, smallest):
        for group in _clear_parts(partition, crowd, smallest, n_neighbors):
            partition = _with_group(partition, group, smallest)
    most = max(MOST_SEGMENTS + _ROOM_FOR_NEW, len(previous.penalties) + 1)
    while len(partition) > (n_segments or most):
        partition.merge()
    while len(partition) < (n_segments or 0):
        partition = _split_once(partition, n_neighbors)

    clusters = clusters_of(landmarks, partition, consolidated=True)
    smallest, largest = size_limits(len(partition), int(np.count_nonzero(trees.sizes)))
    return extend(trees, landmarks, clusters, ((smallest + 1) // 2, largest * 6 // 5))


def _can_continue(previous: TreeClusters, level_weights: Floats, settings: LogParams) -> bool:
    """Whether both are consolidated and measure alike; the literal algorithm has no memory."""
    return (
        previous.consolidated
        and settings.consolidate
        and len(previous.landmarks) > 0
        and np.array_equal(previous.level_weights, level_weights)
    )


def _newly_crowded(
    landmarks: TreeLandmarks, to_previous: Floats, previous_weights: Floats, smallest: int
) -> list[Indices]:
    """Connected sets of landmarks whose surroundings held few of last month's customers."""
    points, shares = np.arange(len(landmarks.weights)), landmarks.weights / landmarks.weights.sum()
    width = min(_SURROUNDINGS, len(points))
    places, distances = nearest_columns(landmarks.matrix, points, points, width)
    # One tree that many customers have is a crowd by itself.
    now = shares[places].cumsum(axis=1)
    last = (now < np.median(now[:, -1])).sum(axis=1).clip(max=width - 1)
    before = (to_previous <= distances[points, last, None]) @ previous_weights
    crowded = now[points, last] > _CROWDED * before / previous_weights.sum()

    rows, slots = np.nonzero(crowded[:, None] & crowded[places] & (points[:width] <= last[:, None]))
    links = csr_array((np.ones(len(rows)), (rows, places[rows, slots])), (len(points),) * 2)
    _, sets = connected_components(links, directed=False)
    sizes = np.bincount(sets, landmarks.weights * crowded)
    return [np.flatnonzero(sets == found) for found in np.flatnonzero(sizes >= smallest)]


def _clear_parts(
    partition: Partition, points: Indices, smallest: int, n_neighbors: int
) -> Iterator[Indices]:
    """Two new groups are one crowd if a single customer buys from both; this parts them again."""
    if len(points) > 1:
        halves = _halve(partition, points, n_neighbors)
        if halves.sizes.min() >= smallest and halves.separations().min() > halves.spreads.max():
            for half in range(2):
                part = points[halves.labels == half]
                yield from _clear_parts(partition, part, smallest, n_neighbors)
            return
    yield points


def _halve(partition: Partition, points: Indices, n_neighbors: int) -> Partition:
    matrix, weights = partition.matrix[np.ix_(points, points)], partition.weights[points]
    return next(consolidate(matrix, weights, range(2, 3), n_neighbors))


def _with_group(partition: Partition, group: Indices, smallest: int) -> Partition:
    """Make the group a segment, if it stands apart as the others do.

    A new range of products makes everyone's surroundings new, without making a new segment.
    """
    labels = partition.labels.copy()
    labels[group] = len(partition)
    trial = Partition(partition.matrix, partition.weights, labels)
    if trial.separations()[-1].min() < _DISTINCT * partition.separations().min():
        return partition

    costs = trial.sums / trial.sizes[:, None] - trial.spreads[:, None]
    cheapest, new = costs.argmin(axis=0), len(trial) - 1
    labels = np.where((cheapest == new) | (trial.labels == new), cheapest, trial.labels)
    trial = Partition(partition.matrix, partition.weights, labels)
    while len(trial) > 2 and trial.sizes.min() < smallest / 2:
        trial.merge(smallest / 2)
    return trial


def _split_once(partition: Partition, n_neighbors: int) -> Partition:
    """Split in two the segment whose halves lower W most."""
    best_fall, best = -np.inf, partition.labels
    for label, dispersion in enumerate(partition.spreads * partition.sizes):
        points = np.flatnonzero(partition.labels == label)
        if len(points) > 1:
            halves = _halve(partition, points, n_neighbors)
            if (fall := dispersion - halves.dispersion) > best_fall:
                best_fall, best = fall, partition.labels.copy()
                best[points[halves.labels == 1]] = len(partition)
    return Partition(partition.matrix, partition.weights, best)
