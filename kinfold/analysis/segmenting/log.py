"""Segments of a transaction log, by Snn-PurTreeClust."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.segmenting.choice import candidate_counts
from kinfold.analysis.segmenting.contract import Candidate, Segmentation
from kinfold.analysis.segmenting.log_quality import measure
from kinfold.analysis.segmenting.log_series import carry_over
from kinfold.analysis.segmenting.log_trials import choose_count, run_trials, stability
from kinfold.analysis.segmenting.params import MAX_LANDMARKS, LogParams
from kinfold.cluster.kernel import serial_blas
from kinfold.cluster.landmarks import Floats, Hashes, Indices, Labels
from kinfold.cluster.tree_clusters import TreeClusters
from kinfold.cluster.tree_distances import weigh_levels
from kinfold.cluster.tree_fitting import Landmarks, choose_landmarks, fit_clusters
from kinfold.cluster.trees import Forest, find_keys, grow, name_keys, path_keys
from kinfold.errors import InvalidInput
from kinfold.notices import Notice
from kinfold.tables.prepared import Purchases


@dataclass(frozen=True)
class LogSegmenter:
    """Places customers in segments by what they bought. Products are held as hashes only."""

    clusters: TreeClusters
    landmark_rows: Indices
    products: Hashes  # sorted: all that the fitted customers bought
    n_segments: int | None  # as asked for; None for "auto"

    def assign(self, purchases: Purchases) -> Labels:
        """The segment of each of `purchases.ids`."""
        return self.clusters.assign(_forest(purchases))

    def assign_with_notices(self, purchases: Purchases) -> tuple[Labels, list[Notice]]:
        """The same, and counts of unseen products and of customers who bought nothing."""
        forest = _forest(purchases)
        bought = _products(forest)
        notices = []
        if unseen := int((find_keys(self.products, bought) == len(self.products)).sum()):
            detail = (
                f"{unseen:,} of these {len(bought):,} products were not in the fitted log. They "
                "count through the categories above them, where those are known."
            )
            notices.append(Notice(code="unseen_products", detail=detail, count=unseen))
        if empty := int((forest.sizes == 0).sum()):
            detail = (
                f"{empty:,} of the customers have no purchase of a product, only refunds for "
                "instance. Nothing places them, so they all get the same segment."
            )
            notices.append(Notice(code="no_purchases", detail=detail, count=empty))
        return self.clusters.assign(forest), notices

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
    previous: LogSegmenter | None = None,
) -> Segmentation[LogSegmenter]:
    """Segment the customers of a log, continuing the segments of `previous` if it is given."""
    settings = LogParams.checked(params)
    forest = _forest(purchases)
    _check_size(forest, settings)
    weights = weigh_levels(float(settings.gamma), forest.height)
    wanted = None if n_segments == "auto" else n_segments
    size = settings.n_landmarks and max(settings.n_landmarks, 2 * (wanted or 0))
    identities = name_keys(purchases.ids)
    landmarks = choose_landmarks(forest, weights, size, seed, identities)
    counts = _candidate_counts(n_segments, landmarks)
    rng = np.random.default_rng(seed)

    with serial_blas():
        found = None
        if previous is not None and _can_continue(previous.clusters, weights, settings):
            # Held to a repeated number, a new group would force two old segments together.
            changed = None if wanted == previous.n_segments else wanted
            found = carry_over(previous.clusters, forest, landmarks, changed, settings.n_neighbors)
        if found:
            count = int(found[1].max()) + 1
            counts = range(count, count + 1)
        trials = run_trials(landmarks, counts, settings, rng)
        count, candidates = counts[0], list[Candidate]()
        if not found and not wanted:
            count, candidates = choose_count(landmarks, trials, counts, settings, rng)
        clusters, labels = found or fit_clusters(
            forest, landmarks, count, settings.n_neighbors, settings.consolidate
        )
        steadiness = stability(trials, count, labels[landmarks.rows])
        quality, sample = measure(forest, labels, weights, steadiness, candidates)

    segmenter = LogSegmenter(clusters, landmarks.rows, np.sort(_products(forest)), wanted)
    return Segmentation(labels, segmenter, quality, settings.model_dump(), sample)


def _forest(purchases: Purchases) -> Forest:
    lines = purchases.lines
    if purchases.paths is None or lines.product is None:
        raise InvalidInput(
            "no_products", "snn-purtree needs products: name their columns in columns.hierarchy."
        )
    customers, products = lines.customer[lines.is_purchase], lines.product[lines.is_purchase]
    return grow(path_keys(purchases.paths), customers, products, len(purchases.ids))


def _products(forest: Forest) -> Hashes:
    bought = np.zeros(len(forest.paths), np.bool_)
    bought[forest.leaves] = True
    return forest.paths[bought, -1]


def _candidate_counts(n_segments: int | Literal["auto"], landmarks: Landmarks) -> range:
    """Six trees can make six segments, if each has customers enough."""
    distinct, customers = len(landmarks.rows), round(landmarks.weights.sum())
    fewest = candidate_counts(n_segments, distinct)[0]
    return range(fewest, min(candidate_counts(n_segments, customers)[-1], distinct) + 1)


def _check_size(forest: Forest, settings: LogParams) -> None:
    if not len(forest.leaves):
        raise InvalidInput("no_purchases", "The log has no purchase of a product to segment by.")
    if settings.n_landmarks is None and len(forest) > MAX_LANDMARKS:
        raise InvalidInput(
            "invalid_params",
            f"params.n_landmarks may be null for up to {MAX_LANDMARKS:,} customers, and this log "
            f"has {len(forest):,}. Give a number, or leave it out.",
        )


def _can_continue(previous: TreeClusters, level_weights: Floats, settings: LogParams) -> bool:
    """Whether both are consolidated and measure alike; the literal algorithm has no memory."""
    return (
        previous.consolidated
        and settings.consolidate
        and len(previous.landmarks) > 0
        and np.array_equal(previous.level_weights, level_weights)
    )
