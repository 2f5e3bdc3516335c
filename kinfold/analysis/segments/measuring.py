"""How well segments hold together, measured on a few hundred customers."""

import numpy as np

from kinfold.analysis.segments.contract import DistanceSample
from kinfold.analysis.segments.metrics import Candidate, SegmentQuality
from kinfold.cluster import quality
from kinfold.cluster.landmarks import Floats, Indices, Labels

MEASURED = 600


def measure(
    rows: Indices,
    weights: Floats | None,
    distances: Floats,
    labels: Labels,
    stability: float | None,
    candidates: list[Candidate],
) -> tuple[SegmentQuality, DistanceSample]:
    """`distances` are those among the customers `rows`; `labels` are everyone's."""
    within = quality.within_dispersion(distances, labels[rows], weights)
    measures = SegmentQuality(
        sizes=np.bincount(labels).tolist(),
        silhouette=quality.silhouette(distances, labels[rows], weights),
        dispersion_explained=quality.dispersion_explained(distances, labels[rows], weights),
        log_w=float(np.log(within)) if within > 0 else None,
        stability=stability,
        candidates=candidates,
    )
    return measures, DistanceSample(rows, distances.astype(np.float32))
