"""The symmetry-favoured neighbour graph of SC-S."""

import numpy as np
from scipy.sparse import csr_array

from kinfold.cluster.landmarks import Floats, Indices, Labels
from kinfold.cluster.scs.sdistance import NeighborSearch


def neighbors_of(points: Floats, count: int) -> tuple[Indices, Floats]:
    """Each point's `count` nearest other points, and their distances, nearest first."""
    places, distances = NeighborSearch(points).nearest(points, count + 1)
    # A point is not always its own first match: others may be as near, to the last digit.
    is_self = places == np.arange(len(points))[:, None]
    is_self[:, -1] |= ~is_self.any(axis=1)
    return places[~is_self].reshape(len(points), -1), distances[~is_self].reshape(len(points), -1)


def affinity_graph(places: Indices, distances: Floats) -> csr_array:
    """1 between mutual neighbours; exp(−d² / σᵢσⱼ) where only one is the other's neighbour."""
    size, count = places.shape
    reach = np.maximum(distances[:, -1], 1e-8)
    # The floor keeps an outlier attached to the graph.
    closeness = np.exp(-np.minimum(distances**2 / (reach[:, None] * reach[places]), 30))
    starts = np.arange(size + 1) * count
    # Each direction carries 1 more than its weight, so that sums above 2 mark the mutual pairs.
    directed = csr_array((closeness.ravel() + 1, places.ravel(), starts), shape=(size, size))
    graph = directed + directed.T
    graph.data = np.minimum(graph.data - 1, 1)
    return graph


def conductance(graph: csr_array, labels: Labels) -> Floats:
    """For each cluster, the share of its edge weight that leads to other clusters."""
    count = int(labels.max()) + 1
    pairs = np.repeat(labels, np.diff(graph.indptr)) * count + labels[graph.indices]
    ties = np.bincount(pairs, graph.data, count**2).reshape(count, count)
    return np.asarray(1 - ties.diagonal() / ties.sum(axis=1))
