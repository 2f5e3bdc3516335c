"""Whether a file records subscriptions, and the parts that its columns then play.

Its rows are either *periods* (an invoice, a billing period or a month each, with the role `date`)
or *spells* (a customer or a subscription each, from its `start` to its `end`). Names propose
columns, and their values decide.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinfold.tables.roles import names
from kinfold.tables.roles.log import Parts
from kinfold.tables.roles.sample import ColumnSample, best, ranked
from kinfold.tables.schema import Role
from kinfold.tables.values.billing import (
    MONTH,
    Standing,
    days_to_pay,
    shown_cycles,
    stated_cycle,
    stated_standing,
    tenure_unit,
)
from kinfold.tables.values.cells import parse_boolean, text
from kinfold.tables.values.labels import has_left, means_left, says_stayed
from kinfold.tables.values.typed import typed

Numbers = NDArray[np.float64]  # NaN for a blank; a date is its days since 1970

_HISTORY_ROWS = 50_000
_NEARLY_ALL = 0.95


@dataclass(frozen=True)
class _Rows:
    """All the rows of some customers."""

    owners: NDArray[np.uint32]
    values: Callable[[ColumnSample], Numbers]
    cells: Callable[[ColumnSample], pl.Series]

    def varies(self, sample: ColumnSample) -> bool:
        """Whether a customer's rows usually differ in it."""
        pairs = pl.DataFrame([pl.Series("owner", self.owners), self.cells(sample)]).n_unique()
        return pairs >= 1.5 * len(np.unique(self.owners))

    def next_days(self, days: Numbers, *keys: Numbers) -> Numbers:
        """For each row, the next later day among its customer's rows that have the same keys."""
        frame = pl.DataFrame([self.owners, *keys, days], nan_to_null=True)
        *by, day = frame.columns
        distinct = frame.drop_nulls(day).unique().sort(day)
        following = distinct.with_columns(next=pl.col(day).shift(-1).over(by))
        joined = frame.join(following, frame.columns, "left", maintain_order="left")
        return joined["next"].to_numpy()


def subscription_parts(
    found: list[ColumnSample],
    sales: Parts,
    customer: ColumnSample | None,
    label: ColumnSample | None,
    whole: pl.LazyFrame,
    height: int,
    *,
    is_log: bool,
    insist: bool,
) -> Parts | None:
    """The parts, or None if these are no subscriptions and the caller does not `insist`.

    `sales` are the parts that the columns would play in a shop's log, and `is_log` says whether
    the file would pass for one. `whole` holds the file's `height` rows.
    """
    dates = [sample for sample in found if sample.column.type == "date"]
    if not dates:
        return {} if insist else None
    rows = _some_customers(found, customer, whole, height)
    recurs = len(rows.owners) >= 1.5 * len(np.unique(rows.owners))
    parts = _period_parts(found, dates, sales, rows, label, insist) if recurs else None
    if parts is None:
        parts = _spell_parts(found, dates, rows, label, insist)
        is_billed = best(found, (*names.INTERVAL, *names.RECURRING_REVENUE, *names.SUBSCRIPTION_ID))
        is_sale = "order_id" in sales or (
            parts and parts.get("start") is sales.get("date") and not (label or is_billed)
        )
        if parts is None or (is_log and is_sale and not insist):
            return None
    free = [sample for sample in found if sample not in (customer, *parts.values())]
    further: dict[Role, ColumnSample | None] = {
        "customer_id": customer,
        "interval": _interval(free),
        "trial_end": best(free, names.TRIAL_END, "date"),
        **_money(free, sales),
    }
    return parts | _found(further)


def _found(parts: dict[Role, ColumnSample | None]) -> Parts:
    return {role: sample for role, sample in parts.items() if sample}


def _some_customers(
    found: list[ColumnSample], customer: ColumnSample | None, whole: pl.LazyFrame, height: int
) -> _Rows:
    """A sample of rows would miss most of each customer's history."""
    frame = pl.DataFrame([sample.cells for sample in found])
    if customer and frame.height < height:
        owner = pl.col(customer.cells.name).cast(pl.String)
        frame = whole.filter(owner.hash(0) % -(-height // _HISTORY_ROWS) == 0).collect()
    owners = np.arange(frame.height, dtype=np.uint32)
    if customer:
        frame = frame.filter(text(frame[customer.cells.name]).is_not_null())
        owners = text(frame[customer.cells.name]).rank("dense").to_numpy()

    @cache
    def values(sample: ColumnSample) -> Numbers:
        parsed = typed(frame[sample.cells.name], sample.column)
        numbers = parsed.to_physical().cast(pl.Float64).to_numpy()
        is_date = sample.column.type == "date"
        return np.where(is_believable(numbers), numbers, np.nan) if is_date else numbers

    return _Rows(owners, values, lambda sample: frame[sample.cells.name])


def is_believable(days: NDArray[np.number]) -> NDArray[np.bool_]:
    """Databases write "never" as a day in 1900 or 9999, or as the first of 1970."""
    return np.asarray((days > -25_000) & (days < 45_000) & (days != 0))


def _period_parts(
    found: list[ColumnSample],
    dates: list[ColumnSample],
    sales: Parts,
    rows: _Rows,
    label: ColumnSample | None,
    insist: bool,
) -> Parts | None:
    """Rows are periods if each one's end is the next one's start, or if they keep to a cycle."""
    moving = [it for it in dates if rows.varies(it) and it.filled >= 0.8 * len(it.cells)]
    if not moving:
        return None
    candidates = [
        *ranked(moving, names.PERIOD_START),
        *(it for it in moving if it is sales.get("date")),
        *sorted(moving, key=lambda it: (np.nanmean(rows.values(it)), names.words(it.name))),
    ]
    parts: Parts = {"date": candidates[0]}
    days = rows.values(candidates[0])
    following = rows.next_days(days)
    if np.count_nonzero(~np.isnan(following)) < 10:
        return None

    def follows_on(end: ColumnSample) -> float:
        ends = rows.values(end)
        both = ~np.isnan(ends - following)
        meets = (np.abs(following - ends) <= 5) & (ends - days >= 6)
        return float(meets[both].mean()) if both.any() else 0

    ends = [it for it in moving if it is not parts["date"]]
    ends = [it for it in ends if not names.mentions(it.name, names.NOT_PERIOD_END_WORDS)]
    end = max(ranked(ends, names.PERIOD_END) or ends, key=follows_on, default=None)
    if end and follows_on(end) >= (0.2 if names.says(end.name, names.PERIOD_END) else 0.6):
        parts["period_end"] = end
    elif not _keeps_to_a_cycle(rows, days, following, sales.get("amount"), found, label) and (
        not insist or best(dates, names.END)
    ):
        return None

    fixed = [it for it in dates if not rows.varies(it)]
    start = best(fixed, names.START)
    further: dict[Role, ColumnSample | None] = {"start": start, "end": best(fixed, names.END[:1])}
    if label and not _is_of_payments(label):
        further["churn"] = label
    return parts | _found(further)


def _keeps_to_a_cycle(
    rows: _Rows,
    days: Numbers,
    following: Numbers,
    amount: ColumnSample | None,
    found: list[ColumnSample],
    label: ColumnSample | None,
) -> bool:
    """Mostly, where a column speaks of subscriptions. Else it takes the calendar to show them."""
    is_billed = bool(_interval(found) or best(found, names.RECURRING_REVENUE))
    if not is_billed and best(found, (*names.PRODUCT, *names.CATEGORY, "order(id|no|number)?")):
        return False
    is_billed |= label is not None and not _is_of_payments(label)

    def regular(following: Numbers) -> float:
        gaps = (following - days)[~np.isnan(following)]
        cycles = shown_cycles(gaps)
        monthly = gaps[cycles == MONTH]
        # Shoppers keep to weeks. And in a shop's totals by month, they skip one and come back.
        is_by_weeks = len(monthly) and np.mean(monthly == 28) > 0.5
        skips = np.count_nonzero(cycles == 2 * MONTH) > 0.05 * len(gaps)
        if not len(gaps) or (not is_billed and (is_by_weeks or skips)):
            return 0
        return float(np.mean(cycles >= (0 if is_billed else MONTH)))

    if regular(following) >= (0.6 if is_billed else 0.9):
        return True
    if amount is None:
        return False
    # An add-on has a cycle of its own, and a price that tells it from the plan.
    same_price = rows.next_days(days, rows.values(amount))
    repeats = np.count_nonzero(~np.isnan(same_price)) / np.count_nonzero(~np.isnan(following))
    return bool(repeats >= 0.7 and regular(same_price) >= 0.7)


def _is_of_payments(label: ColumnSample) -> bool:
    """Invoices are cancelled too; only a subscription is also active."""
    is_status = names.says(label.name, (*names.STANDING, *names.STATUS[:1]))
    return is_status and not any(map(says_stayed, label.probe))


def _spell_parts(
    found: list[ColumnSample],
    dates: list[ColumnSample],
    rows: _Rows,
    label: ColumnSample | None,
    insist: bool,
) -> Parts | None:
    """Rows are spells if they have a start, and an end or a status that depends on their age."""
    start = _start(dates, rows)
    if start is None:
        return {} if insist else None
    parts = _found({"start": start, "churn": label})
    starts, left = rows.values(start), _left(label, rows)
    others = [it for it in dates if it is not start and not names.says(it.name, names.TRIAL_END)]
    if end := _end(others, rows, starts, left):
        parts["end"] = end
    if renewal := best([it for it in others if it is not end], names.PERIOD_END[:1]):
        parts["period_end"] = renewal
    if end or insist:
        return parts
    if label is None or left is None:
        return None
    ages = np.nanmax(starts) - starts
    measures = [rows.values(it) for it in found if it.column.type == "number"]
    is_billing_export = label.column.type == "category" and (
        len(np.unique(rows.owners)) < 0.99 * len(rows.owners)
        or any(stated_standing(it) in (Standing.TRIAL, Standing.CANCELLING) for it in label.probe)
    )
    is_all_time = _grows_with_age(ages, left) or any(
        stopped_tenure(ages, tenures, left) for tenures in measures
    )
    return parts if is_all_time or is_billing_export else None


def _start(dates: list[ColumnSample], rows: _Rows) -> ColumnSample | None:
    """By name, or else the one that comes before all the others, and not by a lifetime."""
    full = [it for it in dates if it.filled >= 0.8 * len(it.cells)]
    if named := best(full, names.START):
        return named
    plain = [it for it in full if not names.mentions(it.name, names.NOT_START_WORDS)]
    for sample in sorted(plain, key=lambda it: -np.nanmean(rows.values(it))):
        later = [rows.values(it) - rows.values(sample) for it in dates if it is not sample]
        later = [it[~np.isnan(it)] for it in later if abs(np.nanmedian(it)) < 15 * 365]
        if all(np.mean(it >= 0) >= _NEARLY_ALL for it in later):
            return sample
    return None


def _left(label: ColumnSample | None, rows: _Rows) -> Numbers | None:
    """1 for left and 0 for a running subscription, if the label's own words say which."""
    if label is None or (positive := means_left(label.column, label.cells)) is None:
        return None

    def outcome(status: str | None) -> float:
        if status is None or stated_standing(status) not in (Standing.RUNNING, Standing.ENDED):
            return np.nan
        return np.nan if (left := has_left(status, positive)) is None else left

    statuses = text(rows.cells(label)).to_list()
    outcomes = {status: outcome(status) for status in set(statuses)}
    return np.array([outcomes[status] for status in statuses], np.float64)


def _end(
    dates: list[ColumnSample], rows: _Rows, starts: Numbers, left: Numbers | None
) -> ColumnSample | None:
    """The date that has passed for those who left, and for nobody else."""
    last_start, scores = np.nanmax(starts), {}
    for sample in dates:
        ends = rows.values(sample)
        lasted = (ends - starts)[~np.isnan(ends - starts)]
        if not len(lasted) or np.mean(lasted >= 0) < 0.9:
            continue
        has_passed, rank = ends <= last_start, names.rank(sample.name, names.END)
        if left is not None and np.nanmin(left, initial=1) < np.nanmax(left, initial=0):
            # Blank for those who stay, or else still to come.
            says = np.where(np.isnan(ends[left == 0]).mean() >= 0.5, ~np.isnan(ends), has_passed)
            agreement = says[left == 1].mean() + (~says[left == 0]).mean() - 1
            is_activity = names.mentions(sample.name, names.ACTIVITY_WORDS)
            if agreement >= (0.5 if rank is not None else 0.9) and not is_activity:
                scores[sample] = (round(agreement, 2), rank is not None)
        elif rank is not None and (rank == 0 or has_passed.any()):
            # A stay at a hotel or a rental starts and ends too, but within days.
            is_lasting = np.quantile(lasted, 0.75) >= 20 or np.isnan(ends).mean() >= 0.3
            if is_lasting and (~has_passed).mean() >= 0.02:
                scores[sample] = (-rank, True)
    return max(scores, key=lambda it: (scores[it], names.words(it.name)), default=None)


def _grows_with_age(ages: Numbers, left: Numbers) -> bool:
    """Among everyone who ever signed up, older customers have more often left.

    A label for one period, as in a snapshot, shows no such rise.
    """
    known = ~np.isnan(ages + left)
    ranks, left = pl.Series(ages[known]).rank().to_numpy(), left[known]
    leavers, stayers = left.sum(), (1 - left).sum()
    if not (leavers and stayers):
        return False
    auc = (ranks @ left - leavers * (leavers + 1) / 2) / (leavers * stayers)
    return bool(auc - 0.5 > max(0.05, 2.5 * np.sqrt((len(left) + 1) / (12 * leavers * stayers))))


def stopped_tenure(ages: Numbers, tenures: Numbers, left: Numbers) -> float | None:
    """The days in a unit of `tenures`, if they count the age but stop when a customer leaves."""
    unit = tenure_unit(ages[left == 0], tenures[left == 0])
    if unit is None or unit > 31:
        return None
    since = ages - tenures * unit
    gone_for = since[(left == 1) & ~np.isnan(since)] - np.nanmedian(since[left == 0])
    return unit if len(gone_for) and np.median(gone_for) > max(unit, 7) else None


def _interval(found: list[ColumnSample]) -> ColumnSample | None:
    """A column named for it, or else a plan whose names say how long it runs."""

    def stated(sample: ColumnSample) -> float:
        cycles = [stated_cycle(value, sample.name) for value in sample.probe]
        return sum(cycle is not None for cycle in cycles) / max(len(cycles), 1)

    named = ranked(found, names.INTERVAL, "category", "number")
    plans = [it for it in ranked(found, names.PLAN, "category") if not it.mostly("[0-9.]+")]
    return next((it for it in (*named, *plans) if stated(it) >= 0.3), None)


def _money(found: list[ColumnSample], sales: Parts) -> dict[Role, ColumnSample | None]:
    """Recurring revenue, or else what one period costs."""
    if value := best(found, names.RECURRING_REVENUE, "number"):
        return {"value": value}
    prices = [it for it in found if not names.mentions(it.name, names.RUNNING_TOTAL_WORDS)]
    amount = sales.get("amount") if sales.get("amount") in prices else None
    if amount := amount or best(prices, names.PERIOD_PRICE, "number"):
        return {"amount": amount}
    price = sales.get("unit_price")
    return {"unit_price": price, "quantity": price and sales.get("quantity")}


def tells_of_debts(sample: ColumnSample) -> bool:
    """Whether it is the status of invoices, some unpaid. A subscription's is never just "paid"."""
    return (
        names.says(sample.name, names.STATUS[:1])
        and any(days_to_pay(value) is not None for value in sample.probe)
        and any(names.says(value, names.SETTLED) for value in sample.probe)
    )


def marks_rows(sample: ColumnSample) -> bool:
    """Whether it is a flag that says that a row is unpaid, a trial, or will not be renewed."""
    is_flag = all(parse_boolean(value) is not None for value in sample.probe)
    return is_flag and names.says(sample.name, (*names.PAID, *names.ON_TRIAL, *names.WILL_END))
