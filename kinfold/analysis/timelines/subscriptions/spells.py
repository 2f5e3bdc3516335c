"""A row per customer or subscription, from its start to its end."""

import re
from dataclasses import replace

import numpy as np

from kinfold.analysis.timelines.subscriptions.calendar import after_cycles, due_by
from kinfold.analysis.timelines.subscriptions.spans import OPEN, Billing, Spans
from kinfold.cluster.landmarks import Floats
from kinfold.tables.prepare.subscriptions import SubscriptionRows
from kinfold.tables.roles import names
from kinfold.tables.roles.subscriptions.spells import stopped_tenure
from kinfold.tables.values.billing import MONTH, Standing
from kinfold.tables.values.coded import Mask
from kinfold.tables.values.flow import flow_end

_LONGEST_TRIAL = 45
_RUNS = (Standing.RUNNING, Standing.CANCELLING, Standing.TRIAL, Standing.OVERDUE)
_NOTICE_WORDS = re.compile(r"cancel|churn|terminat|leav|resign")


def export_day(rows: SubscriptionRows) -> int:
    """The day up to which the file tells what has happened. Later ends are still to come."""
    starts = rows.begin.astype(np.int64)
    day, ends = flow_end(starts), rows.end[~np.isnan(rows.end)].astype(np.int64)

    def flow(first: int, last: int) -> np.ndarray:
        within = ends[(ends > day + first) & (ends <= day + last)]
        return np.array([len(within), len(np.unique(within))])

    # Where signups are rare, the last one may be some time before the export.
    recent = np.sort(starts[starts <= day])[-21:]
    latest = day + 3 * (day - recent[0]) // max(len(recent) - 1, 1)
    runs = np.isin(rows.standing, _RUNS)
    # Notices thin out within weeks. Ends that flow on are those of a business closed to signups.
    if len(ends) < 0.95 * len(starts) and (flow(45, 90) >= 0.4 * flow(-45, 0) + 3).all():
        latest = flow_end(ends)
    elif (ends > latest).any() and not (rows.end[runs] > day).any():
        return day  # some ends are still to come, and no status tells which
    # An end beside a running status is still to come. Take the day that most rows agree with.
    since = (rows.end > day) & (rows.end <= latest)
    votes = np.bincount((rows.end[since] - day).astype(np.int64), np.where(runs[since], -1, 1), 1)
    return day + int(votes.cumsum().argmax())


def with_ends_from_tenure(rows: SubscriptionRows, day: int) -> tuple[SubscriptionRows, str | None]:
    """A tenure that stops on leaving gives the day that the file lacks. Its name comes too."""
    left = np.select(
        [rows.standing == it for it in (Standing.ENDED, Standing.RUNNING)], [1, 0], np.nan
    )
    ages = day - rows.begin
    for column in rows.traits:
        tenures = column.to_numpy() if column.dtype.is_float() else None
        if tenures is not None and (unit := stopped_tenure(ages, tenures, left)):
            # Those who stayed show how it is rounded.
            offset = np.nanmedian((ages - tenures * unit)[left == 0])
            ends = np.clip(np.rint(rows.begin + tenures * unit + offset), rows.begin, day)
            return replace(rows, end=np.where(left == 1, ends, np.nan)), column.name
    return rows, None


def rewound(rows: SubscriptionRows, day: int) -> SubscriptionRows:
    """Without the ends and statuses that came after `day`."""
    ran = (rows.end > day) | (np.isin(rows.standing, _RUNS) & ~(rows.end <= day))
    return replace(
        rows,
        end=np.where(ran, np.nan, rows.end),
        standing=np.where(ran, Standing.RUNNING, rows.standing).astype(np.int8),
    )


def with_notices_served(rows: SubscriptionRows, exported: int, day: int) -> SubscriptionRows:
    """A status cannot show a return from an end that came after the export."""
    served = (rows.end >= exported) & (rows.end < day)
    served &= np.isin(rows.standing, _RUNS)
    return replace(rows, standing=np.where(served, Standing.ENDED, rows.standing).astype(np.int8))


def learn_spells(rows: SubscriptionRows, day: int, end_column: str | None) -> Billing:
    """What the file's ends and its prices of 0 mean."""
    has_ended, undated = _has_ended(rows, day), _left_undated(rows)
    is_dated = has_ended.sum() > undated.sum() or (end_column and not undated.any())
    running = ~has_ended & ~undated
    announced = np.mean(rows.end[running] > day) if running.any() else 0
    is_named = end_column and names.mentions(end_column, _NOTICE_WORDS)
    gone, free = has_ended | undated, _is_free(rows)
    were_brief = (rows.end - rows.begin)[gone & free] <= _LONGEST_TRIAL
    return Billing(
        "spells" if is_dated else "status",
        ends_are_terms=bool(announced > (0.5 if is_named else 0.15)),
        free_is_unpaid=bool(2 * len(were_brief) <= gone.sum() or were_brief.mean() >= 0.9),
    )


def spell_spans(rows: SubscriptionRows, billing: Billing, day: int) -> Spans:
    """As things stand on `day`."""
    standing, has_ended = rows.standing, _has_ended(rows, day)
    is_over = has_ended | _left_undated(rows) | (standing == Standing.NEVER_STARTED)
    in_trial = (standing == Standing.TRIAL) | (rows.trial_end > day) | (rows.end <= rows.trial_end)
    is_unpaid = rows.is_void | in_trial | (standing == Standing.NEVER_STARTED)
    is_unpaid |= _is_free(rows) & (billing.free_is_unpaid | ~is_over)
    is_trial = is_unpaid & ~is_over & (in_trial | (day - rows.begin <= _LONGEST_TRIAL))
    undated = _left_undated(rows) & ~is_unpaid

    begin = np.where(is_unpaid, rows.begin, np.fmax(rows.begin, rows.trial_end)).astype(np.int64)
    cycle = np.nan_to_num(rows.cycle, nan=MONTH)
    renewal = after_cycles(begin, cycle, due_by(begin, cycle, day))
    gave_notice = np.isin(standing, (Standing.ENDED, Standing.CANCELLING))
    will_end = (rows.end >= day) & ~has_ended  # a status may stay active through the last day
    gave_notice |= will_end & (not billing.ends_are_terms)
    last_day = np.select([will_end, rows.period_end > day], [rows.end, rows.period_end], renewal)
    return Spans(
        begin=begin,
        until=np.where(has_ended, np.fmax(rows.end, begin), OPEN).astype(np.int64),
        is_paid=~is_unpaid & ~undated,
        signup=begin,
        cycle=rows.cycle,
        monthly=monthly_revenue(rows, cycle),
        notice_for=np.where(gave_notice & ~is_over, last_day, np.nan),
        is_trial=is_trial,
        is_free=is_unpaid & ~is_over & ~is_trial,
        is_overdue=standing == Standing.OVERDUE,
        left_undated=undated,
    )


def monthly_revenue(rows: SubscriptionRows, cycle: Floats) -> Floats:
    """As the file gives it, or else the price spread over its cycle."""
    return np.where(np.isnan(rows.monthly), rows.price * MONTH / cycle, rows.monthly)


def _has_ended(rows: SubscriptionRows, day: int) -> Mask:
    """Someone who came back may keep the old end date beside a status that says active."""
    latest = np.full(len(rows.ids), -np.inf)
    np.maximum.at(latest, rows.customer, rows.begin)
    came_back = np.isin(rows.standing, _RUNS) & (rows.begin == latest[rows.customer])
    return np.asarray((rows.end <= day) & ~came_back)


def _left_undated(rows: SubscriptionRows) -> Mask:
    return np.asarray((rows.standing == Standing.ENDED) & np.isnan(rows.end))


def _is_free(rows: SubscriptionRows) -> Mask:
    return np.asarray((rows.price == 0) | (rows.monthly == 0))
