"""A fit: from all trees to landmarks, to the landmarks' clusters, to a label for every tree."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from kinfold.cluster.landmarks import Floats, Hashes, Indices, Labels, sample_distinct, scramble
from kinfold.cluster.partition import Partition
from kinfold.cluster.purtree.clusters import TreeClusters
from kinfold.cluster.purtree.index import TreeIndex
from kinfold.cluster.purtree.peak_merging import consolidate
from kinfold.cluster.purtree.shared_neighbours import density_peaks
from kinfold.cluster.purtree.spaces import Matrix
from kinfold.cluster.purtree.trees import PurchaseTrees, grow
from kinfold.cluster.size_limits import size_limits, size_penalties


@dataclass(frozen=True)
class TreeLandmarks:
    """Distinct trees in random order, the customers that they stand for, and their distances."""

    rows: Indices
    weights: Floats
    trees: PurchaseTrees
    index: TreeIndex
    matrix: Floats


def choose_landmarks(
    forest: PurchaseTrees,
    level_weights: Floats,
    size: int | None,
    seed: int,
    identities: Hashes | None = None,
) -> TreeLandmarks:
    """Up to `size` trees that are not empty, chosen by their content.

    With `identities`, a tree that one customer alone has is chosen by who they are, so that much
    the same customers are chosen after they have bought more.
    """
    seen = forest
    if not level_weights[-1]:  # trees that differ further down are at distance 0
        seen = grow(forest.paths[:, :1], forest.owners, forest.leaves, len(forest))
    buyers = np.flatnonzero(forest.sizes)
    keys = seen.fingerprints()[buyers]
    if identities is not None:
        _, kinds, counts = np.unique(keys, return_inverse=True, return_counts=True)
        if size is not None and len(counts) > size:
            keys = np.where(counts[kinds] == 1, identities[buyers], keys)
    chosen, weights = sample_distinct(scramble(keys, seed), size)
    trees = forest.take(buyers[chosen])
    index = TreeIndex(trees, level_weights)
    return TreeLandmarks(buyers[chosen], weights, trees, index, index.distances(trees))


def fit_clusters(
    forest: PurchaseTrees,
    landmarks: TreeLandmarks,
    count: int,
    n_neighbors: int,
    consolidated: bool,
) -> tuple[TreeClusters, Labels]:
    """Cluster the landmarks, and label every tree."""
    counts = range(count, count + 1)
    found = next(partitions(landmarks.matrix, landmarks.weights, counts, n_neighbors, consolidated))
    if consolidated:
        found = found.reshuffled()
    return extend(forest, landmarks, clusters_of(landmarks, found, consolidated))


def partitions(
    matrix: Floats, weights: Floats, counts: range, n_neighbors: int, consolidated: bool
) -> Iterator[Partition]:
    """Snn-PurTreeClust for each number of clusters, consolidated or as published."""
    if consolidated:
        return consolidate(matrix, weights, counts, n_neighbors)
    space = Matrix(matrix, np.arange(len(matrix)))
    found = (density_peaks(space, weights, count, n_neighbors)[0] for count in counts)
    return (Partition(matrix, weights, labels) for labels in found)


def clusters_of(landmarks: TreeLandmarks, partition: Partition, consolidated: bool) -> TreeClusters:
    """The clusters of a partition of the landmarks, without penalties."""
    return TreeClusters(
        landmarks.trees,
        landmarks.weights,
        partition.labels,
        landmarks.index.level_weights,
        consolidated,
        partition.spreads,
        np.zeros(len(partition)),
    )


def extend(
    forest: PurchaseTrees,
    landmarks: TreeLandmarks,
    clusters: TreeClusters,
    limits: tuple[int, int] | None = None,
) -> tuple[TreeClusters, Labels]:
    """Label every tree. Clusters get penalties that keep sizes within limits, and new numbers."""
    if not clusters.consolidated:
        return _by_size(clusters, clusters.assign(forest))
    if len(forest) == len(landmarks.rows):
        means = clusters.mean_distances(landmarks.matrix)[np.argsort(landmarks.rows)]
    else:
        means = np.concatenate(
            landmarks.index.map_blocks(forest, lambda _, block: clusters.mean_distances(block))
        )
    # Customers without purchases are all equal, and go wherever the penalties leave them.
    costs = means[forest.sizes > 0] + clusters.offsets
    penalties = size_penalties(costs, *(limits or size_limits(len(clusters.penalties), len(costs))))
    clusters = replace(clusters, penalties=penalties)
    return _by_size(clusters, (means + clusters.offsets).argmin(axis=1))


def _by_size(clusters: TreeClusters, labels: NDArray[np.integer]) -> tuple[TreeClusters, Labels]:
    """Number the clusters from the largest. One that took no tree is closed, and comes last."""
    sizes = np.bincount(labels, minlength=len(clusters.penalties))
    order = np.argsort(-sizes, kind="stable")
    numbers = np.argsort(order).astype(np.int32)
    renumbered = replace(
        clusters,
        labels=numbers[clusters.labels],
        spreads=clusters.spreads[order],
        penalties=np.where(sizes > 0, clusters.penalties, np.inf)[order],
    )
    return renumbered, numbers[labels]
