"""The public subscription files and billing exports, with no options."""

import polars as pl
import pytest

from tests.analysis.jobs import codes
from tests.subscriptions.exports import against


@pytest.mark.parametrize(
    ("name", "future", "least_auc"),
    [
        ("alltime", "alltime", 0.711),
        ("alltime_dormant", "alltime", 0.711),
        ("invoices", "invoices", 0.75),
        ("panel", "panel", 0.675),
    ],
)
def test_the_next_three_months(jobs, public_data, name, future, least_auc):
    """`least_auc` is 0.02 under the better peer's in the benchmark."""
    folder = public_data / "subscriptions"
    truth = pl.read_csv(folder / f"{future}_next.csv.gz").select(
        "customer_id", left="left_in_3_months"
    )
    result = jobs.run(folder / f"{name}.csv.gz")
    auc, ratio, paying = against(result, truth)
    assert auc > least_auc
    assert 0.8 < ratio < 1.25
    assert result.metrics.risk.auc < auc + 0.08
    assert (paying["status"] == "active").all()


@pytest.fixture
def case(jobs, public_data):
    return lambda name: jobs.run(public_data.parent / "cases" / name)


def statuses(result):
    return dict(result.assignments["status"].value_counts().rows())


def test_stripe_subscriptions(case):
    assert statuses(case("stripe_subscriptions_resubscribed.csv.gz")) == {
        "active": 321,
        "churned": 79,
    }
    expired = statuses(case("stripe_subscriptions_expired.csv.gz"))
    assert expired == {"active": 316, "churned": 65, "lapsed": 19}


def test_annual_payers(case):
    yearly = case("annual_payers.csv").assignments.filter(
        pl.col("customer_id").str.starts_with("Y")
    )
    assert yearly.select("status", "churn_risk").unique().rows() == [("active", 0)]


def test_a_next_payment_date_in_a_snapshot(case):
    result = case("next_payment_leak.csv")
    assert codes(result)["leaking_columns"].columns == ["next_payment_date"]
    assert result.metrics.risk.auc == pytest.approx(0.82, abs=0.03)


def test_scheduled_cancellations(case):
    cancelling = case("scheduled_cancellations.csv.gz").assignments.filter(lifecycle="cancelling")
    assert cancelling["status"].to_list() == ["active"] * 66
