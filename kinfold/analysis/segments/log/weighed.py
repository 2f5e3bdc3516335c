"""Segments of a transaction log by trees that weigh what was bought, steered by risk and value."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from kinfold.analysis.segments.choice import USUAL_SEGMENTS, candidate_counts, share_bounds
from kinfold.analysis.segments.contract import Segmentation, Steering, Subjects, WarmStart
from kinfold.analysis.segments.log.habits import Habits, fit_habits
from kinfold.analysis.segments.log.purchases import (
    bought,
    novelties,
    products_in,
    require_purchases,
    trees_of,
)
from kinfold.analysis.segments.log.structure import find_structure
from kinfold.analysis.segments.measuring import MEASURED, measure
from kinfold.analysis.segments.merging import SmallGroups, WeightedPoints, best_centres, stability
from kinfold.analysis.segments.metrics import Candidate, Step
from kinfold.analysis.segments.params import MAX_LANDMARKS, LogParams
from kinfold.cluster.landmarks import Floats, Hashes, Indices, Labels
from kinfold.cluster.purtree.index import weigh_levels
from kinfold.cluster.purtree.peak_merging import PEAKS, small_groups
from kinfold.cluster.purtree.shares import ShareSpace
from kinfold.cluster.purtree.trees import PurchaseTrees, name_keys
from kinfold.cluster.quality import silhouette
from kinfold.cluster.scs.centres import centre_costs, nearest_centres, variance_explained
from kinfold.cluster.size_limits import size_penalties
from kinfold.notices import Notice

_USUAL_WORTH = 0.08  # in silhouette


@dataclass(frozen=True)
class WeighedSegmenter:
    """A customer belongs to the nearest centre. Products are held as hashes only."""

    tastes: ShareSpace
    habits: Habits
    centres: Floats
    penalties: Floats  # added to the squared distances, to keep the sizes in bounds
    landmarks: PurchaseTrees  # which tell the next run of a series where customers stood
    landmark_rows: Indices
    products: Hashes  # sorted: all that the fitted customers bought
    n_segments: int | None  # as asked for; None for "auto"
    params: dict[str, Any]
    reads_products: ClassVar[bool] = True

    @property
    def is_steered(self) -> bool:
        return bool(self.habits.scales[0])

    def place(self, subjects: Subjects) -> tuple[Labels, list[Notice]]:
        assert subjects.purchases is not None
        trees = trees_of(*bought(subjects.purchases), len(subjects.values), weighed=True)
        return self.label(self.points(trees, subjects)), novelties(trees, self.products)

    def points(self, trees: PurchaseTrees, subjects: Subjects) -> Floats:
        return _joined(self.tastes.points(trees), self.habits.points(subjects))

    def costs(self, points: Floats) -> Floats:
        return centre_costs(points, self.centres) + self.penalties

    def label(self, points: Floats) -> Labels:
        return np.asarray(self.costs(points).argmin(axis=1), np.int32)

    def around(self, centres: Floats, points: Floats, slack: float = 1) -> tuple[Self, Labels]:
        """With these centres, numbered from the largest segment; and the labels of the points."""
        costs, (smallest, largest) = centre_costs(points, centres), share_bounds(len(centres))
        limits = ceil(smallest / slack * len(points)), int(min(largest * slack, 1) * len(points))
        penalties = size_penalties(costs, *limits)
        sizes = np.bincount((costs + penalties).argmin(axis=1))
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        fitted = replace(self, centres=centres[order], penalties=penalties[order])
        return fitted, fitted.label(points)

    def without(self, erased: NDArray[np.bool_]) -> Self:
        """A copy that holds nothing of the landmarks marked True."""
        kept = np.flatnonzero(~erased)
        return replace(
            self, landmarks=self.landmarks.take(kept), landmark_rows=self.landmark_rows[kept]
        )


def segment_by_spend(
    subjects: Subjects,
    risk: Steering,
    *,
    n_segments: int | Literal["auto"],
    settings: LogParams,
    seed: int,
    start: WarmStart | None = None,
    insist: bool = False,
) -> Segmentation[WeighedSegmenter] | None:
    """None if the products carry no more structure than shuffled ones, unless told to `insist`.

    `start(blank, trees, subjects, settings)` may offer a segmenter and everyone's label.
    """
    assert subjects.purchases is not None
    (keys, lines), ids = bought(subjects.purchases), subjects.purchases.ids
    trees = trees_of(keys, lines, len(ids), weighed=True)
    require_purchases(trees)
    level_weights = weigh_levels(float(settings.gamma), trees.height)
    found = find_structure(trees, keys, lines, name_keys(ids), level_weights, seed)
    if not (found.real_directions or insist or start):
        return None

    tastes = found.tastes.first(found.real_directions) if found.real_directions else found.tastes
    spread = float(np.sqrt(tastes.variances.sum())) or 1.0
    steering = spread * settings.risk_weight, spread * settings.value_weight
    # While the risks are being learnt, unless a series' segments are likely to be carried over.
    by_taste = None if start else tastes.points(trees)
    risks = risk(found.rows) if settings.risk_weight else None
    habits = fit_habits(subjects, found.rows, risks, *steering)
    asked = None if n_segments == "auto" else n_segments
    size = max(settings.n_landmarks or MAX_LANDMARKS, 2 * (asked or 0))
    rows, nothing = found.rows[:size], np.empty(0)
    blank = WeighedSegmenter(
        tastes,
        habits,
        nothing,
        nothing,
        trees.take(rows),
        rows,
        products_in(trees),
        asked,
        settings.model_dump(),
    )

    continued = start(blank, trees, subjects, settings) if start else None
    steadiness, candidates, steps = None, list[Candidate](), list[Step](["series"])
    if continued:
        segmenter, labels = continued
    else:
        by_taste = tastes.points(trees) if by_taste is None else by_taste
        points = _joined(by_taste, habits.points(subjects))
        sample = WeightedPoints(points[found.rows], np.ones(len(found.rows)), found.hashes)
        starts, candidates = _choose_starts(sample, size, n_segments, settings.n_neighbors, seed)
        segmenter, labels = blank.around(best_centres(sample, starts), points)
        steadiness = stability(
            sample,
            labels[found.rows],
            lambda _, half: nearest_centres(sample.points, best_centres(half, starts)),
            seed,
        )
        steered: list[Step] = ["risk", "value"]
        steps = ["spend_shares", *(it for it, on in zip(steered, habits.scales, strict=True) if on)]
        steps += ["centres"]

    shown = found.rows[:MEASURED]
    few = segmenter.points(trees.take(shown), replace(subjects, values=subjects.values[shown]))
    quality, distances = measure(shown, None, cdist(few, few), labels, steadiness, candidates)
    quality.decided_by, quality.started_from = steps, None if continued else "density_peaks"
    return Segmentation(labels, segmenter, quality, distances)


def _joined(by_taste: Floats, by_habit: Floats) -> Floats:
    """Rounded, to hide last bits that depend on the size of the batch."""
    return np.hstack([by_taste, by_habit]).round(7)


def distinct_landmarks(points: Floats) -> tuple[Indices, Floats, Floats]:
    """The first of each set of equal points, how many those are, and their distances."""
    _, firsts, counts = np.unique(points, axis=0, return_index=True, return_counts=True)
    order = np.argsort(firsts)
    distinct = points[firsts[order]]
    return firsts[order], counts[order].astype(np.float64), cdist(distinct, distinct)


def _choose_starts(
    sample: WeightedPoints,
    size: int,
    n_segments: int | Literal["auto"],
    n_neighbors: int,
    seed: int,
) -> tuple[list[Floats], list[Candidate]]:
    """Merge the landmarks' density peaks. "auto" goes by the silhouette, if that is decisive."""
    places, weights, matrix = distinct_landmarks(sample.points[:size])
    counts = candidate_counts(n_segments, len(places), round(weights.sum()))
    groups = small_groups(matrix, weights, max(PEAKS, 2 * counts[-1]), n_neighbors)
    small = SmallGroups(sample.points[places], weights, groups)
    merged, scores, matrix = small.merged(counts), {}, matrix.astype(np.float32)
    for count in counts if n_segments == "auto" else ():
        width = silhouette(matrix, merged[count].labels, weights) or 0.0
        scores[count] = {
            "score": width + _USUAL_WORTH * (count == min(USUAL_SEGMENTS, counts[-1])),
            "silhouette": width,
            "variance_explained": variance_explained(small.points, weights, merged[count].labels),
        }
    best = max(scores, key=lambda count: scores[count]["score"], default=counts[0])
    candidates = [Candidate(n_segments=n, scores=it, chosen=n == best) for n, it in scores.items()]
    return small.starts(merged[best].centres, seed), candidates
