"""Turn groups that were found with the risk's help into rules on the features alone.

The risk model is refitted every month, and a boundary drawn through its output would move with it.
Rules stay put, and a person can repeat them. A shallow tree, the outline, gives each customer a
segment. A limited share whose risk is far out of line with their leaf's are made exceptions.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from math import ceil, log2

import numpy as np

from kinfold.analysis.features import Feature, Values
from kinfold.analysis.segments.choice import share_bounds
from kinfold.analysis.segments.table.bands import N_BANDS, RiskBands, fit_bands
from kinfold.analysis.segments.table.space import MISSING_CODE, FeatureSpace, category_codes
from kinfold.analysis.segments.table.tree import Tree, grow_tree
from kinfold.cluster.landmarks import Floats, Indices, Labels
from kinfold.cluster.scs.centres import centre_costs, centres_of, out_of_bounds

_OUTLINE_DEPTH = 4
_OUTLINE_LEVELS = 12
_EXCEPTIONS = (0.12, 0.11, 0.08, 0.05)  # shares of the customers, fewer with each new outline
_FOR_SIZE = (0.15, 0.25, 1.0)  # more, only where the sizes cannot be kept in bounds without
_DESCRIBED = 0.86  # the share of the segments that a new outline must be able to repeat
_SLACK = 0.003
_PRICINGS = 10
_PRICE_STEP = 0.01  # of the centres' variance
_ROUNDS = 3
_SHRINK = 3  # rows' worth of doubt about an exception's gain


@dataclass(frozen=True)
class Rules:
    """A segment for each cell: the customers who share a leaf of the outline and a band of risk."""

    outline: Tree
    bands: RiskBands
    segments: Labels  # (leaf, band)

    def label(self, values: Values) -> Labels:
        """Each row's segment."""
        return self.segments[self.outline.leaves(values), self.bands.band(values)]


def fit_rules(
    features: tuple[Feature, ...],
    space: FeatureSpace,
    values: Values,
    weights: Floats,
    logs: Floats,
    labels: Labels,
) -> Rules | None:
    """Rules that keep the groups tight in `logs`, whose last coordinate is the risk.

    None if no rules leave every group some customers.
    """
    count = int(labels.max()) + 1
    if len(values) <= 2 * count or not space.columns:
        return None
    questions = [
        (index, table)
        for index in space.columns
        for table in _questions(features[index], values[:, index], weights)
    ]
    depth = max(_OUTLINE_DEPTH, ceil(log2(count)) + 1)
    outline_of = partial(grow_tree, questions, values, weights=weights, max_depth=depth)
    with ThreadPoolExecutor(1) as pool:
        growing = pool.submit(outline_of, labels)
        bands = fit_bands(features, space, values, weights, logs[:, -1])
        outline = growing.result()

    rules, band = None, bands.band(values)
    for exceptions in _EXCEPTIONS:
        leaf, centres = outline.leaves(values), centres_of(logs, weights, labels)
        segments = _fill_cells(leaf, band, weights, logs, centres, exceptions)
        if segments is None:
            break
        rules, labels = Rules(outline, bands, segments), segments[leaf, band]
        # Exceptions can hide the outline from someone who has only the segments to go by.
        outline = outline_of(labels)
        table = np.zeros((outline.n_leaves, count))
        np.add.at(table, (outline.leaves(values), labels), weights)
        if table.max(axis=1).sum() >= _DESCRIBED * weights.sum():
            break
    return rules


def _fill_cells(
    leaf: Labels, band: Indices, weights: Floats, logs: Floats, centres: Floats, exceptions: float
) -> Labels | None:
    used, members = np.unique(leaf * N_BANDS + band, return_inverse=True)
    sizes = np.bincount(members, weights) / weights.mean()
    means = centres_of(logs, weights, members)
    leaves, bands = np.divmod(used, N_BANDS)
    best, least = None, np.inf
    for chosen, fault in _attempts(means, sizes, leaves, centres, exceptions):
        if fault < least - _SLACK:
            best, least = chosen, fault
        if least <= _SLACK:
            break
    if best is None:
        return None
    # A cell without customers follows the nearest band of its leaf that has some.
    segments = np.empty((leaves[-1] + 1, N_BANDS), np.int32)
    for number, row in enumerate(segments):
        own = leaves == number
        row[:] = best[own][np.abs(np.arange(N_BANDS)[:, None] - bands[own]).argmin(axis=1)]
    return segments


def _attempts(
    means: Floats, sizes: Floats, outline: Indices, centres: Floats, exceptions: float
) -> Iterator[tuple[Labels, float]]:
    """A segment for each cell, and how far the segments' sizes then are out of bounds.

    A segment that is too large gets dearer to join, and one that is too small cheaper. Only when
    that fails are more exceptions allowed.
    """
    smallest, largest = bounds = share_bounds(len(centres))
    step = _PRICE_STEP * centres.var(axis=0).sum()
    for allowed in (exceptions, *_FOR_SIZE):
        prices = np.zeros(len(centres))
        for attempt in range(_PRICINGS):
            chosen = _assign_cells(means, sizes, outline, centres, prices, allowed)
            shares = np.bincount(chosen, sizes, len(centres)) / sizes.sum()
            yield chosen, out_of_bounds(shares, bounds) if shares.all() else np.inf
            prices += step * 1.5**attempt * (1.0 * (shares > largest) - (shares < smallest))


def _assign_cells(
    means: Floats,
    sizes: Floats,
    outline: Indices,
    centres: Floats,
    prices: Floats,
    exceptions: float,
) -> Labels:
    """Each cell takes its leaf's nearest centre, or its own where that gains the most."""
    cells = np.arange(len(means))
    for _ in range(_ROUNDS):
        costs = centre_costs(means, centres) + prices
        usual = centres_of(costs, sizes, outline).argmin(axis=1)
        chosen, nearest = usual[outline], costs.argmin(axis=1)
        gains = (costs[cells, chosen] - costs[cells, nearest]) * sizes / (sizes + _SHRINK)
        order = np.argsort(-gains, kind="stable")
        granted = order[np.cumsum(sizes[order]) <= exceptions * sizes.sum()]
        chosen[granted] = nearest[granted]
        present = np.unique(chosen)
        centres = centres.copy()
        centres[present] = centres_of(means, sizes, chosen)[present]
    return np.asarray(chosen, np.int32)


def _questions(feature: Feature, column: Values, weights: Floats) -> list[Values | None]:
    """For a category, a yes-or-no table for each common level: the outline asks one at a time."""
    if feature.kind != "category":
        return [None]
    sizes = np.bincount(category_codes(column), weights)
    common = np.argsort(-sizes, kind="stable")[: min(_OUTLINE_LEVELS, np.count_nonzero(sizes))]
    asked = common[:1] if len(common) == 2 else common
    return [(np.arange(MISSING_CODE + 1) == code).astype(np.float32) for code in asked]
