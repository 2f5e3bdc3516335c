"""Purchase trees whose nodes carry shares of spend, as points in a few dimensions.

A tree is the vector of √(ω × share) over its nodes, with ω the weight of the node's level. Half of
the squared distance between two is then the weighted mean, over the levels, of the squared
Hellinger distance. Only the directions in which customers differ most are kept: the rest is mostly
the accident of single purchases, and makes every two customers seem equally far apart.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import qr
from scipy.sparse import csr_array

from kinfold.cluster.kernel import in_slices, kernel
from kinfold.cluster.landmarks import Floats, Hashes
from kinfold.cluster.purtree.trees import PurchaseTrees, find_keys

Places = NDArray[np.uint32]

_DIRECTIONS = 12
_SPARE_DIRECTIONS = 8
_POWER_STEPS = 3
_MOST_NODES = 4000
_CHUNK = 20_000  # trees


@dataclass(frozen=True)
class ShareSpace:
    """The principal directions of some customers' trees. It holds nothing of any one customer."""

    level_weights: Floats
    nodes: Hashes  # sorted; any other node counts towards the total spend only
    loadings: NDArray[np.float32]  # (node, direction)
    origin: Floats  # the mean customer
    variances: Floats  # along each direction, the largest first

    def points(self, forest: PurchaseTrees) -> Floats:
        """Shape (trees, directions). An empty tree is at the origin."""
        above = _nodes_above(forest.paths, self.nodes, self.level_weights)
        points = np.empty((len(forest), len(self.origin)))

        def fill(start: int, stop: int) -> None:
            points[start:stop] = _roots(forest, start, stop, *above) @ self.loadings

        in_slices(fill, len(forest), at_least=_CHUNK // 4, at_most=_CHUNK)
        return np.where(forest.sizes[:, None] > 0, points - self.origin, 0)

    def first(self, count: int) -> ShareSpace:
        """With only so many directions."""
        loadings = np.ascontiguousarray(self.loadings[:, :count])
        return ShareSpace(
            self.level_weights, self.nodes, loadings, self.origin[:count], self.variances[:count]
        )


def common_nodes(forest: PurchaseTrees) -> Hashes:
    """The nodes with the most purchases below them, in order of key. One purchase is too few."""
    keys, places = np.unique(forest.paths, return_inverse=True)
    buyers = np.bincount(forest.leaves, minlength=len(forest.paths))
    totals = np.bincount(places.ravel(), buyers.repeat(forest.height))
    shared = np.count_nonzero(totals > 1) or len(totals)
    most = np.argsort(-totals, kind="stable")[: min(_MOST_NODES, shared)]
    return keys[np.sort(most)]


def fit_share_space(forest: PurchaseTrees, nodes: Hashes, level_weights: Floats) -> ShareSpace:
    """Principal components by subspace iteration, from a fixed start. No tree may be empty."""
    roots = _roots(forest, 0, len(forest), *_nodes_above(forest.paths, nodes, level_weights))
    mean = roots.sum(axis=0) / len(forest)
    width = min(_DIRECTIONS + _SPARE_DIRECTIONS, *roots.shape)
    basis = np.random.default_rng(0).standard_normal((len(nodes), width), np.float32)
    for _ in range(_POWER_STEPS):
        customers = qr(roots @ basis - mean @ basis, mode="economic", check_finite=False)[0]
        basis = roots.T @ customers - np.outer(mean, customers.sum(axis=0))
    directions, lengths, _ = np.linalg.svd(basis, full_matrices=False)
    origin, variances = mean.astype(np.float64) @ directions, lengths.astype(np.float64) ** 2
    return ShareSpace(level_weights, nodes, directions, origin, variances / len(forest)).first(
        _DIRECTIONS
    )


def _nodes_above(paths: Hashes, nodes: Hashes, level_weights: Floats) -> tuple[Places, Floats]:
    """Shape (products, levels): a place in `nodes`, or one past them; and each node's weight."""
    places, weights = find_keys(nodes, paths), np.zeros(len(nodes) + 1)
    weights[places] = level_weights
    return places.astype(np.uint32, order="C"), weights[:-1]


def _roots(
    forest: PurchaseTrees, start: int, stop: int, above: Places, weights: Floats
) -> csr_array:
    """Shape (these trees, nodes)."""
    assert forest.amounts is not None
    trees = forest.starts[start : stop + 1], forest.leaves, forest.amounts
    return csr_array(_root_cells(*trees, above, weights), (stop - start, len(weights)))


@kernel
def _root_cells(
    starts: NDArray[np.int64],
    leaves: NDArray[np.int32],
    amounts: Floats,
    above: Places,
    weights: Floats,
) -> tuple[NDArray[np.float32], NDArray[np.int32], NDArray[np.int32]]:
    """As a `csr_array` takes them. Amounts are whole and above 0, so any order adds up alike."""
    most = np.minimum(np.diff(starts) * above.shape[1], len(weights)).sum()
    roots, nodes = np.empty(most, np.float32), np.empty(most + 1, np.int32)
    ends, sums, count = np.zeros(len(starts), np.int32), np.zeros(len(weights) + 1), 0
    sums[-1] = 1  # so that the place past the nodes never counts as new
    for tree in range(len(starts) - 1):
        total = 0.0
        for at in range(starts[tree], starts[tree + 1]):
            leaf, amount = leaves[at], amounts[at]
            total += amount
            for level in range(above.shape[1]):
                nodes[count] = node = above[leaf, level]
                count += sums[node] == 0
                sums[node] += amount
        for at in range(ends[tree], count):
            node = nodes[at]
            roots[at], sums[node] = np.sqrt(np.float32(weights[node] * sums[node] / total)), 0
        ends[tree + 1] = count
    return roots[:count], nodes[:count], ends
