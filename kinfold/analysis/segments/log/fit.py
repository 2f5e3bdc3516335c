"""Segments of a transaction log, by Snn-PurTreeClust."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.segments.choice import candidate_counts
from kinfold.analysis.segments.contract import Candidate, Segmentation, Subjects, WarmStart
from kinfold.analysis.segments.log.quality import measure
from kinfold.analysis.segments.log.trials import choose_count, run_trials, stability
from kinfold.analysis.segments.params import MAX_LANDMARKS, LogParams
from kinfold.cluster.kernel import serial_blas
from kinfold.cluster.landmarks import Hashes, Indices, Labels
from kinfold.cluster.purtree.clusters import TreeClusters
from kinfold.cluster.purtree.fitting import TreeLandmarks, choose_landmarks, fit_clusters
from kinfold.cluster.purtree.index import weigh_levels
from kinfold.cluster.purtree.trees import PurchaseTrees, find_keys, grow, name_keys, path_keys
from kinfold.errors import InvalidInput
from kinfold.notices import Notice
from kinfold.tables.prepare.prepared import Purchases
from kinfold.tables.values.ids import id_keys


@dataclass(frozen=True)
class LogSegmenter:
    """Places customers in segments by what they bought. Products are held as hashes only."""

    clusters: TreeClusters
    landmark_rows: Indices
    products: Hashes  # sorted: all that the fitted customers bought
    n_segments: int | None  # as asked for; None for "auto"
    reads_products: ClassVar[bool] = True

    def place(self, subjects: Subjects) -> tuple[Labels, list[Notice]]:
        """With counts of unseen products, and of customers who bought nothing."""
        assert subjects.purchases is not None
        trees = _trees_of(subjects.purchases)
        bought = _products(trees)
        notices = []
        if unseen := int((find_keys(self.products, bought) == len(self.products)).sum()):
            detail = (
                f"{unseen:,} of these {len(bought):,} products were not in the fitted log. They "
                "count through the categories above them, where those are known."
            )
            notices.append(Notice(code="unseen_products", detail=detail, count=unseen))
        if empty := int((trees.sizes == 0).sum()):
            detail = (
                f"{empty:,} of the customers have no purchase of a product, only refunds for "
                "instance. Nothing places them, so they all get the same segment."
            )
            notices.append(Notice(code="no_purchases", detail=detail, count=empty))
        return self.clusters.assign(trees), notices

    def without(self, erased: NDArray[np.bool_]) -> Self:
        """A copy that holds nothing of the landmarks marked True."""
        kept = self.landmark_rows[~erased]
        return replace(self, clusters=self.clusters.without(erased), landmark_rows=kept)


def segment_log(
    purchases: Purchases,
    *,
    n_segments: int | Literal["auto"],
    params: dict[str, Any],
    seed: int,
    start: WarmStart | None = None,
) -> Segmentation[LogSegmenter]:
    """Segment the customers of a log by what they bought.

    `start(trees, landmarks, n_segments, params)` may offer clusters and everyone's label.
    """
    settings = LogParams.checked(params)
    trees = _trees_of(purchases)
    _check_size(trees, settings)
    weights = weigh_levels(float(settings.gamma), trees.height)
    wanted = None if n_segments == "auto" else n_segments
    size = settings.n_landmarks and max(settings.n_landmarks, 2 * (wanted or 0))
    identities = name_keys(id_keys(purchases.ids))
    landmarks = choose_landmarks(trees, weights, size, seed, identities)
    counts = _candidate_counts(n_segments, landmarks)
    rng = np.random.default_rng(seed)

    with serial_blas():
        found = start(trees, landmarks, wanted, settings) if start else None
        if found:
            count = int(found[1].max()) + 1
            counts = range(count, count + 1)
        trials = run_trials(landmarks, counts, settings, rng)
        count, candidates = counts[0], list[Candidate]()
        if not found and not wanted:
            count, candidates = choose_count(landmarks, trials, counts, settings, rng)
        clusters, labels = found or fit_clusters(
            trees, landmarks, count, settings.n_neighbors, settings.consolidate
        )
        steadiness = stability(trials, count, labels[landmarks.rows])
        quality, sample = measure(trees, labels, weights, steadiness, candidates)

    segmenter = LogSegmenter(clusters, landmarks.rows, np.sort(_products(trees)), wanted)
    return Segmentation(labels, segmenter, quality, settings.model_dump(), sample)


def _trees_of(purchases: Purchases) -> PurchaseTrees:
    lines = purchases.lines
    if purchases.paths is None or lines.product is None:
        raise InvalidInput(
            "no_products", "snn-purtree needs products: name their columns in columns.hierarchy."
        )
    customers, products = lines.customer[lines.is_purchase], lines.product[lines.is_purchase]
    return grow(path_keys(purchases.paths), customers, products, len(purchases.ids))


def _products(trees: PurchaseTrees) -> Hashes:
    bought = np.zeros(len(trees.paths), np.bool_)
    bought[trees.leaves] = True
    return trees.paths[bought, -1]


def _candidate_counts(n_segments: int | Literal["auto"], landmarks: TreeLandmarks) -> range:
    """Six trees can make six segments, if each has customers enough."""
    distinct, customers = len(landmarks.rows), round(landmarks.weights.sum())
    fewest = candidate_counts(n_segments, distinct)[0]
    return range(fewest, min(candidate_counts(n_segments, customers)[-1], distinct) + 1)


def _check_size(trees: PurchaseTrees, settings: LogParams) -> None:
    if not len(trees.leaves):
        raise InvalidInput("no_purchases", "The log has no purchase of a product to segment by.")
    if settings.n_landmarks is None and len(trees) > MAX_LANDMARKS:
        raise InvalidInput(
            "invalid_params",
            f"params.n_landmarks may be null for up to {MAX_LANDMARKS:,} customers, and this log "
            f"has {len(trees):,}. Give a number, or leave it out.",
        )
