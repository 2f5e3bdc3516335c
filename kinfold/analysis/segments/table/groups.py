"""SC-S groups of a table's landmarks, for each number of segments in question, and the best."""

from concurrent.futures import Executor, Future
from dataclasses import dataclass

import numpy as np

from kinfold.analysis.segments.choice import USUAL_SEGMENTS, agreement, share_bounds
from kinfold.analysis.segments.merging import SmallGroups, WeightedPoints
from kinfold.analysis.segments.metrics import Candidate
from kinfold.analysis.segments.params import TableParams
from kinfold.cluster.landmarks import Floats, Labels
from kinfold.cluster.scs.centres import (
    nearest_centres,
    out_of_bounds,
    variance_explained,
    variance_explainer,
)
from kinfold.cluster.scs.cuts import (
    SpectralGraph,
    neighbors_that_fit,
    small_group_count,
    spectral_graph,
)
from kinfold.cluster.scs.placement import Placement

_RESAMPLES = 2
_RESAMPLE_SHARE = 0.8
_RESAMPLE_SIZE = 800
_CLEAR_EIGENGAP = 0.6

_NATURAL_EIGENGAP = 0.5
_RISK_EXPLAINED = 0.85

# What "auto" weighs against the elbow, which is about 0.15 at best where there are no true groups.
_EIGENGAP_WORTH = 0.5
_USUAL_WORTH = 0.15
_USABLE_SHARE = 0.47


@dataclass(frozen=True)
class Grouping:
    """The landmarks' groups. Without centres, they have no regular shape."""

    labels: Labels
    centres: Floats | None  # logarithms of points

    def label(self, landmarks: WeightedPoints, points: Floats, logs: Floats) -> Labels:
        """The groups of other points, which come with their logarithms."""
        if self.centres is None:
            return Placement(landmarks.points, self.labels).label(points, np.asarray)
        return nearest_centres(logs, self.centres)


@dataclass(frozen=True)
class Choice:
    """The landmarks' groups, and the scores that their number was chosen by."""

    labels: Labels
    starts: list[Floats]  # for centres of logarithms; none where the direct cut is kept as it is
    count: int
    scores: dict[int, dict[str, float]]  # by number of segments
    stability: Future[dict[int, float]]  # the same; it decides nothing, so the fit goes on

    def candidates(self) -> list[Candidate]:
        steady = {
            count: {"stability": round(it, 4)} for count, it in self.stability.result().items()
        }
        return [
            Candidate(
                n_segments=count, scores=it | steady.get(count, {}), chosen=count == self.count
            )
            for count, it in self.scores.items()
        ]


def choose_groups(
    sample: WeightedPoints,
    landmarks: WeightedPoints,
    counts: range,
    params: TableParams,
    regular: bool,
    seed: int,
    beside: Executor,
) -> Choice:
    """Group the landmarks for each of `counts`, and keep the best. `regular` demands centres."""
    graph = _graph(landmarks, counts, params, seed)
    gaps = {count: _eigengap(graph, count) for count in counts}
    widest = max(counts, key=gaps.__getitem__)
    worth_cutting = not regular and (len(counts) == 1 or gaps[widest] > _CLEAR_EIGENGAP)
    small = _small_groups(graph, landmarks, counts, params)
    groupings = _groupings(graph, small, counts, widest if worth_cutting else None)

    cut = widest if groupings[widest].centres is None else None
    size = min(int(_RESAMPLE_SHARE * len(sample.weights)), _RESAMPLE_SIZE)

    def agreements(draw: int) -> list[float]:
        # Too few landmarks would blur the narrow gaps that an irregular cut follows.
        enough = size if cut is None else int(_RESAMPLE_SHARE * len(landmarks.weights))
        _, part = sample.draw(enough, seed + 1 + draw)
        its_graph = _graph(part, counts, params, seed)
        again = _groupings(its_graph, _small_groups(its_graph, part, counts, params), counts, cut)
        labels = {count: again[count].label(part, landmarks.points, logs) for count in counts}
        return [agreement(groupings[it].labels, labels[it], landmarks.weights) for it in counts]

    def mean_agreements() -> dict[int, float]:
        if size <= 2 * counts[-1]:
            return {}
        seen = np.mean([agreements(draw) for draw in range(_RESAMPLES)], axis=0)
        return dict(zip(counts, seen.tolist(), strict=True))

    logs = np.log(landmarks.points, order="F")
    stability = beside.submit(mean_agreements)
    scores = _scores(logs, landmarks.weights, groupings, gaps)
    clean = params.consolidate and cut
    best = clean or max(counts, key=lambda count: scores[count]["score"])
    merged = groupings[best].centres
    starts = [] if small is None or merged is None else small.starts(merged, seed)
    return Choice(groupings[best].labels, starts, best, scores, stability)


def groups_explain_risk(
    cloud: WeightedPoints, risk: Floats, most: int, params: TableParams, seed: int
) -> bool:
    """Whether the customers fall into up to `most` distinct groups that account for their risk.

    Steering by the risk would then only cut true groups along the risk model's noise.
    """
    if len(risk) <= 2 * most:
        return False
    graph = spectral_graph(cloud.points, cloud.weights, params.n_neighbors, most + 1, seed)
    distinct = [k for k in range(2, most + 1) if _eigengap(graph, k) > _NATURAL_EIGENGAP]
    if not distinct:
        return False
    return (
        variance_explained(risk[:, None], cloud.weights, graph.cut(distinct[-1])) > _RISK_EXPLAINED
    )


def _graph(cloud: WeightedPoints, counts: range, params: TableParams, seed: int) -> SpectralGraph:
    size, most = len(cloud.weights), counts[-1]
    n_neighbors, n_vectors = params.n_neighbors, most + 1
    if params.consolidate:
        n_neighbors = neighbors_that_fit(n_neighbors, size, most)
        n_vectors = max(n_vectors, small_group_count(size, most))
    return spectral_graph(cloud.points, cloud.weights, n_neighbors, n_vectors, seed)


def _eigengap(graph: SpectralGraph, count: int) -> float:
    """1 − λₖ/λₖ₊₁: near 1 when the graph falls into exactly `count` parts."""
    values = graph.spectrum.values + 1e-3  # a ratio of two zeros means nothing
    return float(1 - values[count - 1] / values[count]) if count < len(values) else 0.0


def _small_groups(
    graph: SpectralGraph, cloud: WeightedPoints, counts: range, params: TableParams
) -> SmallGroups | None:
    if not params.consolidate:
        return None
    return SmallGroups(np.log(cloud.points), cloud.weights, graph.small_groups(counts[-1]))


def _groupings(
    graph: SpectralGraph, small: SmallGroups | None, counts: range, cut: int | None
) -> dict[int, Grouping]:
    """Small groups, merged. Into `cut` groups, the direct cut instead if it is clean."""
    if small is None:
        return {count: Grouping(graph.cut(count), None) for count in counts}
    groupings = {
        count: Grouping(it.labels, it.centres) for count, it in small.merged(counts).items()
    }
    if cut and (labels := graph.clean_cut(cut)) is not None:
        shares = np.bincount(labels, graph.weights, cut) / graph.weights.sum()
        if not out_of_bounds(shares, (min(0.02, 0.2 / cut), max(0.5, share_bounds(cut)[1]))):
            groupings[cut] = Grouping(labels, None)
    return groupings


def _scores(
    logs: Floats, weights: Floats, groupings: dict[int, Grouping], gaps: dict[int, float]
) -> dict[int, dict[str, float]]:
    counts, share_of = sorted(groupings), variance_explainer(logs, weights)
    explained = np.array([share_of(groupings[count].labels) for count in counts])
    # How far the log of the variance left lies below the line from the first count to the last.
    fall = np.log(1.001 - explained[0]) - np.log(1.001 - explained)
    elbows = fall / max(fall[-1], 1e-9) - np.linspace(0, 1, len(counts))
    scores = {}
    for count, share, elbow in zip(counts, explained, elbows, strict=True):
        largest = np.bincount(groupings[count].labels, weights).max() / weights.sum()
        # Cubed, because gaps up to a half arise by chance.
        score = elbow + _EIGENGAP_WORTH * gaps[count] ** 3 - (largest > _USABLE_SHARE)
        score += _USUAL_WORTH * (count == min(USUAL_SEGMENTS, counts[-1]))
        parts = {
            "score": score,
            "eigengap": gaps[count],
            "elbow": elbow,
            "variance_explained": share,
            "largest_share": largest,
        }
        scores[count] = {name: round(float(part), 4) for name, part in parts.items()}
    return scores
