"""Exports as billing systems and spreadsheets write them: their day, statuses and dates."""

from functools import cache

import polars as pl
import pytest

from kinfold.errors import InvalidInput
from kinfold.report.findings import Findings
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


@pytest.fixture(scope="module")
def debts(jobs, small):
    def billed(status, age, days=30, earlier=5):
        return [
            {
                "customer_id": f"{status} {age}",
                "invoice_date": ago(age + days * number),
                "period_end": ago(age + days * (number - 1)),
                "billing_interval": "year" if days == 365 else "month",
                "status": "paid" if number else status,
            }
            for number in range(earlier + 1)
        ]

    rows = small.invoices().with_columns(status=pl.lit("paid"))
    for status in ("open", "unpaid", "past_due"):
        rows = plus(rows, *billed(status, 1, earlier=0), *billed(status, 2), *billed(status, 20))
    return jobs.run(plus(rows, *billed("open", 32, 365, 1), *billed("open", 50, 365, 1)))


@pytest.mark.parametrize(
    ("customer", "status", "lifecycle"),
    [
        ("past_due 1", "active", "overdue"),
        ("past_due 2", "active", "overdue"),
        ("unpaid 2", "active", "overdue"),
        ("past_due 20", "churned", "gone"),
        ("unpaid 20", "churned", "gone"),
        ("open 1", "active", "new"),
        ("open 2", "active", "steady"),
        ("open 20", "active", "steady"),
        ("open 32", "active", "overdue"),
        ("open 50", "churned", "gone"),
    ],
)
def test_an_unpaid_invoice_lasts_until_it_is_due(debts, customer, status, lifecycle):
    assert standing(debts, customer) == (status, lifecycle)


@pytest.fixture(scope="module")
def plain(jobs, small):
    """The assignments from each shape of file, as it is usually written."""
    return cache(lambda shape: jobs.run(getattr(small, shape)()).assignments)


@pytest.mark.parametrize(("word", "terms"), [("open", 30), ("open", 60), ("unpaid", 30)])
def test_invoices_within_the_payment_terms_change_no_risk(jobs, small, plain, word, terms):
    rows = small.invoices()
    waits = pl.col("invoice_date") > TODAY - pl.duration(days=pl.int_range(pl.len()) % terms)
    status = pl.when(waits).then(pl.lit(word)).otherwise(pl.lit("paid"))
    result = jobs.run(rows.with_columns(status=status))
    same = ["customer_id", "status", "churn_risk"]
    assert result.assignments[same].equals(plain("invoices")[same])


def test_a_subscriptions_status_says_nothing_of_its_old_invoices(jobs, small):
    late = pl.col("customer_id").str.ends_with("7")
    status = pl.when(late).then(pl.lit("past_due")).otherwise(pl.lit("active"))
    assert jobs.table(small.invoices().with_columns(status=status)).having("status") == []


def in_serials(rows):
    return rows.with_columns(pl.col(pl.Date).cast(pl.Int32) + 25569)


@pytest.mark.parametrize("shape", ["subscribers", "invoices", "months"])
def test_spreadsheet_serials_give_the_same_result(jobs, small, plain, shape):
    names = {"signup_date": "subscription_start", "cancel_date": "subscription_end"}
    rows = getattr(small, shape)().rename(names, strict=False)
    assert jobs.run(in_serials(rows)).assignments.equals(plain(shape))


@pytest.mark.parametrize(
    ("name", "first"),
    [("end_balance", 45000), ("months", 45000), ("month", 1), ("first_payment", 5000)],
)
def test_ordinary_numbers_are_no_dates(jobs, name, first):
    rows = pl.DataFrame({"customer_id": range(60), name: [first + it % 12 for it in range(60)]})
    assert jobs.table(rows).column(name).type == "number"


@pytest.mark.parametrize("written", ["%Y%m", "%b-%y"])
def test_short_months_give_the_same_result(jobs, small, plain, written):
    rows = small.months()
    result = jobs.run(rows.with_columns(pl.col("month").dt.strftime(written)))
    assert result.assignments.equals(plain("months"))


@pytest.mark.parametrize("step", [1, 7])
def test_days_without_a_year_are_no_months(jobs, step):
    days = [ago(step * it).strftime("%b-%d") for it in range(50)]
    rows = pl.DataFrame({"customer_id": range(50), "period": days})
    assert jobs.table(rows).column("period").type != "date"


@pytest.mark.parametrize(
    ("kind", "remedy"), [(None, "kind=subscriptions"), ("subscriptions", "columns.date")]
)
def test_a_refusal_names_the_months_that_were_not_read(jobs, small, kind, remedy):
    rows = small.months().with_columns(pl.col("month").dt.strftime("%y-%b"))
    with pytest.raises(InvalidInput) as refusal:
        jobs.run(rows, kind=kind)
    assert "'month' was not read as dates" in refusal.value.detail
    assert remedy in refusal.value.detail
    assert jobs.table(rows, date_format="%y-%b").profile.kind == "subscriptions"


@pytest.mark.parametrize("kind", [None, "features"])
def test_blank_ends_are_not_reported_as_empty_cells(jobs, small, kind):
    rows = plus(small.subscribers().drop("status"), {"customer_id": "x", "country": None})
    it = jobs.run(rows, kind=kind)
    found = Findings(it.overview, it.options, it.metrics, it.pictures, it.warnings, TODAY, None)
    assert found.empty_cells == {"country": 1}
