"""Each shape of data says who left and what they paid, over the horizon and no other days."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from kinfold import samples
from kinfold.analysis.campaigns.measure import DrawnCampaign
from kinfold.analysis.options import Options
from kinfold.analysis.plan import recognise, resolve
from kinfold.analysis.run import analyse
from kinfold.analysis.series.series import Series
from kinfold.analysis.timelines.build import build_customers
from kinfold.analysis.timelines.contract import Vocabulary
from kinfold.tables.inputs import Inputs
from kinfold.tables.values.dates import day_number
from tests.analysis.jobs import Jobs
from tests.campaigns.worlds import START

END, LATER = START + timedelta(92), date(2027, 2, 28)
BUSINESS = samples.subscription_business(900, come_back=0.2)


@pytest.fixture
def jobs(tmp_path):
    return Jobs(tmp_path)


def invoiced():
    within = BUSINESS.invoices(END).filter(pl.col("invoice_date") > START)
    return within.select("customer_id", paid="amount")


def accrued():
    first, last = pl.max_horizontal("start", START + timedelta(1)), pl.min_horizontal("end", END)
    days = (last - first).dt.total_days() + (pl.col("end") > END)
    return BUSINESS.spells.select("customer_id", paid=days.clip(0) * pl.col("mrr") * 12 / 365.25)


def by_month():
    return BUSINESS.months(END, 3).filter(churned=0).select("customer_id", paid="mrr")


def priced(day):
    """Subscribers with the price of a period rather than of a month."""
    price = (pl.col("mrr") * pl.when(billing_interval="year").then(12).otherwise(1)).round()
    return BUSINESS.subscribers(day).with_columns(price=price).drop("mrr", "total_paid")


@pytest.mark.parametrize(
    ("export", "revenue"),
    [
        (BUSINESS.invoices, invoiced),
        (priced, invoiced),
        (BUSINESS.subscribers, accrued),
        (BUSINESS.months, by_month),
    ],
)
def test_subscribers_are_followed_for_exactly_the_horizon(jobs, export, revenue):
    asked = Options(churn={"as_of": LATER})
    inputs = recognise(Inputs.of(jobs.table(export(LATER))), asked)
    customers = build_customers(inputs, resolve(inputs, asked), Vocabulary())
    paid = revenue().group_by("customer_id").sum()
    truth = BUSINESS.future(START, 92).join(paid, "customer_id", "left").fill_null(0)
    both = truth.join(customers.fates_within(day_number(START), 92), "customer_id")
    assert both.height == truth.height
    assert both["left_right"].to_list() == both["left"].to_list()
    assert both["revenue"].to_numpy() == pytest.approx(both["paid"].to_numpy(), rel=0.002)
    assert customers.fates_within(day_number(LATER) - 60, 92) is None


def with_churn_column(day):
    gone = BUSINESS.current(START).join(BUSINESS.current(day), "customer_id", "anti")
    marked = (BUSINESS.current(day).with_columns(churned=0), gone.with_columns(churned=1))
    return pl.concat(marked)


@pytest.mark.parametrize("export", [BUSINESS.current, with_churn_column])
def test_a_table_without_dates_of_leaving_decides_once_it_is_a_horizon_later(jobs, export):
    [first] = jobs.series([export(START)])
    rows = first.assignments.with_columns(key="customer_id", expected_value=np.nan)
    members = rows.with_columns(pl.col("segment").cast(str), is_control=pl.int_range(pl.len()) < 99)
    campaign = DrawnCampaign("calls", date.today(), 60, "job_earlier", True, lambda: members)

    def decided(table, sent_after=0):
        series = Series(first.model, [jobs.as_earlier(first)], campaigns=[campaign])
        series = replace(series, today=date.today() + timedelta(sent_after))
        return analyse(Inputs.of(jobs.table(table)), Options(), series).campaigns.get("calls")

    assert decided(export(date(2026, 10, 31))) is None
    assert decided(export(START), sent_after=70) is None
    found = decided(export(date(2026, 11, 30)))
    stayed = members["customer_id"].is_in(
        BUSINESS.current(date(2026, 11, 30))["customer_id"].implode()
    )
    assert found.days == 61
    assert found.churn.treated == pytest.approx(1 - stayed[99:].mean(), abs=1e-6)
