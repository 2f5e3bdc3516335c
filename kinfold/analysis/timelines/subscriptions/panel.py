"""A row per customer and month, or week. A customer has left when it is flagged, or the rows stop.

A row is known when its month is over, and the next is then due a month later. A flagged row may
already show the leaving, so it counts as missing: nothing in it is learnt from.
"""

from dataclasses import replace

import numpy as np

from kinfold.analysis.timelines.subscriptions.calendar import Days, after_cycles, is_first_of_month
from kinfold.analysis.timelines.subscriptions.periods import PaymentDays
from kinfold.analysis.timelines.subscriptions.spans import Billing, Spans
from kinfold.analysis.timelines.subscriptions.spells import monthly_revenue
from kinfold.tables.prepare.subscriptions import SubscriptionRows
from kinfold.tables.roles import names
from kinfold.tables.values.billing import MONTH, Standing, shown_cycles, unit_of
from kinfold.tables.values.coded import Mask
from kinfold.tables.values.flow import tally_days


def panel_calendar(rows: SubscriptionRows) -> Billing | None:
    """The step and the dating of the rows, if every customer has one on the same regular days."""
    days, _ = tally_days(rows.begin.astype(np.int64))
    if len(days) < 2 or not np.isnan(rows.period_end).all():
        return None
    steps = shown_cycles(np.diff(days))
    step = float(np.nanmin(steps, initial=np.inf))
    if np.mean(steps == step) < 0.8 or np.diff(days).min() < 0.85 * step:
        return None
    # Invoices may all be dated the first too, but a yearly payer then has one a year.
    payments = PaymentDays.of(rows, np.ones(len(rows.begin), bool))
    is_next = payments.gap_after < 1.5 * step
    starts = np.flatnonzero(payments.is_first)
    recurs, keeps_step = ~np.isnan(payments.gap_after[starts]), np.maximum.reduceat(is_next, starts)
    runs_longer = (rows.cycle > 1.5 * step) & (rows.begin < days[-1])
    if not recurs.any() or keeps_step[recurs].mean() < 0.97:
        return None
    if runs_longer.any() and is_next[payments.of_row][runs_longer].mean() < 0.5:
        return None
    by_start = step >= MONTH and bool(is_first_of_month(days).all())
    return Billing("panel", grace=0, step=step, dated_by_start=by_start)


def known_on(rows: SubscriptionRows, billing: Billing) -> SubscriptionRows:
    """With each row dated by the day on which it is complete."""
    if not billing.dated_by_start:
        return rows
    return replace(
        rows, begin=after_cycles(rows.begin.astype(np.int64), billing.step).astype(np.float64) - 1
    )


def learn_panel(rows: SubscriptionRows, calendar: Billing) -> Billing:
    """What the flag marks, and which column counts the tenure."""
    flagged = np.bincount(rows.customer, rows.standing == Standing.ENDED)
    counts = np.bincount(rows.customer)
    leavers = (flagged > 0) & (counts > 1)
    throughout = leavers.any() and np.mean((flagged == counts)[leavers]) > 0.9
    tenures = [
        column.name
        for column in rows.traits
        if column.dtype.is_float()
        and names.mentions(column.name, names.TENURE_WORDS)
        and varies_by_row(rows, column.to_numpy())
    ]
    return replace(
        calendar, flags_every_row=bool(throughout), tenure_column=min(tenures, default=None)
    )


def varies_by_row(rows: SubscriptionRows, values: np.ndarray) -> bool:
    """Whether more than a few customers have several values, as of each row's own day."""
    values = np.nan_to_num(values, nan=-np.inf)
    one = np.empty(len(rows.ids), values.dtype)
    one[rows.customer] = values
    return len(np.unique(rows.customer[values != one[rows.customer]])) > 0.01 * len(rows.ids)


def panel_spans(rows: SubscriptionRows, billing: Billing, last_day: int) -> Spans:
    """`rows` come from `known_on`. `last_day` is that of the file's last rows."""
    begin, nobody = rows.begin.astype(np.int64), np.zeros(len(rows.begin), bool)
    flagged = _flagged(rows, billing, last_day)
    is_trial = (rows.standing == Standing.TRIAL) & ~flagged
    signup = np.fmin(rows.signup, begin)
    if billing.tenure_column:
        tenure = rows.traits[billing.tenure_column].to_numpy() * unit_of(billing.tenure_column)
        signup = np.fmin(signup, np.where(np.isnan(rows.signup), begin - tenure, np.nan))
    until = next_rows_due(begin, billing)
    return Spans(
        begin=begin,
        until=until,
        is_paid=~flagged & ~is_trial & ~rows.is_void & (rows.standing != Standing.NEVER_STARTED),
        signup=np.rint(signup).astype(np.int64),
        cycle=rows.cycle,
        monthly=monthly_revenue(rows, np.full(len(begin), billing.step)),
        notice_for=np.where(rows.standing == Standing.CANCELLING, until, np.nan),
        is_trial=is_trial & (until > last_day),
        is_free=nobody,
        is_overdue=(rows.standing == Standing.OVERDUE) | (rows.days_to_pay == 0),
        left_undated=flagged,
    )


def next_rows_due(days: Days, billing: Billing, steps: Days | int = 1) -> Days:
    """The day of the rows so many steps on. The end of a month is followed by the next one's."""
    shift = is_first_of_month(days + 1).astype(np.int64)
    return after_cycles(days + shift, billing.step, steps) - shift


def _flagged(rows: SubscriptionRows, billing: Billing, last_day: int) -> Mask:
    flagged = np.asarray(rows.standing == Standing.ENDED)
    if billing.flags_every_row:
        last = np.full(len(rows.ids), -np.inf)
        np.maximum.at(last, rows.customer, rows.begin)
        flagged &= rows.begin == last[rows.customer]
    return flagged


def flags_look_ahead(rows: SubscriptionRows) -> bool:
    """Whether the flag means "has no row next month", which the last month cannot know yet."""
    days, _ = tally_days(rows.begin.astype(np.int64))
    flagged = rows.begin[rows.standing == Standing.ENDED]
    return len(flagged) >= 5 * len(days) and not (flagged == days[-1]).any()
