"""A campaign's result, from its members and what became of them."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from kinfold.analysis.campaigns.estimate import ALPHA, Estimate, estimate
from kinfold.analysis.campaigns.results import (
    CampaignResult,
    CampaignVerdict,
    ChurnEffect,
    Effect,
    GroupResult,
    SegmentResult,
)
from kinfold.tables.values.ids import BY_KEY

KNOWN_BEFORE = ("key", "segment", "churn_risk", "value", "expected_value")

_LEAST_IN_GROUP = 10  # for a segment's own result
_FEW_FOUND = 0.1


@dataclass(frozen=True)
class DrawnCampaign:
    """A campaign as a later job of its series sees it."""

    id: str
    starts_on: date
    horizon: int
    start_run_id: str  # the series' latest run when it began
    is_running: bool
    read_members: Callable[[], pl.DataFrame]  # `KNOWN_BEFORE` and `is_control`

    def overlaps(self, first: date, last: date) -> bool:
        """Whether its members may have been contacted between these days."""
        ends_on = date.max if self.is_running else self.starts_on + timedelta(self.horizon)
        return self.starts_on <= last and first < ends_on


def measure(members: pl.DataFrame, fates: pl.DataFrame, days: int) -> CampaignResult | None:
    """`fates` has `customer_id`, `left` and `revenue`. Whoever it lacks has left, and paid nothing.

    None if it lacks nearly every member, since the file is then of other customers or other ids.
    """
    rows = members.join(fates.select(BY_KEY, "left", "revenue"), "key", "left")
    if rows["left"].count() <= _FEW_FOUND * rows.height:
        return None
    rows = rows.with_columns(pl.col("left").cast(pl.Float64).fill_null(1))
    if _smaller_group(rows) < 2:  # the others were erased
        return CampaignResult(verdict="no_clear_effect", members=rows.height, days=days)
    has_revenue = rows["revenue"].is_finite().any()
    parts = sorted(rows.partition_by("segment"), key=lambda it: (-it.height, it["segment"][0]))
    parts = [it for it in parts if _smaller_group(it) >= _LEAST_IN_GROUP]
    segments = [
        SegmentResult(
            segment=part["segment"][0],
            members=part.height,
            **dict(_compare(part, has_revenue, ALPHA / len(parts))),
        )
        for part in parts
    ]
    whole = _compare(rows, has_revenue, ALPHA)
    return CampaignResult(members=rows.height, days=days, segments=segments, **dict(whole))


def _smaller_group(rows: pl.DataFrame) -> int:
    control = int(rows["is_control"].sum())
    return min(control, rows.height - control)


def _compare(rows: pl.DataFrame, has_revenue: bool, alpha: float) -> GroupResult:
    is_control, left = rows["is_control"].to_numpy(), rows["left"].to_numpy()
    treated = int(np.count_nonzero(~is_control))
    found = estimate(left, is_control, rows.select("churn_risk").to_numpy(), alpha)
    churn = Estimate(*np.clip([found.effect, found.low, found.high], -1, 1))
    verdict: CampaignVerdict = (
        "worked" if churn.high < 0 else "harmed" if churn.low > 0 else "no_clear_effect"
    )
    value = None
    if has_revenue:
        expected = pl.coalesce("expected_value", pl.col("value") * (1 - pl.col("churn_risk")))
        known = rows.select(expected, "value").to_numpy()
        revenue = np.nan_to_num(rows["revenue"].to_numpy(), posinf=0, neginf=0)
        value = _times(estimate(revenue, is_control, known, alpha), treated, digits=2)
    return GroupResult(
        verdict=verdict,
        churn=ChurnEffect(
            treated=round(left[~is_control].mean(), 6),
            control=round(left[is_control].mean(), 6),
            **dict(_times(churn, 1, digits=6)),
        ),
        customers_kept=_times(churn, -treated, digits=1),
        value=value,
    )


def _times(each: Estimate, count: float, digits: int) -> Effect:
    low, effect, high = sorted(round(it * count, digits) for it in vars(each).values())
    return Effect(effect=effect, low=low, high=high)
