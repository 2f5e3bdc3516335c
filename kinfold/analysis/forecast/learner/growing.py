"""Growing one tree from histograms, whose filling takes most of the time of a fit.

A row's slope and curvature are the two halves of one integer, so that one addition counts both.
Columns of few bins are bundled into one byte, so that one addition serves them all.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.forecast.learner.kernels import DEPTH, NO_SPLIT, descend
from kinfold.cluster.kernel import kernel

Sums = NDArray[np.int64]

_CODES = 256
_HALF = 32  # bits
_FULL_SCALE = 2.0**30


class Binned(NamedTuple):
    """The bins of some rows, as they are and in bundles."""

    by_column: NDArray[np.uint8]  # (column, row)
    widths: NDArray[np.int64]  # each column's number of bins
    codes: NDArray[np.uint8]  # (bundle, row)
    bundle_widths: NDArray[np.int64]
    bundle_of: NDArray[np.int64]  # (column,)
    bin_of: NDArray[np.uint8]  # (column, its bundle's code)


def bundled(by_column: NDArray[np.uint8], widths: NDArray[np.int64]) -> Binned:
    codes: list[NDArray[np.uint8]] = []
    sizes: list[int] = []
    bundle_of, bin_of = np.empty_like(widths), np.empty((len(widths), _CODES), np.uint8)
    for column in np.argsort(widths, kind="stable"):
        width = int(widths[column])
        if not sizes or sizes[-1] * width >= _CODES:
            codes.append(np.zeros(by_column.shape[1], np.uint8))
            sizes.append(1)
        codes[-1] += by_column[column] * np.uint8(sizes[-1])
        bundle_of[column], bin_of[column] = len(sizes) - 1, np.arange(_CODES) // sizes[-1] % width
        sizes[-1] *= width
    return Binned(by_column, widths, np.stack(codes), np.array(sizes), bundle_of, bin_of)


@kernel
def grow_tree(
    rows: Binned,
    columns: NDArray[np.uint16],
    slopes: NDArray[np.float32],
    curvatures: NDArray[np.float32],
    units: tuple[float, float],
    ridge: float,
    least_curvature: float,
    rate: np.float32,
    features: NDArray[np.uint16],
    thresholds: NDArray[np.uint8],
    steps: NDArray[np.float32],
    scores: NDArray[np.float32],
) -> None:
    """Fit one tree to the first `len(slopes)` rows, and add it to every row's score.

    `units` are `units_of` the slopes and curvatures.
    """
    packed, totals = np.empty(len(slopes), np.int64), np.zeros(2 << DEPTH, np.int64)
    per_slope, per_curvature, whole = 1 / units[0], 1 / units[1], 0
    for row in range(len(slopes)):
        slope, curvature = slopes[row] * per_slope, curvatures[row] * per_curvature
        packed[row] = (np.int64(np.rint(slope)) << _HALF) + np.int64(np.rint(curvature))
        whole += packed[row]
    totals[1] = whole

    cells = 0
    for column in columns:
        cells += rows.widths[column]
    histograms = np.zeros((1 << DEPTH, cells), np.int64)
    nodes = np.ones(len(scores), np.uint8)
    counted = np.zeros(2 << DEPTH, np.uint8)  # the lighter child; its sibling is a subtraction
    counted[1] = 1
    starts, joint_cells = _joint_cells(rows, columns, len(slopes))
    for depth in range(DEPTH):
        _count(rows, columns, starts, joint_cells, packed, nodes, counted, 1 << depth, histograms)
        for node in range(1 << depth, 2 << depth):
            left, right = 2 * node, 2 * node + 1
            thresholds[node] = NO_SPLIT
            if not (counted[node] or counted[node ^ 1]):
                continue
            for cell in range(0 if counted[node] else cells):
                histograms[node, cell] = histograms[node >> 1, cell] - histograms[node ^ 1, cell]
            all_slope, all_curvature = _halves(totals[node], units)
            best, start = all_slope * all_slope / (all_curvature + ridge), 0
            for column in columns:
                below = 0
                for cell in range(rows.widths[column] - 1):
                    below += histograms[node, start + cell]
                    low_slope, low = _halves(below, units)
                    high_slope, high = all_slope - low_slope, all_curvature - low
                    if low < least_curvature:
                        continue
                    if high < least_curvature:
                        break
                    low, high = low + ridge, high + ridge
                    gain = low_slope * low_slope * high + high_slope * high_slope * low
                    if gain > best * low * high:
                        best = gain / (low * high)
                        features[node], thresholds[node] = column, cell
                        totals[left], totals[right] = below, totals[node] - below
                start += rows.widths[column]
            if thresholds[node] != NO_SPLIT:
                is_lighter = _halves(totals[left], units)[1] < all_curvature / 2
                counted[left if is_lighter else right] = 1
        descend(rows.by_column, features, thresholds, depth, nodes)

    for node in range(1, 2 << DEPTH):
        slope, curvature = _halves(totals[node], units)
        is_new = counted[node] or counted[node ^ 1]
        steps[node] = rate * slope / (curvature + ridge) if is_new else steps[node >> 1]
    for row in range(len(scores)):
        scores[row] += steps[nodes[row]]


def units_of(slopes: NDArray[np.float32], curvatures: NDArray[np.float32]) -> tuple[float, float]:
    """As fine as they can be without any sum outgrowing its half."""
    slope, curvature = (max(float(it.sum()), 1e-30) for it in (np.abs(slopes), curvatures))
    return slope / _FULL_SCALE, curvature / _FULL_SCALE


@kernel
def _halves(packed: int, units: tuple[float, float]) -> tuple[float, float]:
    return (packed >> _HALF) * units[0], (packed & ((1 << _HALF) - 1)) * units[1]


@kernel
def _joint_cells(
    rows: Binned, columns: NDArray[np.uint16], count: int
) -> tuple[NDArray[np.int64], NDArray[np.uint16]]:
    """With the histograms of these columns' bundles end to end: where each starts, and all end.

    And the cells of the first `count` rows, side by side, which halves the time of counting.
    """
    is_used = np.zeros(len(rows.codes), np.bool_)
    for column in columns:
        is_used[rows.bundle_of[column]] = True
    starts = np.zeros(len(is_used) + 1, np.int64)
    cells, slot = np.empty((count, is_used.sum()), np.uint16), np.uint64(0)
    for bundle in range(len(is_used)):
        start = starts[bundle]
        starts[bundle + 1] = start + is_used[bundle] * rows.bundle_widths[bundle]
        if is_used[bundle]:
            codes = rows.codes[bundle]
            for row in range(count):
                cells[row, slot] = start + codes[row]
            slot += np.uint64(1)
    return starts, cells


@kernel
def _count(
    rows: Binned,
    columns: NDArray[np.uint16],
    starts: NDArray[np.int64],
    cells: NDArray[np.uint16],
    packed: Sums,
    nodes: NDArray[np.uint8],
    counted: NDArray[np.uint8],
    first: int,
    histograms: Sums,
) -> None:
    """Fill in the `counted` nodes of the level that begins at node `first`."""
    chosen, count = np.empty(len(packed) + 1, np.uint32), np.uint64(0)
    for row in range(len(packed)):
        chosen[count] = row
        count += counted[nodes[row]]
    joint = np.zeros(((first + 1) // 2, starts[-1]), np.int64)
    for position in range(count):
        member = chosen[position]
        home, both = np.uint64((nodes[member] - first) >> 1), packed[member]
        for slot in range(cells.shape[1]):
            joint[home, cells[member, slot]] += both

    for node in range(first, 2 * first):
        if counted[node]:
            home, start = np.uint64((node - first) >> 1), np.uint64(0)
            for column in columns:
                bundle = rows.bundle_of[column]
                source = np.uint64(starts[bundle])
                for code in range(rows.bundle_widths[bundle]):
                    cell = start + rows.bin_of[column, code]
                    histograms[node, cell] += joint[home, source + np.uint64(code)]
                start += np.uint64(rows.widths[column])
