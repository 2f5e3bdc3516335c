"""A decision tree as plain arrays, which reads rows of the feature matrix as they are."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.features import Values
from kinfold.cluster.kernel import in_slices, kernel
from kinfold.cluster.landmarks import Labels

LEAF = -1


@dataclass(frozen=True)
class Tree:
    """One entry for each node; the root is node 0."""

    columns: Labels  # LEAF for a leaf
    children: Labels  # (node, 2); a leaf holds its own number among the leaves
    thresholds: Values  # a number above it goes to the second child; NaN for a category
    second: NDArray[np.bool_]  # (node, code): which codes go there, the missing value included

    def leaves(self, values: Values) -> Labels:
        """The leaf that each row ends in."""
        rows = np.require(values, np.float32, ["C", "W"])
        leaves = np.empty(len(rows), np.int32)
        nodes = self.columns, self.children, self.thresholds, self.second
        in_slices(lambda a, b: _descend(rows[a:b], *nodes, leaves[a:b]), len(rows), 50_000)
        return leaves


@kernel
def _descend(
    rows: Values,
    columns: Labels,
    children: Labels,
    thresholds: Values,
    second: NDArray[np.bool_],
    leaves: Labels,
) -> None:
    for row in range(len(rows)):
        node = 0
        while columns[node] != LEAF:
            value = rows[row, columns[node]]
            if np.isnan(value):
                side = second[node, -1]
            elif np.isnan(thresholds[node]):
                side = second[node, min(max(int(value), 0), second.shape[1] - 2)]
            else:
                side = value > thresholds[node]
            node = children[node, int(side)]
        leaves[row] = children[node, 0]
