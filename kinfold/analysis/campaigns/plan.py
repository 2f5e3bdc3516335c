"""A new campaign's two groups, and what they could show."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from kinfold.analysis.campaigns.draw import hold_out
from kinfold.analysis.campaigns.estimate import smallest_effect
from kinfold.errors import InvalidInput
from kinfold.notices import Notice

DRAWN_BY = ("churn_risk", "value")

_LIKELY_AT_BEST = 0.5  # the share of the leavers that a very good campaign keeps
_HARDEST_RATE = 0.5  # at which an effect is hardest to show


@dataclass(frozen=True)
class Plan:
    is_control: pl.Series
    expected_churn: float
    smallest_effect: float
    warnings: list[Notice]


def plan_campaign(
    listed: pl.DataFrame, control_share: float, usual_rate: float | None, seed: int | None
) -> Plan:
    """`listed` has the `DRAWN_BY` figures. `usual_rate` is None unless the risks are chances."""
    control = round(listed.height * control_share)
    if min(control, listed.height - control) < 2:
        raise InvalidInput(
            "campaign_too_small",
            f"The list has {listed.height:,} active customers who are in no running campaign, "
            "which leaves fewer than two in a group. Raise `limit`, drop a filter, or move "
            "`control_share` towards a half.",
        )
    risks, values = (listed[name].fill_null(0).to_numpy() for name in DRAWN_BY)
    is_control = hold_out(risks, values, control, np.random.default_rng(seed))
    if usual_rate is None:
        chances = np.full(listed.height, _HARDEST_RATE)
    else:
        chances = listed["churn_risk"].fill_null(usual_rate).to_numpy()
    rate, smallest = float(chances.mean()), smallest_effect(chances, control)
    warnings = []
    if usual_rate is None:
        detail = (
            "This job does not say how many will leave, so `smallest_effect` is for a churn rate "
            f"of {rate:.0%}. At a low rate, even a good campaign may change less than that."
        )
        warnings.append(Notice(code="churn_rate_unknown", detail=detail))
    if smallest > _LIKELY_AT_BEST * rate:
        detail = (
            f"Left alone, about {rate:.1%} of these customers would leave, and a fall of less "
            f"than {100 * smallest:.1f} points will probably not show. Few campaigns keep even "
            "half of the leavers. Delete this one, and draw again with a higher `limit` or a "
            "`control_share` nearer a half."
        )
        warnings.append(Notice(code="too_small_to_tell", detail=detail))
    return Plan(pl.Series("is_control", is_control), round(rate, 4), round(smallest, 4), warnings)
