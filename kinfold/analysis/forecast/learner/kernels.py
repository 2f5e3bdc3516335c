"""The loops that apply the risk model.

Trees are complete and stored as heaps: the root is node 1, and the children of `v` are `2v` and
`2v + 1`. A node that does not split has the threshold `NO_SPLIT`, which sends every row left.
"""

import numpy as np
from numpy.typing import NDArray

from kinfold.cluster.kernel import kernel
from kinfold.cluster.lanes import add_lanes

BINS = 64  # a power of two; bin 0 holds the missing values
DEPTH = 6
NO_SPLIT = 255
_FEW, _TILE, _BLOCK = 200, 256, 2048  # rows
_LANES, _NARROW = 24, 48  # columns
_TREES = 5  # credited at a time


@kernel
def bin_rows(
    values: NDArray[np.float32],
    edges: NDArray[np.float32],
    bins: NDArray[np.uint8],
) -> None:
    """Count the edges at or below each value. Each row of `edges` starts at −∞ and ends at NaN."""
    own, counts = np.empty(_TILE, np.float32), np.empty(_TILE, np.int32)
    for start in range(0, len(values), _TILE):
        slots = range(min(_TILE, len(values) - start))
        for column in range(values.shape[1]):
            for slot in slots:
                own[slot], counts[slot] = values[np.uint64(start + slot), column], 0
            for edge in range(0, BINS, 4):
                a, b = edges[column, edge], edges[column, edge + 1]
                c, d = edges[column, edge + 2], edges[column, edge + 3]
                if np.isnan(a):
                    break
                for slot in slots:
                    value = own[slot]
                    counts[slot] += (a <= value) + (b <= value) + (c <= value) + (d <= value)
            for slot in slots:
                bins[np.uint64(start + slot), column] = counts[slot]


@kernel
def descend(
    by_column: NDArray[np.uint8],
    features: NDArray[np.uint16],
    thresholds: NDArray[np.uint8],
    depth: int,
    nodes: NDArray[np.uint8],
) -> None:
    """Move each row from its node at `depth` to a child.

    A pass over all the rows for each node takes dozens of rows at a time, and so beats a look-up.
    """
    if len(nodes) < _FEW:
        for row in range(len(nodes)):
            home = nodes[row]
            nodes[row] = 2 * home + (by_column[features[home], row] > thresholds[home])
        return
    for node in range(1 << depth, 2 << depth):
        column, threshold = features[node], thresholds[node]
        here, left, right = np.uint8(node), np.uint8(2 * node), np.uint8(2 * node + 1)
        for row in range(len(nodes)):
            child, home = right if by_column[column, row] > threshold else left, nodes[row]
            nodes[row] = child if home == here else home


@kernel
def add_effects(
    bins: NDArray[np.uint8],
    folds: NDArray[np.uint8],
    linear: NDArray[np.float32],
    ranks: NDArray[np.uint8],
    features: NDArray[np.uint16],
    thresholds: NDArray[np.uint8],
    steps: NDArray[np.float32],
    log_odds: NDArray[np.float64],
    effects: NDArray[np.float32],
) -> None:
    """Add each row's fold model to `log_odds`; and each column's part to `effects`, if it has rows.

    A column's part is its linear term, plus the change in a tree's value at each split on it.
    """
    width, size = bins.shape[1], min(len(bins), _BLOCK)
    ranked, members = np.empty((width, size), np.uint8), np.empty(size + 1, np.uint32)
    leaves, sums = np.empty((features.shape[1], size), np.uint8), np.empty(size)
    for fold in range(len(linear)):
        row = 0
        while row < len(bins):
            count = 0
            while row < len(bins) and count < size:
                members[count] = row
                count += folds[row] == fold
                row += 1
            if not count:
                break
            for slot in range(count):
                member, total = members[slot], 0.0
                for column in range(width):
                    place = bins[member, column]
                    ranked[column, slot] = ranks[fold, column, place]
                    total += linear[fold, column, place]
                sums[slot] = total
            for tree in range(len(leaves)):
                nodes, step = leaves[tree, :count], steps[fold, tree]
                nodes[:] = 1
                for depth in range(DEPTH):
                    descend(ranked, features[fold, tree], thresholds[fold, tree], depth, nodes)
                for slot in range(count):
                    sums[slot] += step[nodes[slot]]
            for slot in range(count):
                log_odds[members[slot]] += sums[slot]

            if len(effects):
                for slot in range(count):
                    member = members[slot]
                    for column in range(width):
                        effects[member, column] = linear[fold, column, bins[member, column]]
                if count < _FEW or width > _NARROW or len(leaves) % _TREES:
                    _credit_splits(features[fold], steps[fold], leaves, members[:count], effects)
                else:
                    _credit_paths(features[fold], steps[fold], leaves, members[:count], effects)


@kernel
def _credit_splits(
    features: NDArray[np.uint16],
    steps: NDArray[np.float32],
    leaves: NDArray[np.uint8],
    rows: NDArray[np.uint32],
    effects: NDArray[np.float32],
) -> None:
    """Add the change at each split above a row's leaves to the split's column."""
    for tree in range(len(leaves)):
        for slot in range(len(rows)):
            row, node = rows[slot], leaves[tree, slot]
            for _ in range(DEPTH):
                parent = np.uint8(node >> 1)
                effects[row, features[tree, parent]] += steps[tree, node] - steps[tree, parent]
                node = parent


@kernel
def _credit_paths(
    features: NDArray[np.uint16],
    steps: NDArray[np.float32],
    leaves: NDArray[np.uint8],
    rows: NDArray[np.uint32],
    effects: NDArray[np.float32],
) -> None:
    """The same, from each leaf's sums: twice as quick for many rows of few columns."""
    nodes = 2 << DEPTH
    parts, paths = _aligned(len(rows)), _aligned(_TREES * nodes)
    for first in range(0, effects.shape[1], _LANES):
        parts[:] = 0
        for start in range(0, len(leaves), _TREES):
            paths[:] = 0
            for tree in range(start, start + _TREES):
                root = (tree - start) * nodes
                for node in range(2, nodes):
                    parent, at = node >> 1, (root + node) * _LANES
                    add_lanes(paths, at, paths, (root + parent) * _LANES, _LANES)
                    lane = features[tree, parent] - first
                    if 0 <= lane < _LANES:
                        paths[root + node, lane] += steps[tree, node] - steps[tree, parent]
            some = leaves[start : start + _TREES]
            for slot in range(len(rows)):
                for tree in range(_TREES):
                    leaf = tree * nodes + some[tree, slot]
                    add_lanes(parts, slot * _LANES, paths, leaf * _LANES, _LANES)
        for slot in range(len(rows)):
            for lane in range(min(_LANES, effects.shape[1] - first)):
                effects[rows[slot], np.uint64(first + lane)] += parts[slot, lane]


@kernel
def _aligned(rows: int) -> NDArray[np.float32]:
    """Rows of `_LANES` numbers, none of which straddles two cache lines."""
    spare = np.empty((rows + 1) * _LANES, np.float32)
    start = -(np.int64(spare.ctypes.data) // 4) % _LANES
    return spare[start : start + rows * _LANES].reshape(rows, _LANES)
