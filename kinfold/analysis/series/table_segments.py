"""Carry last month's segments over: add the groups that appeared, drop those that are gone."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from kinfold.analysis.features import Feature, Values, column_identity
from kinfold.analysis.segments.table.segmenter import ABSTAIN, LOST, TableLandmarks, TableSegmenter
from kinfold.analysis.segments.table.space import FeatureSpace, fit_space
from kinfold.cluster.landmarks import Floats, Labels
from kinfold.cluster.scs.centres import centres_of, nearest_centres
from kinfold.cluster.scs.sdistance import NeighborSearch, s_distance
from kinfold.tables.roles import names

_KEPT_WITHOUT_A_COLUMN = 0.9
_BLANK = np.float32("nan")
_NEIGHBORS = 10
_HUBS = 600
_STRANGE = 0.05  # the S-distance of a step of a seventh of one column's range
_SMALLEST_NEW = 0.015
_FEWEST_NEW = 10
_MOST_NEW = 0.5
_TAIL = np.array([0.25, 1, 3, 10])  # in spans of the column
_TIME_PASSED = re.compile(rf"^frequency$|\b(recency|since)\b|{names.TENURE_WORDS.pattern}")


def carry_over(
    previous: TableSegmenter,
    features: tuple[Feature, ...],
    values: Values,
    fresh: TableLandmarks,
    n_segments: int | None,
    params: dict[str, Any],
) -> tuple[TableSegmenter, Labels] | None:
    """The continued segmenter and its labels, or None if the old segments no longer fit.

    A number of segments that was asked for before gives way to groups that come and go.
    """
    places = {
        column_identity(feature.name, feature.kind): index for index, feature in enumerate(features)
    }
    columns = np.array(
        [places.get(column_identity(*feature), LOST) for feature in previous.features]
    )
    segmenter = replace(previous, columns=columns)
    old = previous.landmarks
    if previous.params != params or not len(old.rows):
        return None
    old = replace(old, values=np.where(columns == LOST, _BLANK, old.values))
    unmoved = previous.groups(old.values) == previous.groups(previous.landmarks.values)
    if np.average(unmoved, weights=old.weights) < _KEPT_WITHOUT_A_COLUMN:
        return None

    known = tuple(Feature("", "number") if at == LOST else features[at] for at in columns)
    now = replace(fresh, values=segmenter.known_columns(fresh.values))
    groups = previous.groups(now.values)
    n_regular = _regular_groups(previous)
    votes = np.where(groups < n_regular, ABSTAIN, groups).astype(np.int32)

    # A column that comes back was blank last month, and must not make everybody look new.
    comparable = replace(now, values=np.where(previous.columns == LOST, _BLANK, now.values))
    space = _open_space(known, old, comparable)
    newcomers = _new_groups(space, old, comparable)
    if np.average(newcomers != ABSTAIN, weights=now.weights) > _MOST_NEW:
        return None
    if (count := newcomers.max() + 1) > 0:
        votes[newcomers != ABSTAIN] = newcomers[newcomers != ABSTAIN] + len(
            previous.segment_of_group
        )
        added = np.arange(count, dtype=np.int32) + len(previous.first_shares)
        segmenter = replace(
            segmenter,
            voting_space=space,
            segment_of_group=np.concatenate([previous.segment_of_group, added]),
            first_shares=np.concatenate([previous.first_shares, np.zeros(count)]),
        )
    segmenter = replace(segmenter, landmarks=replace(now, votes=votes))
    continued = _drop_vanished(segmenter, segmenter.assign(values), space, old, previous)
    as_before = n_segments in (None, previous.n_segments, len(previous.first_shares))
    if continued and (as_before or n_segments == len(continued[0].first_shares)):
        return continued
    return None


def _regular_groups(segmenter: TableSegmenter) -> int:
    if segmenter.rules:
        return int(segmenter.rules.segments.max()) + 1
    return len(segmenter.centres.points) if segmenter.centres else 0


def _open_space(
    features: tuple[Feature, ...], old: TableLandmarks, now: TableLandmarks
) -> FeatureSpace:
    """Every lasting column at full weight, and values beyond last month's range far from it.

    A new group may differ in just the columns that have not mattered so far.
    """
    both = np.vstack([old.values, now.values]), np.concatenate([old.weights, now.weights])
    lasting = np.array([not _grows_with_time(it) for it in features], np.float64)
    pooled = fit_space(features, *both, "quantile", lasting)
    before = {
        axis.column: axis
        for axis in fit_space(features, old.values, old.weights, "quantile").numbers
    }
    numbers = []
    for axis in (before.get(axis.column, axis) for axis in pooled.numbers):
        low, high = axis.knots[[0, -1]]
        # The inner knots, since one outlier must not stretch the span.
        inner = np.ptp(axis.knots[1:-1]) if len(axis.knots) > 3 else high - low
        steps, rises = _TAIL * inner, (1 + _TAIL) ** 2
        knots = np.concatenate([low - steps[::-1], axis.knots, high + steps])
        heights = [axis.heights[0] / rises[::-1], axis.heights, axis.heights[-1] * rises]
        numbers.append(replace(axis, knots=knots, heights=np.concatenate(heights)))
    return FeatureSpace(tuple(numbers), pooled.levels)


def _grows_with_time(feature: Feature) -> bool:
    """Such a column takes new values every month, though the customers are the same."""
    return feature.kind == "date" or names.mentions(feature.name, _TIME_PASSED)


def _new_groups(space: FeatureSpace, old: TableLandmarks, now: TableLandmarks) -> Labels:
    """Number the crowds of this month's landmarks that stand where last month had none."""
    points = space.points(now.values)
    shares = now.weights / now.weights.sum()
    to_old = NeighborSearch(space.points(old.values)).nearest(points, 1)[1][:, 0]
    numbers = np.full(len(points), ABSTAIN, np.int32)
    far = np.flatnonzero(to_old > _STRANGE)
    places, distances = NeighborSearch(points).nearest(points[far], _NEIGHBORS)
    # In a mere resample, each nearer neighbour would be one of last month's as often as not.
    nearer = distances < to_old[far, None]
    strange = far[nearer.all(axis=1) | ((shares[places] * nearer).sum(axis=1) >= _SMALLEST_NEW)]
    if not len(strange):
        return numbers

    # Two belong together when they are nearer to each other than to anyone of last month.
    hubs = strange[:_HUBS]
    reach = np.minimum(to_old[strange, None], to_old[hubs])
    links = np.nonzero(s_distance(points[strange], points[hubs]) < reach)
    graph = coo_array((np.ones(len(links[0])), links), shape=(len(strange),) * 2)
    crowds = connected_components(graph, directed=False)[1]
    enough = max(_SMALLEST_NEW * now.weights.sum(), _FEWEST_NEW)
    large = np.bincount(crowds, now.weights[strange]) >= enough
    numbers[strange] = np.where(large, np.cumsum(large) - 1, ABSTAIN)[crowds]
    # The rim of a new group: those whose nearest neighbours are mostly in it.
    around = np.sort(numbers[places], axis=1)[:, places.shape[1] // 2]
    numbers[far] = np.where(numbers[far] == ABSTAIN, around, numbers[far])
    return numbers


def _drop_vanished(
    segmenter: TableSegmenter,
    labels: Labels,
    space: FeatureSpace,
    old: TableLandmarks,
    previous: TableSegmenter,
) -> tuple[TableSegmenter, Labels] | None:
    """A segment is gone when it is under 2% and a third of what it first was."""
    first = segmenter.first_shares
    shares: Floats = np.bincount(labels, minlength=len(first)) / len(labels)
    alive = shares > np.minimum(0.02, first / 3)
    if alive.sum() < 2:
        return None
    heirs = (np.cumsum(alive) - 1).astype(np.int32)
    if not alive.all():
        now = segmenter.landmarks
        logs = np.log(space.points(np.vstack([old.values, now.values])))
        segments = np.concatenate(
            [
                previous.segment_of_group[previous.groups(old.values)],
                segmenter.segment_of_group[segmenter.groups(now.values)],
            ]
        )
        centres = np.zeros((len(first), logs.shape[1]))
        centres[: segments.max() + 1] = centres_of(logs, np.ones(len(logs)), segments)
        heirs[~alive] = nearest_centres(centres[~alive], centres[alive])
    return replace(
        segmenter,
        segment_of_group=heirs[segmenter.segment_of_group],
        first_shares=np.where(first > 0, first, shares)[alive],
    ), heirs[labels]
