"""Measure segments on a sample of customers that is drawn apart from the landmarks."""

import math

import numpy as np

from kinfold.analysis.segments.contract import DistanceSample
from kinfold.analysis.segments.metrics import Candidate, SegmentQuality
from kinfold.cluster.landmarks import Floats, Indices, Labels, scramble
from kinfold.cluster.purtree.index import TreeIndex
from kinfold.cluster.purtree.trees import PurchaseTrees
from kinfold.cluster.quality import distance_sums, memberships, silhouette

_MEASURED = 1000
_PICTURED = 300


def measure(
    forest: PurchaseTrees,
    labels: Labels,
    level_weights: Floats,
    stability: float | None,
    candidates: list[Candidate],
) -> tuple[SegmentQuality, DistanceSample]:
    """The figures are exact for up to a thousand customers, and estimates above that."""
    rows = _evenly(_stratified(forest, labels), _MEASURED)
    trees = forest.take(rows)
    matrix = TreeIndex(trees, level_weights).distances(trees)
    everyone = labels[forest.sizes > 0]
    within = _estimate_w(matrix, labels[rows], everyone)
    total = _estimate_w(matrix, np.zeros_like(labels[rows]), np.zeros_like(everyone))
    quality = SegmentQuality(
        sizes=np.bincount(labels).tolist(),
        silhouette=silhouette(matrix, labels[rows]),
        dispersion_explained=1 - within / total if total > 0 else None,
        log_w=math.log(within) if within > 0 else None,
        stability=stability,
        candidates=candidates,
    )
    shown = _evenly(np.arange(len(rows)), _PICTURED)
    return quality, DistanceSample(rows[shown], matrix[np.ix_(shown, shown)].astype(np.float32))


def _stratified(forest: PurchaseTrees, labels: Labels) -> Indices:
    """Customers with purchases, by segment and size of tree; the order of rows plays no part."""
    order = np.lexsort((scramble(forest.fingerprints(), 2**32), forest.sizes, labels))
    return order[forest.sizes[order] > 0]


def _estimate_w(matrix: Floats, sampled: Labels, everyone: Labels) -> float:
    """W is Σ (size − 1) / 2 times the mean distance between two different members."""
    members = memberships(sampled)
    counts = members.sum(axis=0)
    sums = (members * distance_sums(matrix, members)).sum(axis=0)
    means = np.where(counts > 1, sums / np.maximum(counts * (counts - 1), 1), matrix.mean())
    sizes = np.bincount(everyone)[: len(means)]
    return float(np.maximum(sizes - 1, 0) @ means / 2)


def _evenly(rows: Indices, size: int) -> Indices:
    size = min(size, len(rows))
    return rows[np.arange(size) * len(rows) // size]
