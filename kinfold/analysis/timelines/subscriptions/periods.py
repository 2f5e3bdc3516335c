"""A row per invoice or billing period. A customer has left when no paid period follows."""

from dataclasses import dataclass, replace

import numpy as np

from kinfold.analysis.timelines.subscriptions.calendar import Days, after_cycles
from kinfold.analysis.timelines.subscriptions.spans import LEAST_GRACE, Billing, Spans
from kinfold.analysis.timelines.subscriptions.spells import monthly_revenue
from kinfold.argsort import rising_order
from kinfold.cluster.kernel import kernel
from kinfold.cluster.landmarks import Floats, Indices
from kinfold.tables.prepare.subscriptions import SubscriptionRows
from kinfold.tables.values.billing import CYCLES, MONTH, Standing, shown_cycles
from kinfold.tables.values.coded import Mask

_MOST_GRACE = 28
_MOST_PRICES = 200
_TERMS = np.array([0, 7, 14, 30, 45, 60, 90])
_COMMONLY_UNPAID = 0.15  # more than payments that fail would explain


@dataclass(frozen=True)
class PaymentDays:
    """The distinct days on which each customer paid, by customer and then by day."""

    of_row: Indices  # each given row's entry
    is_first: Mask  # of a customer
    day: Days
    price: Floats

    @classmethod
    def of(cls, rows: SubscriptionRows, among: Mask) -> PaymentDays:
        days = rows.begin[among].astype(np.int64)
        keys = rows.customer[among].astype(np.int64) << 20 | days + (1 << 19)
        order = rising_order(keys)
        is_new = np.diff(keys := keys[order], prepend=-1) > 0
        of_row = np.empty_like(order)
        of_row[order] = np.cumsum(is_new) - 1
        price = np.bincount(of_row, np.nan_to_num(rows.price[among])).astype(float)
        is_first = np.diff(keys[is_new] >> 20, prepend=-1) > 0
        return cls(of_row, is_first, days[order[is_new]], price)

    @property
    def gap_after(self) -> Floats:
        """NaN for a customer's last."""
        return np.where(np.roll(self.is_first, -1), np.nan, np.roll(self.day, -1) - self.day)

    def own_cycles(self, usual: Floats) -> Floats:
        """The shortest `usual` cycle that the customer has kept to so far, at this price."""
        shown = shown_cycles(np.roll(self.gap_after, 1))
        shown[~np.isin(shown, usual)] = np.nan
        earlier = np.roll(self.price, 1)
        is_new = self.is_first | (self.price > 2 * earlier) | (earlier > 2 * self.price)
        return _least_so_far(shown, is_new)


def learn_periods(rows: SubscriptionRows, day: int) -> Billing:
    """The cycle that each price buys, and how late payments come."""
    terms = _terms(rows, day)
    # An unpaid invoice shows the rhythm of billing as well as a paid one.
    rows = replace(rows, days_to_pay=np.full(len(rows.begin), np.nan))
    is_paid = _is_paid(rows)
    payments = PaymentDays.of(rows, is_paid)
    # These stand in for a customer's own gaps, so they are learnt where there are none yet.
    cycles = shown_cycles(payments.gap_after)
    telling = np.isnan(payments.own_cycles(CYCLES)) & ~np.isnan(cycles)
    prices = np.unique(payments.price[telling])
    if len(prices) > _MOST_PRICES:
        prices = np.unique(np.quantile(payments.price[telling], np.linspace(0, 1, 21)))
    votes = np.zeros((len(prices), len(CYCLES)))
    np.add.at(
        votes, (_nearest(prices, payments.price[telling]), CYCLES.searchsorted(cycles[telling])), 1
    )
    voted = votes.any(axis=1)
    billing = Billing(
        "periods", prices=prices[voted], price_cycles=CYCLES[votes.argmax(axis=1)][voted]
    )

    until, ends = np.zeros(len(payments.day)), period_spans(rows, billing, day).until[is_paid]
    np.maximum.at(until, payments.of_row, ends.astype(float))  # slow unless the types agree
    until = -_least_so_far(-until, payments.is_first, include_first=True)
    late = payments.day + payments.gap_after - until
    renewed = late[late <= _MOST_GRACE]
    grace = int(
        np.clip(np.quantile(renewed, 0.999) if len(renewed) else 0, LEAST_GRACE, _MOST_GRACE)
    )
    settled = np.nan_to_num(late[until + grace < day], nan=np.inf)
    still_open = np.array([np.count_nonzero(settled > days) for days in range(grace + 1)])
    lapse_rates = (still_open[-1] + 1) / (still_open + 2)
    return replace(billing, grace=grace, lapse_rates=lapse_rates, terms=terms)


def _terms(rows: SubscriptionRows, day: int) -> int:
    """The usual payment terms that cover the age up to which invoices are commonly unpaid."""
    ages = (day - rows.begin).clip(min=0).astype(np.int64)
    is_unpaid = ~np.isnan(rows.days_to_pay)
    # Those that are never paid are as common at any age.
    never = is_unpaid[ages > _TERMS[-1]].sum() / max((ages > _TERMS[-1]).sum(), 1)
    excess = np.bincount(ages, is_unpaid - never - _COMMONLY_UNPAID)[: _TERMS[-1] + 1].cumsum()
    return int(_TERMS[_TERMS.searchsorted(excess.argmax())]) if excess.max() > 0 else 0


def period_spans(rows: SubscriptionRows, billing: Billing, day: int) -> Spans:
    """A period runs as long as its row says, or else its plan, its customer or its price."""
    begin, is_paid = rows.begin.astype(np.int64), _is_paid(rows)
    stated = np.where(rows.period_end > begin, rows.period_end - begin, np.nan)
    cycle = np.where(np.isnan(rows.cycle), shown_cycles(stated), rows.cycle)
    cycle = np.where(np.isnan(cycle), stated, cycle)
    if (unknown := np.isnan(cycle) & is_paid).any():
        payments = PaymentDays.of(rows, is_paid)
        by_price = np.full(len(payments.day), MONTH)
        if len(billing.prices):
            by_price = billing.price_cycles[_nearest(billing.prices, payments.price)]
        own = payments.own_cycles(np.append(billing.price_cycles, [MONTH, 12 * MONTH]))
        cycle[unknown] = np.where(np.isnan(own), by_price, own)[payments.of_row][unknown[is_paid]]
    cycle = np.nan_to_num(cycle, nan=MONTH)
    until = np.where(np.isnan(stated), after_cycles(begin, cycle), rows.period_end).astype(np.int64)
    # An unpaid invoice covers the days until it is due, and none once the grace is over too.
    due = begin + np.maximum(rows.days_to_pay, billing.terms)
    until = np.where(due <= day, np.minimum(until, due), until).astype(np.int64)
    gave_notice = np.isin(rows.standing, (Standing.ENDED, Standing.CANCELLING))
    gave_notice |= (rows.end >= begin) & (rows.end <= until + billing.grace)
    nobody = np.zeros(len(begin), bool)
    return Spans(
        begin=begin,
        until=until,
        is_paid=is_paid & ~(due + billing.grace < day),
        signup=np.fmin(rows.signup, begin).astype(np.int64),
        cycle=cycle,
        monthly=monthly_revenue(rows, cycle),
        notice_for=np.where(gave_notice, until, np.nan),
        is_trial=~is_paid & ~rows.is_void & (until > day),
        is_free=nobody,
        is_overdue=(rows.standing == Standing.OVERDUE) | (rows.days_to_pay == 0),
        left_undated=nobody,
    )


def _is_paid(rows: SubscriptionRows) -> Mask:
    """A free period is a trial until the customer has paid; after that it is a discount."""
    counts = ~rows.is_void & ~np.isin(rows.standing, (Standing.TRIAL, Standing.NEVER_STARTED))
    costs = counts & (rows.price != 0) & (rows.monthly != 0)
    first_paid = np.full(len(rows.ids), np.inf)
    np.minimum.at(first_paid, rows.customer[costs], rows.begin[costs])
    return np.asarray(counts & (rows.begin >= first_paid[rows.customer]))


def _nearest(prices: Floats, given: Floats) -> Indices:
    """The place of the sorted price that is nearest in ratio."""
    return np.searchsorted(np.sqrt(np.abs(prices[1:] * prices[:-1])), given)


def _least_so_far(values: Floats, is_new: Mask, include_first: bool = False) -> Floats:
    """The running minimum within each run, NaN until there is one."""
    least = values.copy() if include_first else np.where(is_new, np.nan, values)
    _run_minimum(least, is_new)
    return least


@kernel
def _run_minimum(values: Floats, is_new: Mask) -> None:
    for at in range(1, len(values)):
        if not is_new[at] and (np.isnan(values[at]) or values[at - 1] < values[at]):
            values[at] = values[at - 1]
