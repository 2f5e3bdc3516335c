"""Customers as strictly positive points, between which the S-distance is meaningful.

Each feature has a position between 0 and 1, and its coordinate is exp(weight × position). The
S-distance sees only ratios, so it then depends on differences of position alone.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.features import MAX_LEVELS_IN_A_SERIES, Feature, Values
from kinfold.analysis.segments.params import TableScaling
from kinfold.cluster.landmarks import Floats, Indices
from kinfold.cluster.scs.scaling import fit_scaling

MISSING_CODE = MAX_LEVELS_IN_A_SERIES + 1

_KNOTS = 33
_RANK_SHARE = 0.7  # the rest is linear, which keeps the gaps that ranks close
_LEVEL = 0.35  # two one-hot axes differ, so a mismatch is worth half a column's range
_FLAG = 0.5
_MOST_LEVEL_AXES = 24
_LEVEL_AXES_IN_ALL = 300
_NOTABLE_BLANKS = 0.01


@dataclass(frozen=True)
class NumberAxis:
    """A piecewise linear map from a column to one coordinate, flat beyond its knots."""

    column: int
    knots: Floats
    heights: Floats
    blank: float  # the coordinate of a missing value


@dataclass(frozen=True)
class LevelAxes:
    """One coordinate for each of a column's `codes`: `height` where a row has it, else 1."""

    column: int
    codes: Values  # NaN stands for a missing value, of any kind of column
    height: float


@dataclass(frozen=True)
class FeatureSpace:
    """The map from rows of the feature matrix to points."""

    numbers: tuple[NumberAxis, ...]
    levels: tuple[LevelAxes, ...]

    @cached_property
    def dimensions(self) -> int:
        return max(len(self.numbers) + sum(len(axes.codes) for axes in self.levels), 1)

    @property
    def columns(self) -> list[int]:
        """The columns that have a coordinate."""
        return sorted(
            {axis.column for axis in self.numbers} | {axes.column for axes in self.levels}
        )

    def points(self, values: NDArray[np.floating]) -> Floats:
        """Shape (rows, dimensions)."""
        columns = np.ascontiguousarray(values.T)
        points = np.ones((self.dimensions, len(values)))
        for place, axis in enumerate(self.numbers):
            points[place] = np.interp(columns[axis.column], axis.knots, axis.heights)
            points[place, np.isnan(points[place])] = axis.blank
        if self.levels:
            sources, codes, rises = self._level_axes
            given = columns[sources]
            matches = (given == codes) | (np.isnan(given) & np.isnan(codes))
            points[len(self.numbers) :] += rises * matches
        return points.T

    @cached_property
    def _level_axes(self) -> tuple[Indices, Values, Floats]:
        """For each coordinate of `levels`: its column, its code, and its height above 1."""
        counts = [len(axes.codes) for axes in self.levels]
        return (
            np.repeat([axes.column for axes in self.levels], counts),
            np.concatenate([axes.codes for axes in self.levels])[:, None],
            np.repeat([axes.height - 1 for axes in self.levels], counts)[:, None],
        )


def fit_space(
    features: tuple[Feature, ...],
    values: Values,
    weights: Floats,
    scaling: TableScaling,
    emphasis: Floats | None = None,
) -> FeatureSpace:
    """Fit to weighted rows. `emphasis` weighs the columns, and 0 leaves one out."""
    categories = sum(feature.kind == "category" for feature in features)
    most_levels = int(np.clip(_LEVEL_AXES_IN_ALL // max(categories, 1), 3, _MOST_LEVEL_AXES))
    numbers, levels = [], []
    for index, feature in enumerate(features):
        weight = 1.0 if emphasis is None else float(emphasis[index])
        column = values[:, index]
        known = ~np.isnan(column)
        if not weight or not known.any():
            continue
        distinct, places = np.unique(column, return_inverse=True)  # NaN comes last
        shares = np.bincount(places, weights) / weights.sum()
        if feature.kind == "category":
            codes = distinct[np.sort(np.argsort(-shares, kind="stable")[:most_levels])]
            height = _LEVEL
            if len(distinct) <= 2:  # one axis says it all
                codes, height = distinct[1:], _FLAG
        else:
            count = len(distinct) - (not known.all())
            codes = distinct[count:][shares[count:] >= _NOTABLE_BLANKS]
            height = _FLAG
            if count > 1:
                knots = distinct[:count].astype(np.float64)
                numbers.append(_number_axis(index, knots, shares[:count], scaling, weight))
        if len(codes):
            levels.append(LevelAxes(index, codes, float(np.exp(weight * height))))
    return FeatureSpace(tuple(numbers), tuple(levels))


def _number_axis(
    column: int, distinct: Floats, shares: Floats, scaling: TableScaling, weight: float
) -> NumberAxis:
    below = np.cumsum(shares / shares.sum())
    low, median, high = distinct[np.searchsorted(below, [0.01, 0.5, 0.99])]
    if scaling != "quantile":
        knots, heights = _linear(distinct, scaling)
        heights **= weight
    elif len(distinct) == 2:
        knots, heights = distinct, np.exp([0, weight * _FLAG])
    else:
        if low == high:
            low, high = distinct[0], distinct[-1]
        chosen = np.searchsorted(below, np.linspace(0, 1, _KNOTS)[:-1])
        chosen = np.unique([*chosen, *np.searchsorted(distinct, [low, high]), len(distinct) - 1])
        knots = distinct[chosen]
        ranks = (below - shares / shares.sum() / 2)[chosen]
        linear = np.clip((knots - low) / (high - low), 0, 1)
        heights = np.exp(weight * (_RANK_SHARE * ranks + (1 - _RANK_SHARE) * linear))
    return NumberAxis(column, knots, heights, float(np.interp(median, knots, heights)))


def _linear(distinct: Floats, scaling: Literal["range", "paper"]) -> tuple[Floats, Floats]:
    ends = distinct[[0, -1], None]
    return ends[:, 0], fit_scaling(ends, scaling).apply(ends)[:, 0]


def category_codes(column: NDArray[np.floating]) -> Indices:
    """A category column as integers, with `MISSING_CODE` for a missing value."""
    return np.where(np.isnan(column), MISSING_CODE, column).astype(np.intp)
