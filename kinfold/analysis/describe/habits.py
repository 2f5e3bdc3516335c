"""Recency, frequency and spend in words."""

from dataclasses import replace

from kinfold.analysis.describe.conditions import Condition, Sample, Scale, scale_conditions
from kinfold.analysis.features import Values
from kinfold.analysis.timelines.orders.history import COLUMN


def habit_scales(measures: tuple[str, ...], activity: Values) -> list[Scale]:
    """A scale for each of these measures of the sampled customers' `activity`."""
    # Totals are stated, rather than the rates that segments are built on: a reader can check them.
    stated = {
        "recency": ("recency", "time since last purchase", "day"),
        "frequency": ("purchase_days", "number of purchase days", ""),
        "lines": ("lines", "number of lines", ""),
        "spend": ("total_spend", "total spend", ""),
    }
    phrases = {
        "recency": ("bought recently", None, "not seen lately"),
        "frequency": ("occasional", None, "frequent"),
        "lines": ("few purchases", None, "many purchases"),
        "spend": ("low spend", "medium spend", "high spend"),
    }
    scales = []
    for name in measures:
        measure, words, unit = stated[name]
        scales.append(Scale(name, activity[:, COLUMN[measure]].copy(), words, unit, *phrases[name]))
    return scales


def habit_conditions(scales: list[Scale], sample: Sample, horizon: int) -> list[Condition]:
    """Low and high on each scale. A silence of a whole horizon is called by its name."""
    conditions = []
    for scale in scales:
        for one in scale_conditions(scale, sample):
            lapsed = scale.column == "recency" and scale.values[one.holds].min() >= horizon
            conditions.append(replace(one, phrase="lapsed") if lapsed else one)
    return conditions
