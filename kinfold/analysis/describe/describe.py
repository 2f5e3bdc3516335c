"""The step that puts segments into words and figures."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from kinfold.analysis.describe.conditions import Mask
from kinfold.analysis.describe.naming import Name
from kinfold.analysis.describe.offers import choose_offers
from kinfold.analysis.describe.pictures import Pictures, customer_map, first_calls, heat_map
from kinfold.analysis.describe.portraits import Portrait, portray
from kinfold.analysis.describe.retention import retention_curves
from kinfold.analysis.describe.tastes import Tastes
from kinfold.analysis.describe.verdicts import (
    Outcomes,
    as_classifier,
    judge,
    key_order,
    summarise,
    total_by_segment,
)
from kinfold.analysis.forecast.contract import Forecast
from kinfold.analysis.results import Metrics, Overview, RiskKind, Segment
from kinfold.analysis.segments.contract import Segmentation
from kinfold.analysis.timelines.contract import CustomerBase, TraitCandidates
from kinfold.cluster.landmarks import Floats, Labels
from kinfold.tables.schema import Profile


@dataclass(frozen=True)
class Description:
    """All that is reported of one run by itself."""

    overview: Overview
    metrics: Metrics
    pictures: Pictures
    names: dict[str, Name]  # by key


def describe(
    customers: CustomerBase,
    forecast: Forecast,
    segmentation: Segmentation[Any],
    found: TraitCandidates,
    outcomes: Outcomes,
    assignments: pl.DataFrame,
    keys: tuple[str, ...],
    known_names: dict[str, Name],
    profile: Profile,
) -> Description:
    """Name and judge each segment. One of `known_names` is kept for as long as it is true."""
    labels = segmentation.labels
    tastes, conditions = Tastes(found.baskets) if found.baskets else None, found.conditions
    if tastes and segmentation.segmenter.reads_products:
        conditions = conditions + tastes.conditions()
    is_active = (assignments["status"] == "active").to_numpy()
    # A shop's names say themselves whether the members still buy.
    active = None if customers.shape == "orders" else is_active[found.sample.rows]
    with ThreadPoolExecutor(1) as beside:
        horizon = customers.options.churn.horizon_days or 1
        offering = beside.submit(choose_offers, tastes, horizon) if tastes else None
        portraits = portray(conditions, found.sample, keys, known_names, found.always, active)
    segments = _segments(labels, is_active, assignments, forecast, outcomes, keys, portraits)
    if offering:
        for segment, own in zip(segments, offering.result(), strict=True):
            segment.offers = own
    if stays := customers.durations():
        for segment, curve in zip(segments, retention_curves(stays, labels), strict=True):
            segment.retention = curve
    order = np.array(sorted(range(len(keys)), key=lambda label: key_order(keys[label])))
    is_labelled = forecast.kind is RiskKind.NO_PERIOD and forecast.quality is not None
    return Description(
        Overview(
            segments=[segments[label] for label in order], summary=summarise(segments, outcomes)
        ),
        Metrics(
            **dict(segmentation.quality) | {"sizes": [segments[label].size for label in order]},
            shape=customers.shape,
            n_segments=len(keys),
            churn_rate=outcomes.rate,
            risk=forecast.quality,
            backtest=forecast.backtest,
            spend=forecast.spend_quality,
            classification=as_classifier(segments, outcomes) if is_labelled else None,
        ),
        Pictures(
            profile=profile,
            true_map=customer_map(segmentation.sample, labels, keys),
            heat_map=heat_map(segmentation.sample, labels, keys, order),
            contrasts={keys[label]: portraits[label].contrasts for label in order},
            tree=found.baskets.tree(keys) if found.baskets else [],
            gains=forecast.gains,
            gains_of_active=True,
            first_calls=first_calls(
                assignments.select("churn_risk", "value_at_risk").filter(is_active)
            ),
            trait_columns=sorted({it.column for it in found.conditions}),
        ),
        {key: portrait.name for key, portrait in zip(keys, portraits, strict=True)},
    )


def _segments(
    labels: Labels,
    is_active: Mask,
    assignments: pl.DataFrame,
    forecast: Forecast,
    outcomes: Outcomes,
    keys: tuple[str, ...],
    portraits: list[Portrait],
) -> list[Segment]:
    sizes = np.bincount(labels)
    active = np.bincount(labels[is_active], minlength=len(keys))

    def of_active(field: str) -> Floats | None:
        if not assignments[field].count():
            return None
        amounts = assignments[field].to_numpy(writable=True)
        amounts[~is_active | np.isnan(amounts)] = 0
        return total_by_segment(labels, amounts, len(keys))

    at_risk, revenue = of_active("value_at_risk"), of_active("value")
    leavers = of_active("churn_risk") if forecast.kind.has_horizon else None
    shares = revenue / revenue.sum() if revenue is not None and revenue.sum() > 0 else None
    return [
        Segment(
            key=keys[label],
            name=portraits[label].name.text,
            size=sizes[label],
            share=sizes[label] / sizes.sum(),
            active=active[label],
            verdict=verdict,
            churn=churn,
            value_at_risk=None if at_risk is None else at_risk[label].round(2),
            expected_leavers=None if leavers is None else leavers[label].round(1),
            revenue_share=None if shares is None else shares[label].round(4),
            traits=portraits[label].traits,
        )
        for label, (verdict, churn) in enumerate(
            judge(outcomes, forecast.kind.value, forecast.has_signal)
        )
    ]
