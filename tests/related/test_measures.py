"""A dated table's measures, against the same figures worked out row by row."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from kinfold.analysis.options import Options
from kinfold.analysis.plan import resolve
from kinfold.analysis.related.read import Timing, read_related
from kinfold.tables.inputs import Inputs
from kinfold.tables.values.dates import day_number
from tests.related.business import TODAY

DAY = date(2025, 8, 20)


def measured(jobs, business, table, **link):
    inputs = Inputs.of(jobs.table(business.labelled()), None, [jobs.table(table)])
    options, ids = resolve(inputs, Options(related=[link])), business.people["customer_id"]
    related = read_related(inputs, options, ids, Timing(day_number(TODAY)), ())
    return pl.DataFrame({"id": ids, **related.by_name(day_number(DAY))}).fill_nan(None)


def check(found, table, key, expected):
    wanted = table.group_by(id=key).agg(**expected)
    both = found.join(wanted, on="id", suffix=" wanted")
    assert both.height > 500
    for name in expected:
        np.testing.assert_allclose(
            both[name], both[f"{name} wanted"].cast(float), 1e-5, 1e-3, err_msg=name
        )


def test_counts_recency_and_latest_values(jobs, sudden):
    number = pl.int_range(pl.len())
    events = sudden.events.with_columns(
        count=number % 3 + 1, minutes=number % 9, nps_score=number % 11
    )
    ago, count = (DAY - pl.col("event_date")).dt.total_days(), pl.col("count")
    is_export = pl.col("event_type") == "export"
    expected = {
        "30-day events": count.filter(ago < 30).sum(),
        "90-day export events": count.filter(ago < 90, is_export).sum(),
        "days without export events": ago.filter(is_export).min(),
        "90-day event minutes": pl.col("minutes").filter(ago < 90).sum(),
        "latest event nps score": pl.col("nps_score").filter(ago == ago.min()).max(),
    }
    check(measured(jobs, sudden, events), events.filter(ago >= 0), "user_id", expected)


def test_an_order_of_two_lines_counts_once(jobs, sudden):
    lines = pl.concat([sudden.orders, sudden.orders.with_columns(pl.col("amount") + 1)])
    recent = pl.col("order_date").is_between(DAY - timedelta(89), DAY)
    expected = {
        "90-day orders": pl.col("order_id").filter(recent).n_unique(),
        "90-day order spend": pl.col("amount").filter(recent).sum(),
    }
    check(measured(jobs, sudden, lines), lines, "customer_id", expected)


def test_a_subscription_runs_until_its_end(jobs, sudden):
    spells = sudden.subscribers()
    runs = (pl.col("signup_date") <= DAY) & (pl.col("cancel_date") > DAY).fill_null(True)
    found = measured(jobs, sudden, spells, kind="subscriptions")
    check(found, spells, "customer_id", {"running subscriptions": runs.sum()})


def test_a_months_row_is_known_only_when_the_month_is_over(jobs, sudden):
    month = pl.col("event_date").dt.truncate("1mo").alias("month")
    usage = sudden.events.group_by("user_id", month).agg(clicks=pl.len())
    in_july = pl.col("clicks").filter(pl.col("month") == date(2025, 7, 1)).sum()
    found = measured(jobs, sudden, usage, name="clicks")
    check(found, usage, "user_id", {"30-day clicks total": in_july})
