"""A shop's log for the back-test: to leave is to buy nothing for a whole horizon.

Someone who buys seldom but punctually must also have missed the purchase that was due.
"""

from dataclasses import dataclass

import numpy as np

from kinfold.analysis.features import Feature
from kinfold.analysis.forecast.backtest import Cases, Design
from kinfold.analysis.related.extras import NO_EXTRAS, Extras
from kinfold.analysis.timelines.orders.history import (
    COLUMN,
    MEASURES,
    OrderHistory,
    can_lapse,
    is_active,
)
from kinfold.cluster.landmarks import Indices

HORIZONS = (7, 14, 30, 60, 90, 120, 180, 270, 365)
_MOST_CUT_OFFS = 8


@dataclass(frozen=True)
class OrderTimelines:
    history: OrderHistory
    first_day: int
    last_day: int  # that the log covers: days past it would pass for days without purchases
    horizon: int
    extras: Extras = NO_EXTRAS

    design = Design(
        training_rows=20_000,
        tested_leavers=0,
        simple_rule="recency",
        keeps_weak_risks=False,
        advice="So there are no risks or verdicts. Try another churn.horizon_days, or send a "
        "customer table with a column that says who churned.",
    )

    @property
    def features(self) -> tuple[Feature, ...]:
        return (*(Feature(name, "number") for name in MEASURES), *self.extras.features)

    @property
    def days_covered(self) -> int:
        return self.last_day - self.first_day

    @property
    def last_cut_off(self) -> int:
        return self.last_day - self.horizon

    def cut_offs_before(self, day: int) -> list[int]:
        latest, half = day - self.horizon, self.horizon // 2
        if latest < self.first_day:
            return []
        return list(range(latest, self.first_day + half, -max(half, 1))[:_MOST_CUT_OFFS]) or [
            latest
        ]

    def cases(self, day: int, customers: Indices) -> Cases:
        values = self.history.activity(day, self.horizon, customers)
        values = self.extras.after(values, day, customers)
        can_leave = can_lapse(values, self.horizon)
        left = self.history.stayed_away(day, self.horizon, customers) * can_leave
        spent = self.history.spent(day, self.horizon, customers)
        everyone = Cases(customers, values, left, ~is_active(values), can_leave, spent)
        return everyone.where(~np.isnan(values[:, COLUMN["recency"]]))


def choose_horizon(history: OrderHistory, as_of: int) -> int:
    """The shortest round horizon that is longer than nine in ten gaps between purchases.

    It shrinks to a quarter of the log, to leave room for training, but not to the median gap.
    """
    gaps, weights = history.gaps()
    room = (as_of - history.days.min()) / 4
    median, long = 0, HORIZONS[-1]
    if len(gaps):
        # Rounded, so that the order of summation cannot decide a tie.
        reached = np.round(np.cumsum(np.bincount(gaps, weights)) / weights.sum(), 9)
        median, long = np.searchsorted(reached, [0.5, 0.9])
    allowed = [days for days in HORIZONS if days > median] or [HORIZONS[-1]]
    fitting = [days for days in allowed if days <= room] or allowed[:1]
    return next((days for days in fitting if days > long), fitting[-1])
