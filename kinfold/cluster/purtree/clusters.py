"""Clusters of purchase trees, held as labelled landmarks that place every other tree."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kinfold.cluster.kernel import kernel
from kinfold.cluster.landmarks import Floats, Labels, vote
from kinfold.cluster.purtree.index import TreeIndex
from kinfold.cluster.purtree.spaces import nearest_columns
from kinfold.cluster.purtree.trees import PurchaseTrees

_VOTERS = 5


@dataclass(frozen=True)
class TreeClusters:
    """Consolidated clusters take the tree that raises W least; literal ones go by a vote.

    That rise is the tree's mean distance to the cluster, less half of the mean distance within it.
    """

    landmarks: PurchaseTrees
    weights: Floats
    labels: Labels
    level_weights: Floats
    consolidated: bool
    spreads: Floats  # per cluster: half of the mean distance within it
    penalties: Floats  # per cluster: added to that rise, to keep its size in bounds; inf closes it

    @property
    def offsets(self) -> Floats:
        return self.penalties - self.spreads

    @cached_property
    def index(self) -> TreeIndex:
        return TreeIndex(self.landmarks, self.level_weights)

    def assign(self, forest: PurchaseTrees) -> Labels:
        """Each tree's cluster, whatever other trees come with it."""
        if not (len(forest) and len(self.landmarks)):
            return np.zeros(len(forest), np.int32)
        choose = self._cheapest if self.consolidated else self._vote
        return np.concatenate(self.index.map_blocks(forest, lambda _, block: choose(block)))

    def mean_distances(self, distances: Floats) -> Floats:
        """From distances to the landmarks, the mean distance to each cluster."""
        means = np.zeros((len(distances), len(self.penalties)))
        _add_by_cluster(distances, self.labels.astype(np.uint32), self._shares, means)
        return means

    def without(self, erased: NDArray[np.bool_]) -> Self:
        """The same clusters, less some landmarks. One that has none left takes no more trees."""
        kept = np.flatnonzero(~erased)
        labels = self.labels[kept]
        emptied = np.bincount(labels, minlength=len(self.penalties)) == 0
        return replace(
            self,
            landmarks=self.landmarks.take(kept),
            weights=self.weights[kept],
            labels=labels,
            penalties=np.where(emptied, np.inf, self.penalties),
        )

    @cached_property
    def _shares(self) -> Floats:
        return np.asarray(self.weights / np.bincount(self.labels, self.weights)[self.labels])

    def _cheapest(self, distances: Floats) -> Labels:
        return np.asarray((self.mean_distances(distances) + self.offsets).argmin(axis=1), np.int32)

    def _vote(self, distances: Floats) -> Labels:
        rows, columns = map(np.arange, distances.shape)
        places, nearest = nearest_columns(distances, rows, columns, min(_VOTERS, len(columns)))
        return vote(self.labels[places], nearest)


@kernel
def _add_by_cluster(
    distances: Floats, labels: NDArray[np.uint32], shares: Floats, means: Floats
) -> None:
    """Not a matrix product: its last bits vary with the batch, and its threads fight ours."""
    for row in range(len(distances)):
        cells, sums = distances[row], means[row]
        for column in range(len(cells)):
            sums[labels[column]] += shares[column] * cells[column]
