"""Carry over last month's segments of trees that weigh what was bought.

The directions and centres stay as they are, so a customer moves only when their own buying does.
They are renewed when segments come or go, or when the catalogue has left the directions behind.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from kinfold.analysis.segments.contract import Subjects
from kinfold.analysis.segments.log.weighed import WeighedSegmenter, distinct_landmarks
from kinfold.analysis.segments.params import LogParams
from kinfold.analysis.series.regrouping import Surroundings, regroup
from kinfold.cluster.landmarks import Labels
from kinfold.cluster.purtree.trees import PurchaseTrees
from kinfold.cluster.scs.centres import centres_of

# Of the variance of today's tastes, the share that the earlier directions still see.
_WORN = 0.7
_WORN_OUT = 0.2


def carry_over(
    previous: WeighedSegmenter,
    blank: WeighedSegmenter,
    trees: PurchaseTrees,
    subjects: Subjects,
    settings: LogParams,
) -> tuple[WeighedSegmenter, Labels] | None:
    """The continued segmenter and its labels, or None if too little is left to continue."""
    if previous.params != blank.params or not len(previous.landmarks):
        return None
    kept = replace(
        previous,
        landmarks=blank.landmarks,
        landmark_rows=blank.landmark_rows,
        products=blank.products,
        n_segments=blank.n_segments,
    )
    rows, as_before = blank.landmark_rows, kept.points(trees, subjects)
    now, then = blank.tastes.points(blank.landmarks), blank.tastes.points(previous.landmarks)
    width = len(previous.tastes.origin)
    seen = as_before[rows, :width].var(axis=0).sum() / max(now[:, :width].var(axis=0).sum(), 1e-300)
    if seen < _WORN_OUT:
        return None

    points = np.hstack([now, as_before[rows, width:]])
    places, weights, matrix = distinct_landmarks(points)
    costs, now = previous.costs(as_before[rows[places]]), now[places]
    # Only tastes make a group new: customers age and lapse all the time.
    around = Surroundings(cdist(now, now), cdist(now, then), np.ones(len(then)))
    asked = None if blank.n_segments == previous.n_segments else blank.n_segments
    partition = regroup(matrix, weights, costs, around, asked, settings.n_neighbors)
    if partition is None:
        return None
    if seen >= _WORN and np.array_equal(partition.labels, costs.argmin(axis=1)):
        labels = kept.label(as_before)
        if np.bincount(labels, minlength=len(kept.centres)).all():
            return kept, labels
    renewed = replace(blank, habits=previous.habits)
    centres = centres_of(points[places], weights, partition.labels)
    return renewed.around(centres, renewed.points(trees, subjects), slack=2)
