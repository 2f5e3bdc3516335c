"""Subscriptions for the back-test: to leave is for the spell that runs on a day to end."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinfold.analysis.describe.retention import Durations
from kinfold.analysis.features import Feature, Values
from kinfold.analysis.forecast.backtest import Cases, Design
from kinfold.analysis.related.related import Related
from kinfold.analysis.timelines.subscriptions.history import SubscriptionHistory
from kinfold.analysis.timelines.subscriptions.measures import Layout, measure
from kinfold.analysis.timelines.subscriptions.panel import next_rows_due
from kinfold.cluster.landmarks import Floats, Indices
from kinfold.tables.values.coded import Mask

SUBSCRIPTION_DESIGN = Design(
    training_rows=60_000,
    tested_leavers=100,
    simple_rule=None,
    keeps_weak_risks=True,
    advice="So there are no verdicts. The risks still say how many will leave, but hardly who: "
    "send columns about the customers' plans, use and payments.",
)
_MOST_CUT_OFFS = 24
_LEAST_STEP = 29  # not a whole month, so that the cut-offs fall on many days of the billing cycle
_MISSING_LEAVERS = 10


@dataclass(frozen=True)
class Window:
    """The days for which a file records who left."""

    history: SubscriptionHistory
    last_day: int

    @cached_property
    def first_day(self) -> int:
        """Exports often lack those who left long ago, and then all who are older have stayed."""
        spans = self.history.spans
        begin, until = spans.begin[spans.is_paid], spans.until[spans.is_paid]
        ends = np.sort(until[until <= self.last_day])
        if self.history.billing.is_prepaid or not len(ends):
            return int(begin.min(initial=self.last_day))
        first = int(ends[len(ends) // 200]) - 1  # a few may have slipped through
        before = np.maximum(np.minimum(until, first) - begin, 0).sum()
        since = np.maximum(np.minimum(until, self.last_day) - np.maximum(begin, first), 0).sum()
        expected = len(ends) * before / max(since, 1)
        is_cut = expected > _MISSING_LEAVERS + len(ends) / 20 and first - begin.min() > 90
        return first if is_cut else int(begin.min())

    @cached_property
    def is_followed_from_signup(self) -> Mask:
        """Those on a log's first rows joined at some unknown time before, if they are a crowd."""
        history = self.history
        if not history.billing.is_prepaid:
            return np.asarray(history.signup >= self.first_day)
        spans, first = history.spans, history.first_paid
        cycles = (spans.begin[first] - self.first_day) / np.maximum(spans.until - spans.begin, 1)[
            first
        ]
        is_crowd = np.count_nonzero(cycles < 1) > 2 * np.count_nonzero((cycles >= 1) & (cycles < 2))
        return np.asarray((cycles >= 1) | (not is_crowd))

    def durations(self) -> Durations:
        """Each customer's first spell."""
        history = self.history
        first, signup = history.first_paid, history.signup
        end = history.spell_end[first]
        has_left = end + history.billing.wait <= self.last_day
        seen_from = np.maximum(history.spans.begin[first], self.first_day)
        durations = np.minimum(end, self.last_day) - signup
        entry = np.where(self.is_followed_from_signup, 0, seen_from - signup)
        known = self.is_followed_from_signup | ((entry > 0) & (durations > entry))
        rows = np.flatnonzero(known & history.spans.is_paid[first] & (durations >= 0))
        return Durations(rows, durations[rows], has_left[rows], entry[rows])

    def end_of(self, day: int, horizon: int) -> int:
        """The last day of the horizon after `day`. In a panel it is a day that has rows."""
        billing = self.history.billing
        if billing.form != "panel":
            return day + horizon
        return int(next_rows_due(np.array([day]), billing, round(horizon / billing.step))[0])

    def complete_by(self, day: int, horizon: int) -> int:
        """The latest day whose horizon's leavers are all known on `day`."""
        return self.end_of(day - self.history.billing.wait, -horizon)

    def left(self, day: int, horizon: int, customers: Indices) -> Floats | None:
        """1 or 0 for those who were paid up on `day`, and NaN for others. None if too soon."""
        end = self.end_of(day, horizon)
        if end + self.history.billing.wait > self.last_day or day < self.first_day:
            return None
        state = self.history.on(day, customers)
        return np.where(state.paid_until > day, self.history.spell_end[state.latest] <= end, np.nan)


@dataclass(frozen=True)
class SubscriptionTimelines:
    window: Window
    layout: Layout
    traits: Values  # encoded, for each row of the history
    horizon: int
    related: Related

    design = SUBSCRIPTION_DESIGN

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.layout.features

    @property
    def days_covered(self) -> int:
        return self.window.last_day - self.window.first_day

    @property
    def last_cut_off(self) -> int:
        return self.window.complete_by(self.window.last_day, self.horizon)

    def cut_offs_before(self, day: int) -> list[int]:
        latest, billing = self.window.complete_by(day, self.horizon), self.window.history.billing
        if billing.form == "panel":
            steps = np.arange(_MOST_CUT_OFFS) * max(round(self.horizon / 3 / billing.step), 1)
            days = next_rows_due(np.full(len(steps), latest), billing, -steps)
        else:
            days = latest - np.arange(_MOST_CUT_OFFS) * max(self.horizon // 3, _LEAST_STEP)
        return [int(day) for day in days if day >= self.window.first_day]

    def cases(self, day: int, customers: Indices) -> Cases:
        history, end = self.window.history, self.window.end_of(day, self.horizon)
        customers = customers[history.on(day, customers).paid_until > day]
        state = history.on(day, customers)
        measures = measure(history, state, customers, day, self.horizon)
        return Cases(
            customers,
            self.layout.matrix(
                self.traits[state.main], measures | self.related.by_name(day, customers)
            ),
            np.asarray(history.spell_end[state.latest] <= end, np.float64),
            np.zeros(len(customers), bool),
            (state.paid_until <= end) | (not history.billing.is_prepaid),
            np.zeros(len(customers)),
        )
