"""Exports as billing systems and spreadsheets write them: their day, statuses and dates."""

import polars as pl
import pytest

from kinfold.samples import subscription_business
from kinfold.samples.subscriptions import TODAY
from tests.analysis.jobs import codes
from tests.subscriptions.exports import row_of
from tests.subscriptions.test_billing import ago, plus, standing

LEAVES_TOMORROW = "C00000140"


@pytest.fixture(scope="module")
def small():
    return subscription_business(1500, seed=1)


@pytest.mark.parametrize("dropped", [[], ["status"]])
def test_scheduled_cancellations_do_not_move_the_day(jobs, small, dropped):
    result = jobs.run(small.subscribers().drop(dropped))
    assert ago(3) <= result.options.churn.as_of <= TODAY
    assert standing(result, LEAVES_TOMORROW) == ("active", "cancelling")
    assert row_of(result, LEAVES_TOMORROW)["churn_risk"] == 1


def test_a_business_closed_to_signups_is_dated_by_its_cancellations(jobs, business):
    rows = business.subscribers().filter(pl.col("signup_date") < ago(200))
    back = {"customer_id": "back", "cancel_date": ago(150), "status": "Active"}
    result = jobs.run(plus(rows, back | {"signup_date": ago(400)}))
    assert ago(3) <= result.options.churn.as_of <= TODAY
    assert standing(result, "back") == ("active", "steady")


@pytest.mark.parametrize(("days", "lifecycle"), [(1, "cancelling"), (5, "gone")])
def test_a_notice_that_runs_out_after_the_export_is_no_return(jobs, small, days, lifecycle):
    result = jobs.run(small.subscribers(), churn={"as_of": ago(-days)})
    assert row_of(result, LEAVES_TOMORROW)["lifecycle"] == lifecycle


@pytest.mark.parametrize(("size", "seed", "dropped"), [(1500, 1, []), (500, 3, ["status"])])
def test_the_true_day_keeps_scheduled_cancellations(jobs, size, seed, dropped):
    rows = subscription_business(size, seed=seed).subscribers().drop(dropped)
    result = jobs.run(rows, churn={"as_of": TODAY})
    scheduled = (rows["cancel_date"] > TODAY).sum()
    assert codes(result)["scheduled_cancellations"].count == scheduled
    assert (result.assignments["lifecycle"] == "cancelling").sum() == scheduled


def test_a_day_clearly_before_the_export_forgets_them(jobs, small):
    result = jobs.run(small.subscribers(), churn={"as_of": ago(10)})
    assert "scheduled_cancellations" not in codes(result)
