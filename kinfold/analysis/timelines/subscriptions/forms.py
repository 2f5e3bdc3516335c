"""Which form a subscription file has, the day that it stands for, and its spans on that day."""

from dataclasses import dataclass, replace

import numpy as np

from kinfold.analysis.options import ChurnOptions, Options
from kinfold.analysis.timelines.subscriptions import panel, periods, spells
from kinfold.analysis.timelines.subscriptions.spans import Billing, Spans
from kinfold.errors import InvalidInput
from kinfold.notices import Notice
from kinfold.tables.prepare.subscriptions import SubscriptionRows
from kinfold.tables.values.billing import Standing
from kinfold.tables.values.dates import day_number, to_date
from kinfold.tables.values.flow import flow_end

_MOST_DAYS_PAST = 31
_SIGNUPS_AHEAD, _NOTICES_AHEAD = 3, 14  # days by which each may put the guessed day too late


@dataclass(frozen=True)
class KnownRows:
    """The rows that were known on the job's day."""

    rows: SubscriptionRows
    billing: Billing
    as_of: int
    last_day: int  # up to which the file tells who left; `as_of` may be a little later
    tenure_used: str | None = None  # the column that gave the days of leaving


def rows_known_on_the_day(rows: SubscriptionRows, options: Options) -> KnownRows:
    """Recognise the form, drop what came after the job's day, and learn how the business bills."""
    if options.columns.date is None:
        return _of_spells(rows, options)
    calendar = panel.panel_calendar(rows)
    if calendar:
        rows = panel.known_on(rows, calendar)
    days = rows.begin.astype(np.int64)
    last_day = int(days.max()) if calendar else flow_end(days)
    as_of = _checked_day(options.churn, rows, last_day)
    if calendar and panel.flags_look_ahead(rows):
        rows = replace(rows, standing=np.full_like(rows.standing, Standing.NOT_SAID))
    if as_of < last_day and not calendar:  # a status and an end date are today's
        said = np.isin(rows.standing, (Standing.TRIAL, Standing.NEVER_STARTED))
        standing = np.where(said, rows.standing, Standing.NOT_SAID).astype(np.int8)
        rows = replace(rows, standing=standing, end=np.where(rows.end > as_of, np.nan, rows.end))
    rows = _until(rows, as_of)
    if calendar:
        return KnownRows(rows, panel.learn_panel(rows, calendar), as_of, int(rows.begin.max()))
    last_day = min(as_of, last_day)
    return KnownRows(rows, periods.learn_periods(rows, last_day), as_of, last_day)


def spans_of(rows: SubscriptionRows, billing: Billing, day: int) -> Spans:
    """The spans of rows that are known up to `day`."""
    if billing.form == "panel":
        return panel.panel_spans(rows, billing, day)
    if billing.form == "periods":
        return periods.period_spans(rows, billing, day)
    return spells.spell_spans(rows, billing, day)


def _of_spells(rows: SubscriptionRows, options: Options) -> KnownRows:
    exported, tenure = spells.export_day(rows), None
    if options.columns.end is None:
        rows, tenure = spells.with_ends_from_tenure(rows, exported)
    asked = day_number(options.churn.as_of) if options.churn.as_of else exported
    last_day = int(rows.end[rows.end <= asked].max(initial=exported))
    as_of = _checked_day(options.churn, rows, last_day)
    if as_of < _earliest_export(rows, exported):
        if np.isnan(rows.end).all() and (rows.standing == Standing.ENDED).any():
            raise InvalidInput(
                "as_of_too_early",
                f"The statuses are those of {to_date(exported)} or later, and without end dates "
                "nothing shows how they stood before. Leave churn.as_of out, or set columns.end.",
            )
        rows = spells.rewound(rows, as_of)
    rows = _until(rows, as_of)
    billing = spells.learn_spells(rows, as_of, options.columns.end or tenure)
    if not billing.ends_are_terms:
        rows = spells.with_notices_served(rows, exported, as_of)
    return KnownRows(rows, billing, as_of, min(as_of, last_day), tenure)


def _earliest_export(rows: SubscriptionRows, guessed: int) -> int:
    """Signups date an export closely, but the ends after the last one may be notices."""
    last_signup = flow_end(rows.begin.astype(np.int64))
    return max(last_signup - _SIGNUPS_AHEAD, guessed - _NOTICES_AHEAD)


def _checked_day(churn: ChurnOptions, rows: SubscriptionRows, last_day: int) -> int:
    if churn.as_of is None:
        return last_day
    as_of, first = day_number(churn.as_of), int(rows.begin.min())
    if as_of < first:
        raise InvalidInput(
            "as_of_too_early",
            f"churn.as_of is before the first subscription, on {to_date(first)}. Give a later day.",
        )
    if as_of > last_day + _MOST_DAYS_PAST:
        raise InvalidInput(
            "as_of_too_late",
            f"churn.as_of is {as_of - last_day:,} days after the file ends, on "
            f"{to_date(last_day)}, and it does not show who has left since. Leave it out, or "
            "send a newer export.",
        )
    return as_of


def _until(rows: SubscriptionRows, as_of: int) -> SubscriptionRows:
    if not (later := rows.begin > as_of).any():
        return rows
    kept, count = rows.only(~later), int(later.sum())
    detail = (
        f"{count:,} rows that begin after {to_date(as_of)}, the job's day, were left out, and with "
        f"them {len(rows.ids) - len(kept.ids):,} customers who had not started by then."
    )
    return replace(
        kept, notices=[*rows.notices, Notice(code="after_as_of", detail=detail, count=count)]
    )
