"""Recency, frequency and spend in a shopkeeper's words."""

from dataclasses import replace

import numpy as np

from kinfold.analysis.describe.conditions import Condition, Mask, Role, Sample, Scale, quantiles
from kinfold.analysis.describe.rules import LAPSED
from kinfold.analysis.describe.scales import sized_conditions
from kinfold.analysis.features import Values
from kinfold.analysis.timelines.orders.history import COLUMN, is_active

# Totals are stated, rather than the rates that segments are built on: a reader can check them.
_STATED = {
    "recency": ("recency", "time since last purchase", "day", "last purchase"),
    "frequency": ("purchase_days", "number of purchase days", "", None),
    "lines": ("lines", "number of lines", "", None),
    "spend": ("total_spend", "total spend", "", None),
}
_SPEND = {"very high": "top-spending", "very low": "low-spend", "medium": "mid-spend"}
_BASKETS = {"low": "light buyers", "high": "heavy buyers"}
_REGULAR = 5  # purchase days


def habit_scales(measures: tuple[str, ...], activity: Values) -> list[Scale]:
    """A scale for each of these measures of the sampled customers' `activity`."""
    return [
        Scale(name, activity[:, COLUMN[_STATED[name][0]]].copy(), *_STATED[name][1:])
        for name in measures
    ]


def habit_conditions(
    scales: list[Scale], activity: Values, sample: Sample, horizon: int
) -> list[Condition]:
    """Spend is high or low for this shop. Most words for timing mean the same in any shop."""
    conditions, by_name = [], {scale.column: scale for scale in scales}
    if spend := by_name.get("spend"):
        sized = sized_conditions(spend, sample, lambda size: _SPEND.get(size, f"{size}-spend"))
        conditions += [replace(one, role="spend") for one in sized]
    if lines := by_name.get("lines"):
        sized = sized_conditions(lines, sample, lambda size: _BASKETS.get(size.split()[-1], ""))
        conditions += [replace(one, role="habit") for one in sized if one.phrase]
    if "recency" in by_name:
        conditions += _timing(by_name["recency"], by_name["frequency"], activity, sample, horizon)
    return conditions


def _timing(
    recency: Scale, frequency: Scale, activity: Values, sample: Sample, horizon: int
) -> list[Condition]:
    silence, days, active = recency.values, frequency.values, is_active(activity)
    age, gap = activity[:, COLUMN["age"]], activity[:, COLUMN["usual_gap"]]
    half = max(horizon // 2, 1)
    is_quiet, is_regular = silence >= half, active & (days >= _REGULAR)
    [usual_gap] = quantiles(gap, sample.weights, np.array([0.5]))
    is_frequent, is_weekly = (days >= 3) & (gap < usual_gap), is_regular & (gap <= 10)

    def said(role: Role, phrase: str, claim: str, holds: Mask, appeal: float = 1) -> Condition:
        scale = recency if role == "stage" else frequency
        topic = (scale.column,)
        return Condition(scale.column, topic, phrase, claim, holds, scale, role=role, appeal=appeal)

    # Those who left long ago do not make the others quiet.
    stay_quiet = np.array(
        [2 * (is_quiet & active)[part].sum() >= active[part].sum() for part in sample.members]
    )
    return [
        replace(said("stage", LAPSED, "lapsed", ~active), needs=0.75),
        replace(said("stage", "quiet", f"silent for {half}+ days", is_quiet), only_for=stay_quiet),
        said("stage", "new", f"first bought in the last {horizon} days", age < horizon, 1.5),
        said("habit", "one-time buyers", "bought on one day only", days == 1, 1.5),
        said("habit", "occasional buyers", f"bought on up to {_REGULAR - 1} days", days < _REGULAR),
        said("habit", "repeat buyers", "bought on 2+ days", days >= 2, 0.8),
        said("habit", "recent buyers", f"bought in the last {half} days", silence < half, 0.7),
        said("habit", "frequent buyers", "bought more often than most", is_frequent, 0.9),
        said("habit", "regulars", f"active, and bought on {_REGULAR}+ days", is_regular, 1.2),
        said("habit", "weekly shoppers", "active, and buy every 10 days or sooner", is_weekly, 1.3),
    ]
