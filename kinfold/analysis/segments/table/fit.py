"""Segments of a feature table, by SC-S."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from kinfold.analysis.features import Encoder, Feature, Values
from kinfold.analysis.segments.choice import MOST_SEGMENTS, candidate_counts
from kinfold.analysis.segments.contract import Segmentation, Steering, WarmStart
from kinfold.analysis.segments.measuring import MEASURED, measure
from kinfold.analysis.segments.merging import WeightedPoints, best_centres, stability
from kinfold.analysis.segments.metrics import Candidate, Step
from kinfold.analysis.segments.params import TableParams, TableScaling
from kinfold.analysis.segments.table.groups import (
    Choice,
    choose_groups,
    groups_explain_risk,
)
from kinfold.analysis.segments.table.rules import fit_rules
from kinfold.analysis.segments.table.segmenter import (
    ABSTAIN,
    SegmentCentres,
    TableLandmarks,
    TableSegmenter,
)
from kinfold.analysis.segments.table.space import FeatureSpace, fit_space
from kinfold.analysis.segments.table.steering import column_emphasis, risk_positions, with_risk
from kinfold.cluster.kernel import serial_blas
from kinfold.cluster.landmarks import (
    Floats,
    Indices,
    Labels,
    hash_rows,
    sample_distinct,
)
from kinfold.cluster.scs.sdistance import s_distance

_SAMPLE_PER_LANDMARK = 8
_SUBSAMPLE = 800


@dataclass(frozen=True)
class _Sample:
    """Enough distinct customers to stand for all, and the space that they are grouped in."""

    rows: Indices
    values: Values
    space: FeatureSpace
    cloud: WeightedPoints
    steered: bool = False  # whether the cloud has the risk as one more coordinate, its last

    def part(self, places: Indices, cloud: WeightedPoints) -> _Sample:
        return replace(self, rows=self.rows[places], values=self.values[places], cloud=cloud)


def segment_table(
    encoder: Encoder,
    values: Values,
    risk: Steering,
    *,
    n_segments: int | Literal["auto"],
    params: dict[str, Any],
    seed: int,
    start: WarmStart | None = None,
) -> Segmentation[TableSegmenter]:
    """Segment the rows of `values`. An out-of-fold `risk` steers the segments towards churn.

    `start(features, values, landmarks, n_segments, params)` may offer a segmenter and its labels.
    """
    settings, features = TableParams.checked(params), encoder.features
    settings.check_cost(*values.shape)
    params = settings.model_dump()
    asked = None if n_segments == "auto" else n_segments
    size = settings.n_landmarks and max(settings.n_landmarks, 4 * (asked or 0))
    with serial_blas(), ThreadPoolExecutor(1) as beside:
        sample = _draw_sample(
            features, values, size and size * _SAMPLE_PER_LANDMARK, settings.scaling, seed
        )
        if settings.risk_weight and (risks := risk(sample.rows)) is not None:
            sample = _steered(sample, features, risks, asked or MOST_SEGMENTS, settings, seed)
        measured, few = sample.cloud.draw(MEASURED, seed)
        distances = beside.submit(s_distance, few.points)
        places, cloud = sample.cloud.draw(size, seed)
        abstaining = np.full(len(places), ABSTAIN, np.int32)
        landmarks = TableLandmarks(
            sample.rows[places], sample.values[places], cloud.weights, abstaining
        )

        continued = start(features, values, landmarks, asked, params) if start else None
        steadiness, candidates, steps = None, list[Candidate](), list[Step](["series"])
        if continued:
            segmenter, labels = continued
        else:
            counts = candidate_counts(n_segments, len(np.unique(hash_rows(cloud.points, 0))))
            choice = choose_groups(
                sample.cloud, cloud, counts, settings, sample.steered, seed, beside
            )
            blank = _blank_segmenter(features, landmarks, params)
            fit = partial(_with_groups, blank, features, choice)
            segmenter, labels = _number_by_size(fit(sample), values)
            steps = _steps(segmenter, sample.steered, choice)
            if segmenter.voting_space:
                steadiness = choice.stability.result().get(choice.count)
            else:
                steadiness = stability(
                    sample.cloud,
                    labels[sample.rows],
                    lambda *half: fit(sample.part(*half)).groups(sample.values),
                    seed,
                )
            candidates = [] if asked else choice.candidates()
        quality, shown = measure(
            sample.rows[measured], few.weights, distances.result(), labels, steadiness, candidates
        )
    quality.decided_by = steps
    quality.started_from = None if continued or "sc-s" in steps else "sc-s"
    return Segmentation(labels, replace(segmenter, n_segments=asked), quality, shown)


def _draw_sample(
    features: tuple[Feature, ...],
    values: Values,
    size: int | None,
    scaling: TableScaling,
    seed: int,
) -> _Sample:
    hashes = hash_rows(values, seed)
    rows, weights = sample_distinct(hashes, size)
    drawn = values[rows]
    space = fit_space(features, drawn, weights, scaling)
    return _Sample(rows, drawn, space, WeightedPoints(space.points(drawn), weights, hashes[rows]))


def _steered(
    sample: _Sample,
    features: tuple[Feature, ...],
    risks: Floats,
    most: int,
    settings: TableParams,
    seed: int,
) -> _Sample:
    """The sample in a space that the risk has shaped, unless its own groups tell as much."""
    risks, weights = risks.astype(np.float64), sample.cloud.weights
    places, subsample = sample.cloud.draw(_SUBSAMPLE, seed)
    if not np.ptp(risks) > 0 or groups_explain_risk(subsample, risks[places], most, settings, seed):
        return sample
    emphasis = column_emphasis(features, sample.values, weights, risks)
    space = fit_space(features, sample.values, weights, settings.scaling, emphasis)
    points = with_risk(
        space.points(sample.values), weights, risk_positions(risks), settings.risk_weight
    )
    cloud = replace(sample.cloud, points=points)
    return replace(sample, space=space, cloud=cloud, steered=True)


def _blank_segmenter(
    features: tuple[Feature, ...], landmarks: TableLandmarks, params: dict[str, Any]
) -> TableSegmenter:
    return TableSegmenter(
        features=tuple((feature.name, feature.kind) for feature in features),
        columns=np.arange(len(features)),
        rules=None,
        centres=None,
        landmarks=landmarks,
        voting_space=None,
        segment_of_group=np.empty(0, np.int32),
        first_shares=np.empty(0),
        n_segments=None,
        params=params,
    )


def _with_groups(
    blank: TableSegmenter, features: tuple[Feature, ...], choice: Choice, sample: _Sample
) -> TableSegmenter:
    """Describe the groups by rules or centres; failing that, by the landmarks themselves."""
    if choice.starts:
        logs = replace(sample.cloud, points=np.log(sample.cloud.points))
        best = best_centres(logs, choice.starts)
        if not sample.steered:
            centres = SegmentCentres(sample.space, np.exp(best))
            if len(np.unique(centres.label(blank.landmarks.values))) == len(choice.starts[0]):
                return replace(blank, centres=centres)
        elif rules := fit_rules(
            features, sample.space, sample.values, logs.weights, logs.points, best
        ):
            return replace(blank, rules=rules)
    voters = replace(blank.landmarks, votes=choice.labels)
    return replace(blank, landmarks=voters, voting_space=sample.space)


def _steps(segmenter: TableSegmenter, steered: bool, choice: Choice) -> list[Step]:
    steps: list[Step] = ["features", "risk"] if steered else ["features"]
    steps.append("centres" if choice.starts else "sc-s")
    return [*steps, "rules"] if segmenter.rules else steps


def _number_by_size(segmenter: TableSegmenter, values: Values) -> tuple[TableSegmenter, Labels]:
    groups = segmenter.groups(values)
    sizes = np.bincount(groups, minlength=segmenter.landmarks.votes.max() + 1)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    segments = np.zeros(len(sizes), np.int32)
    segments[order] = np.arange(len(order))
    shares = sizes[order] / len(values)
    return replace(segmenter, segment_of_group=segments, first_shares=shares), segments[groups]
