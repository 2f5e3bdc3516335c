"""Each customer's subscriptions in order, and how they stood on any day."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinfold.analysis.timelines.subscriptions.calendar import Days
from kinfold.analysis.timelines.subscriptions.spans import OPEN, Billing, Spans
from kinfold.argsort import rising_order
from kinfold.cluster.kernel import kernel
from kinfold.cluster.landmarks import Floats, Indices
from kinfold.tables.values.coded import Codes, Mask

NONE = -1
_COMPARED_DAYS = 91  # recurring revenue is set against that of so long before


@dataclass(frozen=True)
class State:
    """Customers on one day, from the rows that had begun by then. Rows are those of the history."""

    main: Indices  # the row that describes each: the plan rather than an add-on
    latest: Indices  # the paid row that began last, or NONE for those who had never paid
    renewing: Indices  # the row whose cycle decides when they next pay
    paid_until: Days
    monthly: Floats  # over the rows that run; for those who have gone, over their last ones
    monthly_before: Floats
    lines: Days

    @property
    def has_paid(self) -> Mask:
        return self.latest > NONE


class SubscriptionHistory:
    """The spans by customer and then by day, joined into spells across gaps within the grace."""

    def __init__(
        self, customer: Codes, customers: int, spans: Spans, billing: Billing, rank: Floats
    ) -> None:
        """Of a customer's rows that run together, the one of highest `rank` is the main one."""
        self.billing = billing
        keys = customer.astype(np.int64) << 20 | spans.begin + (1 << 19)
        self.order = rising_order(keys)  # each row's place in the file
        self.spans = spans = Spans(*(array[self.order] for array in vars(spans).values()))
        self.owner, self._rank = customer[self.order], rank[self.order]
        self.starts = np.r_[0, np.cumsum(np.bincount(customer, minlength=customers))]
        joined = np.zeros((5, len(keys)), np.int64)
        _join(self.starts, spans.begin, spans.until, spans.is_paid, billing.grace, joined)
        # For each paid row: its spell, the spells before that, and how late it came.
        self.spell_start, self.spell_end, self.returns, self.days_late, billed_until = joined
        self._billed_until = billed_until if billing.form == "periods" else spans.until

    @cached_property
    def first_paid(self) -> Indices:
        """Each customer's first paid row, or else their first row."""
        rows = np.where(self.spans.is_paid, np.arange(len(self.owner)), len(self.owner))
        first = np.minimum.reduceat(rows, self.starts[:-1])
        return np.where(first < len(self.owner), first, self.starts[:-1])

    @cached_property
    def signup(self) -> Days:
        return self.spans.signup[self.first_paid]

    def on(self, day: int, customers: Indices | None = None) -> State:
        customers = np.arange(len(self.starts) - 1) if customers is None else customers
        rows, money = np.empty((5, len(customers)), np.int64), np.empty((2, len(customers)))
        spans, known_until = self.spans, OPEN if self.billing.is_prepaid else day + 1
        _stand(
            self.starts,
            spans.begin,
            spans.until,
            self._billed_until,
            spans.is_paid,
            spans.monthly,
            self._rank,
            customers,
            day,
            known_until,
            rows,
            money,
        )
        return State(rows[0], rows[1], rows[2], rows[3], money[0], money[1], rows[4])

    def any_row(self, marked: Mask) -> Mask:
        """The customers who have such a row."""
        return np.asarray(np.logical_or.reduceat(marked, self.starts[:-1]))


@kernel
def _join(starts: Indices, begin: Days, until: Days, is_paid: Mask, grace: int, out: Days) -> None:
    for customer in range(len(starts) - 1):
        first, stop = starts[customer], starts[customer + 1]
        spell_start, paid_until, returns, late, last_begin = 0, -OPEN, -1, 0, -OPEN
        for row in range(first, stop):
            if is_paid[row]:
                if begin[row] > paid_until + grace:
                    spell_start, returns, late = begin[row], returns + 1, 0
                elif begin[row] > last_begin:
                    late = max(begin[row] - paid_until, 0)
                paid_until, last_begin = max(paid_until, until[row]), begin[row]
            out[0, row], out[1, row], out[2, row], out[3, row] = (
                spell_start,
                paid_until,
                returns,
                late,
            )
        following, later = NONE, NONE
        for row in range(stop - 1, first - 1, -1):
            out[4, row] = until[row]
            if not is_paid[row]:
                continue
            if following != NONE and out[2, following] == out[2, row]:
                out[1, row] = out[1, following]
            if following != NONE and begin[following] > begin[row]:
                later = following
            # An invoice sent shortly before the period ends replaces it, and adds no revenue.
            early = min(31, (until[row] - begin[row]) // 3)
            if later != NONE and 0 < until[row] - begin[later] <= early:
                out[4, row] = begin[later]
            following = row


@kernel
def _stand(
    starts: Indices,
    begin: Days,
    until: Days,
    billed_until: Days,
    is_paid: Mask,
    monthly: Floats,
    rank: Floats,
    customers: Indices,
    day: int,
    known_until: int,
    rows: Days,
    money: Floats,
) -> None:
    for at in range(len(customers)):
        first = stop = starts[customers[at]]
        latest, renewing, paid_until = NONE, NONE, -OPEN
        while stop < starts[customers[at] + 1] and begin[stop] <= day:
            if is_paid[stop]:
                reach = min(until[stop], known_until)
                if reach > paid_until or (reach == paid_until and rank[stop] >= rank[renewing]):
                    renewing, paid_until = stop, reach
                latest = stop
            stop += 1
        main, now, before, lines = NONE, 0.0, 0.0, 0
        seen = min(day, paid_until - 1)
        for row in range(first, stop):
            if is_paid[row] and begin[row] <= seen < billed_until[row]:
                now, lines = now + monthly[row], lines + 1
                if main == NONE or rank[row] >= rank[main]:
                    main = row
            if is_paid[row] and begin[row] <= seen - _COMPARED_DAYS < billed_until[row]:
                before += monthly[row]
        if main == NONE:
            main = max(stop - 1, first) if latest == NONE else renewing
            now, lines = monthly[main], 1
        rows[0, at], rows[1, at], rows[3, at], rows[4, at] = main, latest, paid_until, lines
        rows[2, at] = main if latest == NONE else renewing
        money[0, at], money[1, at] = now, before
