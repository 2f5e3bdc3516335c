"""A frozen imitation of the churn risk, read off the features and cut into bands.

A linear part follows many weak effects, which no tree can; a tree on what is left follows
thresholds and interactions.
"""

from dataclasses import dataclass

import numpy as np

from kinfold.analysis.features import OTHER, Feature, Values
from kinfold.analysis.segments.table.space import MISSING_CODE, FeatureSpace, category_codes
from kinfold.analysis.segments.table.tree import Source, Tree, grow_tree
from kinfold.cluster.kernel import in_slices
from kinfold.cluster.landmarks import Floats, Indices
from kinfold.cluster.scs.centres import centres_of

N_BANDS = 24

_LEAVES = 128
_RIDGE = 1e-3
_LINEAR = 0.8  # the share of the risk's variance from which slopes count in full
_BLOCK = 8192


@dataclass(frozen=True)
class RiskBands:
    """The imitated risk is `slopes` · point + `steps`[leaf]."""

    space: FeatureSpace
    slopes: Floats
    tree: Tree
    steps: Floats
    edges: Floats

    def band(self, values: Values) -> Indices:
        """Each row's band, from 0 for the lowest risk."""
        bands = np.empty(len(values), np.intp)

        def fill(start: int, stop: int) -> None:
            for first in range(start, stop, _BLOCK):
                rows = slice(first, min(first + _BLOCK, stop))
                # einsum, because BLAS would start threads of its own inside these.
                risks = np.einsum("ij,j", self.space.points(values[rows]), self.slopes)
                risks += self.steps[self.tree.leaves(values[rows])]
                bands[rows] = np.searchsorted(self.edges, risks)

        in_slices(fill, len(values), 2 * _BLOCK)
        return bands


def fit_bands(
    features: tuple[Feature, ...],
    space: FeatureSpace,
    values: Values,
    weights: Floats,
    risk: Floats,
) -> RiskBands:
    """Imitate `risk` from the columns that `space` reads."""
    points, shares = space.points(values), weights / weights.sum()
    centred = points - shares @ points
    weighted = centred.T * shares
    covariance = weighted @ centred
    ridge = np.diag(_RIDGE * covariance.diagonal() + 1e-12)
    slopes = np.linalg.solve(covariance + ridge, weighted @ risk)
    # Where the risk is far from linear, a slope would only blur the tree's thresholds.
    fit = slopes @ covariance @ slopes / (shares @ np.square(risk - shares @ risk))
    slopes *= min(fit / _LINEAR, 1) ** 2
    linear = points @ slopes
    rest = risk - linear
    surplus = rest - shares @ rest

    sources: list[Source] = []
    for index in space.columns:
        is_category = features[index].kind == "category"
        sources.append(
            (index, _level_means(values[:, index], weights, surplus) if is_category else None)
        )
    tree = grow_tree(sources, values, surplus, weights, max_leaf_nodes=_LEAVES)
    leaves = tree.leaves(values)
    steps = centres_of(rest[:, None], weights, leaves)[:, 0]
    low, high = np.quantile(linear + steps[leaves], [0.005, 0.995])
    return RiskBands(space, slopes, tree, steps, np.linspace(low, high, N_BANDS + 1)[1:-1])


def _level_means(column: Values, weights: Floats, target: Floats) -> Values:
    """Puts a category's levels in order. A level that a later month adds counts as a rare one."""
    codes = category_codes(column)
    sizes = np.bincount(codes, weights, MISSING_CODE + 1)
    means = np.bincount(codes, weights * target, MISSING_CODE + 1) / (sizes + weights.mean())
    return np.asarray(np.where(sizes > 0, means, means[OTHER]), np.float32)
