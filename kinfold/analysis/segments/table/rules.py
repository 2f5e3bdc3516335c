"""Turn groups that were found with the risk's help into a decision tree on the features alone.

The risk model is refitted every month, and a boundary drawn through its output would move with it.
A tree stays put, and a person can repeat it.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np

from kinfold.analysis.features import Feature, Values
from kinfold.analysis.segments.choice import share_bounds
from kinfold.analysis.segments.table.space import FeatureSpace
from kinfold.analysis.segments.table.splitting import grow_tree
from kinfold.analysis.segments.table.tree import Tree
from kinfold.cluster.landmarks import Floats, Labels
from kinfold.cluster.scs.centres import centre_costs, centres_of, settle_centres
from kinfold.cluster.size_limits import size_penalties

_LEAVES = 24  # more rank churn a little better, but take longer to describe
_LEAVES_PER_SEGMENT = 4


@dataclass(frozen=True)
class Rules:
    """A decision tree, and the segment of each of its leaves."""

    tree: Tree
    segments: Labels

    def label(self, values: Values) -> Labels:
        """Each row's segment."""
        return self.segments[self.tree.leaves(values)]


def fit_rules(
    features: tuple[Feature, ...],
    space: FeatureSpace,
    values: Values,
    weights: Floats,
    logs: Floats,
    centres: Floats,
) -> Rules | None:
    """A regression tree on the points `logs`, whose leaves are clustered starting from `centres`.

    None if the leaves are too few to give every centre some customers.
    """
    count = len(centres)
    if len(values) <= 2 * count or not space.columns:
        return None
    is_category = np.array([features[index].kind == "category" for index in space.columns])
    # Only the directions in which the centres differ decide which one is nearest.
    directions = np.linalg.qr((centres[1:] - centres[0]).T).Q
    most_leaves = max(_LEAVES, _LEAVES_PER_SEGMENT * count)
    tree = grow_tree(values, space.columns, is_category, logs @ directions, weights, most_leaves)
    leaves = tree.leaves(values)
    means, sizes = (
        centres_of(logs, weights, leaves),
        np.bincount(leaves, weights).astype(np.float64),
    )
    smallest, largest = bounds = share_bounds(count)
    costs = centre_costs(means, settle_centres(means, sizes, centres, bounds).centres)
    # Settling keeps sizes from getting worse, but does not bring them within bounds.
    customers = costs.repeat(np.ceil(sizes / weights.mean()).astype(np.intp), axis=0)
    costs += size_penalties(
        customers, ceil(smallest * len(customers)), int(largest * len(customers))
    )
    segments = costs.argmin(axis=1).astype(np.int32)
    return Rules(tree, segments) if len(np.unique(segments)) == count else None
