"""The loops of the risk model.

Trees are complete and stored as heaps: the root is node 1, and the children of `v` are `2v` and
`2v + 1`. A node that does not split has the threshold `NO_SPLIT`, which sends every row left.
"""

import numpy as np
from numpy.typing import NDArray

from kinfold.cluster.kernel import kernel

BINS = 64  # a power of two; bin 0 holds the missing values
DEPTH = 6
NO_SPLIT = 255
_BLOCK = 128


@kernel
def bin_rows(
    values: NDArray[np.float32],
    edges: NDArray[np.float32],
    bins: NDArray[np.uint8],
) -> None:
    """Count the edges at or below each value. Each row of `edges` starts at −∞ and ends at NaN."""
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value = values[row, column]
            count = 0
            for edge in range(BINS):
                count += edges[column, edge] <= value
            bins[row, column] = count


@kernel
def grow_tree(
    bins: NDArray[np.uint8],
    widths: NDArray[np.int64],
    columns: NDArray[np.uint16],
    slopes: NDArray[np.float32],
    curvatures: NDArray[np.float32],
    ridge: float,
    least_curvature: float,
    features: NDArray[np.uint16],
    thresholds: NDArray[np.uint8],
    steps: NDArray[np.float32],
    nodes: NDArray[np.uint8],
) -> None:
    """Fit one tree to the first `len(slopes)` rows, and leave every row's leaf in `nodes`."""
    histograms = np.empty((1 << DEPTH, len(columns), BINS, 2))
    totals = np.zeros((2 << DEPTH, 2))
    counted = np.zeros(2 << DEPTH, np.uint8)  # the lighter child; its sibling is a subtraction
    splittable = np.zeros(2 << DEPTH, np.uint8)
    chosen = np.empty(len(slopes) + 1, np.uint32)
    for row in range(len(slopes)):
        totals[1, 0] += slopes[row]
        totals[1, 1] += curvatures[row]
    for row in range(len(nodes)):
        nodes[row] = 1
    counted[1] = splittable[1] = 1
    steps[1] = totals[1, 0] / (totals[1, 1] + ridge)

    for depth in range(DEPTH):
        for node in range(1 << depth, 2 << depth):
            if counted[node]:
                for slot in range(len(columns)):
                    for cell in range(widths[columns[slot]]):
                        histograms[node, slot, cell, 0] = histograms[node, slot, cell, 1] = 0.0
        count = np.uint64(0)
        for row in range(len(slopes)):
            chosen[count] = row
            count += counted[nodes[row]]
        for position in range(count):
            member = chosen[position]
            home, slope, curvature = nodes[member], slopes[member], curvatures[member]
            for slot in range(len(columns)):
                place = bins[member, columns[slot]]
                histograms[home, slot, place, 0] += slope
                histograms[home, slot, place, 1] += curvature

        for node in range(1 << depth, 2 << depth):
            left, right = 2 * node, 2 * node + 1
            thresholds[node] = NO_SPLIT
            steps[left] = steps[right] = steps[node]
            if not splittable[node]:
                continue
            all_slope, all_curvature = totals[node, 0], totals[node, 1]
            best = all_slope * all_slope / (all_curvature + ridge)
            for slot in range(len(columns)):
                width = widths[columns[slot]]
                if not counted[node]:
                    for cell in range(width):
                        for part in range(2):
                            histograms[node, slot, cell, part] = (
                                histograms[node >> 1, slot, cell, part]
                                - histograms[node ^ 1, slot, cell, part]
                            )
                low_slope = low_curvature = 0.0
                for cell in range(width - 1):
                    low_slope += histograms[node, slot, cell, 0]
                    low_curvature += histograms[node, slot, cell, 1]
                    if low_curvature < least_curvature:
                        continue
                    high_slope, high_curvature = (
                        all_slope - low_slope,
                        all_curvature - low_curvature,
                    )
                    if high_curvature < least_curvature:
                        break
                    low, high = low_curvature + ridge, high_curvature + ridge
                    gain = low_slope * low_slope * high + high_slope * high_slope * low
                    if gain > best * low * high:
                        best = gain / (low * high)
                        features[node], thresholds[node] = columns[slot], cell
                        totals[left, 0], totals[left, 1] = low_slope, low_curvature
                        totals[right, 0], totals[right, 1] = high_slope, high_curvature
            if thresholds[node] != NO_SPLIT:
                for child in range(left, right + 1):
                    steps[child] = totals[child, 0] / (totals[child, 1] + ridge)
                    splittable[child] = 1
                counted[left if totals[left, 1] < totals[right, 1] else right] = 1

        for row in range(len(nodes)):
            home = nodes[row]
            nodes[row] = 2 * home + (bins[row, features[home]] > thresholds[home])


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
    explain = len(effects) > 0
    ranked = np.empty((_BLOCK, bins.shape[1]), np.uint8)
    members = np.empty(_BLOCK, np.uint32)
    nodes = np.empty(_BLOCK, np.uint8)
    sums = np.empty(_BLOCK)
    for fold in range(len(linear)):
        row = 0
        while row < len(bins):
            # A block of rows descends each tree together, so that their look-ups overlap.
            count = 0
            while row < len(bins) and count < _BLOCK:
                members[count] = row
                count += folds[row] == fold
                row += 1
            for slot in range(count):
                member = members[slot]
                sums[slot] = 0.0
                for column in range(bins.shape[1]):
                    ranked[slot, column] = ranks[fold, column, bins[member, column]]
                    sums[slot] += linear[fold, column, bins[member, column]]
                    if explain:
                        effects[member, column] = linear[fold, column, bins[member, column]]
            for tree in range(features.shape[1] if count else 0):
                feature, threshold = features[fold, tree], thresholds[fold, tree]
                step = steps[fold, tree]
                for slot in range(count):
                    nodes[slot] = 1
                for _ in range(DEPTH):
                    for slot in range(count):
                        node = nodes[slot]
                        nodes[slot] = 2 * node + (ranked[slot, feature[node]] > threshold[node])
                    for slot in range(count if explain else 0):
                        node = nodes[slot]
                        parent = np.uint8(node >> 1)
                        effects[members[slot], feature[parent]] += step[node] - step[parent]
                for slot in range(count):
                    sums[slot] += step[nodes[slot]]
            for slot in range(count):
                log_odds[members[slot]] += sums[slot]
