"""Carry last month's segments of product sets over to this month's customers.

Landmarks are drawn anew, so that a model never holds the trees of customers who have gone, and
take their labels from the old model. Nobody is moved to lower W, unless segments come or go.
"""

import numpy as np

from kinfold.analysis.segments.log.fit import LogSegmenter
from kinfold.analysis.segments.params import LogParams
from kinfold.analysis.series.regrouping import Surroundings, regroup
from kinfold.cluster.landmarks import Floats, Labels
from kinfold.cluster.purtree.clusters import TreeClusters
from kinfold.cluster.purtree.fitting import TreeLandmarks, clusters_of, extend
from kinfold.cluster.purtree.trees import PurchaseTrees
from kinfold.cluster.size_limits import size_limits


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
    n_segments = None if asked == segmenter.n_segments else asked
    to_previous = previous.index.distances(landmarks.trees)
    costs = previous.mean_distances(to_previous) + previous.offsets
    around = Surroundings(landmarks.matrix, to_previous, previous.weights)
    partition = regroup(landmarks.matrix, landmarks.weights, costs, around, n_segments, n_neighbors)
    if partition is None:
        return None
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
