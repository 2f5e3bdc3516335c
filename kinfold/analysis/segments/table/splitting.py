"""Growing a regression tree from histograms, the best split first.

scikit-learn sorts every column again at every node, and knows no categories.
"""

from heapq import heappop, heappush

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.features import Values
from kinfold.analysis.forecast.learner.binning import fit_edges, to_bins
from kinfold.analysis.segments.table.space import MISSING_CODE, category_codes
from kinfold.analysis.segments.table.tree import LEAF, Tree
from kinfold.cluster.kernel import kernel
from kinfold.cluster.landmarks import Floats, Indices

Codes = NDArray[np.uint8]
# A column's place, a code, and whether a number's missing values go with the higher ones.
Split = tuple[int, int, bool]

_MOST_LEVELS = 12
_NO_GAIN = 1e-12  # of the targets' sum of squares: rounding


def grow_tree(
    values: Values,
    columns: list[int],
    is_category: NDArray[np.bool_],
    targets: Floats,
    weights: Floats,
    most_leaves: int,
) -> Tree:
    """For `targets` of shape (rows, outputs). `is_category` has an entry for each of `columns`.

    A split asks whether a number is above a bound, or a category is one of its common levels.
    """
    values = values[:, columns]
    edges, numbers = fit_edges(values[:, ~is_category]), np.cumsum(~is_category) - 1
    codes = np.empty(values.shape, np.uint8)
    codes[:, ~is_category] = to_bins(values[:, ~is_category], edges)
    codes[:, is_category] = category_codes(values[:, is_category])
    is_common = np.zeros((len(columns), MISSING_CODE + 1), np.bool_)
    for place in np.flatnonzero(is_category).tolist():
        sizes = np.bincount(codes[:, place], weights)
        is_common[place, np.argsort(-sizes, kind="stable")[:_MOST_LEVELS]] = True
    centred = targets - np.average(targets, 0, weights)
    amounts = np.column_stack([np.ones(len(weights)), weights, weights[:, None] * centred])
    fewest = max(len(values) // 1000, 3 if len(values) > 200 else 1)
    asked = codes, codes.max(axis=0), is_category, is_common, np.ascontiguousarray(amounts), fewest
    least_gain = _NO_GAIN * float(weights @ np.square(centred).sum(axis=1))

    size = 2 * most_leaves - 1
    split_on, children = np.full(size, LEAF, np.int32), np.full((size, 2), LEAF, np.int32)
    thresholds = np.full(size, np.nan, np.float32)
    second = np.zeros((size, MISSING_CODE + 1), np.bool_)
    members: list[Indices] = []
    waiting: list[tuple[float, int, Split]] = []

    def add_node(rows: Indices) -> int:
        gain, split = _best_split(*asked, rows)
        if gain > least_gain:
            heappush(waiting, (-gain, len(members), split))
        members.append(rows)
        return len(members) - 1

    add_node(np.arange(len(values)))
    while waiting and len(members) < size:
        _, node, (place, code, are_blanks_high) = heappop(waiting)
        split_on[node], rows = columns[place], members[node]
        own = codes[rows, place]
        if is_category[place]:
            second[node, code], goes = True, own == code
        else:
            second[node, -1] = are_blanks_high
            thresholds[node] = _bound(edges[numbers[place]], code, own)
            goes = np.where(own == 0, are_blanks_high, own > code)
        children[node] = add_node(rows[~goes]), add_node(rows[goes])
    nodes = slice(len(members))
    leaves = np.flatnonzero(split_on[nodes] == LEAF)
    children[leaves, 0] = np.arange(len(leaves))
    return Tree(split_on[nodes], children[nodes], thresholds[nodes], second[nodes])


def _bound(edges: Values, code: int, own: Codes) -> np.float32:
    """Within any gap in the node's values. Infinite if only missing ones are set apart."""
    if not len(higher := own[own > code]):
        return np.float32(np.inf)
    bound: np.float32 = np.nextafter(edges[(code + int(higher.min()) - 1) // 2], -np.inf)
    return bound


@kernel
def _best_split(
    codes: Codes,
    tops: Codes,
    is_category: NDArray[np.bool_],
    is_common: NDArray[np.bool_],
    amounts: Floats,
    fewest: int,
    rows: Indices,
) -> tuple[float, Split]:
    """And its gain. A row's `amounts` are 1, its weight, and its weighted targets."""
    width = amounts.shape[1]
    whole, best, split = np.zeros(width), 0.0, (0, 0, False)
    for row in rows:
        for at in range(width):
            whole[at] += amounts[row, at]
    for place in range(codes.shape[1]):
        sums = np.zeros((tops[place] + 1, width))
        for row in rows.view(np.uint64):
            code = codes[row, place]
            for at in range(width):
                sums[code, at] += amounts[row, at]
        if is_category[place]:
            for code in range(len(sums)):
                gain = _gain(sums[code], whole, fewest) * is_common[place, code]
                if gain > best:
                    best, split = gain, (place, code, False)
            continue
        for blanks_low in range(1 + (sums[0, 0] > 0)):
            low = sums[0] * blanks_low
            for code in range(1, len(sums)):
                low += sums[code]
                gain = _gain(low, whole, fewest) * (sums[code, 0] > 0)
                if gain > best:
                    # Where none is missing, a later one goes with the majority.
                    are_blanks_high = blanks_low == 0 if sums[0, 0] else 2 * low[0] < whole[0]
                    best, split = gain, (place, code, are_blanks_high)
    return best, split


@kernel
def _gain(part: Floats, whole: Floats, fewest: int) -> float:
    """The fall in the weighted sum of squares, if the part is set apart from the rest."""
    if min(part[0], whole[0] - part[0]) < fewest:
        return 0.0
    share, squares = part[1] / whole[1], 0.0
    for at in range(2, len(part)):
        squares += (part[at] - share * whole[at]) ** 2
    gain: float = squares / (part[1] * (1 - share))
    return gain
