"""Which of a log's segments appear, vanish, merge or split from one run of a series to the next."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from kinfold.analysis.segments.choice import MOST_SEGMENTS
from kinfold.cluster.landmarks import Floats, Indices
from kinfold.cluster.partition import Partition
from kinfold.cluster.purtree.peak_merging import consolidate
from kinfold.cluster.purtree.spaces import nearest_columns
from kinfold.cluster.size_limits import size_limits

_ROOM_FOR_NEW = 2  # segments beyond the most that a first run would choose
_SURROUNDINGS = 12  # landmarks
_CROWDED = 3  # times as many customers as before
_DISTINCT = 0.5  # of the separation of the two closest segments


@dataclass(frozen=True)
class Surroundings:
    """How far this run's landmarks are from each other, and from the weighted ones of the last."""

    to_own: Floats
    to_previous: Floats
    previous_weights: Floats


def regroup(
    matrix: Floats,
    weights: Floats,
    costs: Floats,
    around: Surroundings,
    n_segments: int | None,
    n_neighbors: int,
) -> Partition | None:
    """The landmarks' segments, given what each would cost in each earlier one. None for under two.

    Only a number of segments that is newly asked for is given. Held to a repeated one, a new
    group would force two old segments together.
    """
    smallest, _ = size_limits(costs.shape[1], weights.sum())
    # A segment may shrink to half of the size that it needed to start.
    sizes = np.bincount(costs.argmin(axis=1), weights, costs.shape[1])
    carried = np.where(sizes < smallest / 2, np.inf, costs).argmin(axis=1).astype(np.int32)
    if len(np.unique(carried)) < 2:
        return None

    partition = Partition(matrix, weights, carried)
    for crowd in _newly_crowded(around, weights, smallest):
        for group in _clear_parts(partition, crowd, smallest, n_neighbors):
            partition = _with_group(partition, group, smallest)
    most = max(MOST_SEGMENTS + _ROOM_FOR_NEW, costs.shape[1] + 1)
    while len(partition) > (n_segments or most):
        partition.merge()
    while len(partition) < (n_segments or 0):
        partition = _split_once(partition, n_neighbors)
    return partition


def _newly_crowded(around: Surroundings, weights: Floats, smallest: int) -> list[Indices]:
    """Connected sets of landmarks whose surroundings held few of last month's customers."""
    points, shares = np.arange(len(weights)), weights / weights.sum()
    width = min(_SURROUNDINGS, len(points))
    places, distances = nearest_columns(around.to_own, points, points, width)
    # One tree that many customers have is a crowd by itself.
    now = shares[places].cumsum(axis=1)
    last = (now < np.median(now[:, -1])).sum(axis=1).clip(max=width - 1)
    before = (around.to_previous <= distances[points, last, None]) @ around.previous_weights
    crowded = now[points, last] > _CROWDED * before / around.previous_weights.sum()

    rows, slots = np.nonzero(crowded[:, None] & crowded[places] & (points[:width] <= last[:, None]))
    links = csr_array((np.ones(len(rows)), (rows, places[rows, slots])), (len(points),) * 2)
    _, sets = connected_components(links, directed=False)
    sizes = np.bincount(sets, weights * crowded)
    return [np.flatnonzero(sets == found) for found in np.flatnonzero(sizes >= smallest)]


def _clear_parts(
    partition: Partition, points: Indices, smallest: int, n_neighbors: int
) -> Iterator[Indices]:
    """Two new groups are one crowd if a single customer buys from both; this parts them again."""
    if len(points) > 1:
        halves = _halve(partition, points, n_neighbors)
        # A new department's buyers differ among themselves, but less than from everyone else.
        least = max(halves.spreads.max(), _set_apart(partition, points).separations()[-1].min())
        if halves.sizes.min() >= smallest and halves.separations().min() > least:
            for half in range(2):
                part = points[halves.labels == half]
                yield from _clear_parts(partition, part, smallest, n_neighbors)
            return
    yield points


def _halve(partition: Partition, points: Indices, n_neighbors: int) -> Partition:
    matrix, weights = partition.matrix[np.ix_(points, points)], partition.weights[points]
    return next(consolidate(matrix, weights, range(2, 3), n_neighbors))


def _set_apart(partition: Partition, points: Indices) -> Partition:
    """With these points as one more group, the last."""
    labels = partition.labels.copy()
    labels[points] = len(partition)
    return Partition(partition.matrix, partition.weights, labels)


def _with_group(partition: Partition, group: Indices, smallest: int) -> Partition:
    """Make the group a segment, if it stands apart as the others do.

    A new range of products makes everyone's surroundings new, without making a new segment.
    """
    trial = _set_apart(partition, group)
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
