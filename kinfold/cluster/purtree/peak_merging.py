"""Consolidation: find many small groups by density peaks, then merge them into a few.

Asked for eight clusters of real customers, density peaks put nearly all of them in one.
"""

from collections.abc import Iterator

import numpy as np

from kinfold.cluster.landmarks import Floats, Labels
from kinfold.cluster.partition import Partition
from kinfold.cluster.purtree.shared_neighbours import density_peaks
from kinfold.cluster.purtree.spaces import Matrix

PEAKS = 32
_SPLIT_ROUNDS = 3


def consolidate(
    matrix: Floats, weights: Floats, counts: range, n_neighbors: int
) -> Iterator[Partition]:
    """A partition for each number of clusters, the most first. Each is changed into the next."""
    groups = small_groups(matrix, weights, max(PEAKS, 2 * counts[-1]), n_neighbors)
    partition = Partition(matrix, weights, groups)
    partition.settle()
    for count in reversed(counts):
        partition.reduce_to(count)
        yield partition


def small_groups(matrix: Floats, weights: Floats, count: int, n_neighbors: int) -> Labels:
    """`count` groups by density peaks; any that is four times its share is split at its own."""
    labels = np.zeros(len(weights), np.int32)
    share = weights.sum() / count
    for _ in range(_SPLIT_ROUNDS):
        sizes = np.bincount(labels, weights)
        for group in np.flatnonzero(sizes > 4 * share):
            points = np.flatnonzero(labels == group)
            parts = min(round(sizes[group] / share), len(points))
            found, _ = density_peaks(Matrix(matrix, points), weights[points], parts, n_neighbors)
            labels[points] = np.where(found > 0, labels.max() + found, group)
    return labels
