"""Single customers, as a billing team would judge them."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from kinfold.analysis.scoring import score_records
from kinfold.analysis.timelines.subscriptions.calendar import after_cycles, due_by
from kinfold.errors import InvalidInput
from kinfold.samples import customer_table, purchase_log, subscription_business
from kinfold.samples.subscriptions import TODAY
from kinfold.tables.values.billing import MONTH, stated_cycle
from kinfold.tables.values.flow import flow_end
from tests.analysis.jobs import codes
from tests.subscriptions.exports import against, bare_invoices, row_of, without_notices


def ago(days):
    return TODAY - timedelta(days)


def plus(rows, *more):
    """With further rows, each of which differs from the first in what it gives."""
    first = rows.row(0, named=True)
    return pl.concat([rows, pl.DataFrame([first | row for row in more], schema=rows.schema)])


def standing(result, customer):
    row = row_of(result, customer)
    return row["status"], row["lifecycle"]


@pytest.fixture(scope="module")
def spells(jobs, business):
    def spell(customer, start, end=None, status="Active", mrr=10.0):
        return {
            "customer_id": customer,
            "signup_date": ago(start),
            "cancel_date": end if end is None else ago(end),
            "status": status,
            "mrr": mrr,
            "billing_interval": "month",
        }

    rows = plus(
        without_notices(business).drop("last_login", "total_paid"),
        spell("soon", 300, -20),
        spell("next year", 300, -200, "Cancelled"),
        spell("not renewing", 300, status="non_renewing"),
        spell("back", 700, 500, "Cancelled"),
        spell("back", 30),
        spell("back, same row", 700, 500),
        spell("upgraded", 700, 20, "Cancelled"),
        spell("upgraded", 19, mrr=50.0),
        spell("two", 400),
        spell("two", 200, mrr=25.0),
        spell("one of two", 400),
        spell("one of two", 200, -10),
        spell("trial", 5, status="trialing"),
        spell("never", 90, status="incomplete_expired"),
        spell("tried", 90, 76, "Cancelled", mrr=0.0),
        spell("late", 400, status="past_due"),
        spell("undated", 400, status="Cancelled"),
    )
    return jobs.run(rows)


@pytest.mark.parametrize(
    ("customer", "status", "lifecycle", "value"),
    [
        ("soon", "active", "cancelling", 10),
        ("next year", "active", "cancelling", 10),
        ("not renewing", "active", "cancelling", 10),
        ("back", "active", "new", 10),
        ("back, same row", "active", "steady", 10),
        ("upgraded", "active", "steady", 50),
        ("two", "active", "steady", 35),
        ("one of two", "active", "steady", 20),
        ("trial", "active", "new", 0),
        ("never", "lapsed", "gone", 0),
        ("tried", "lapsed", "gone", 0),
        ("late", "active", "overdue", 10),
        ("undated", "churned", "gone", 10),
    ],
)
def test_a_table_of_subscriptions(spells, customer, status, lifecycle, value):
    assert (*standing(spells, customer), row_of(spells, customer)["value"]) == (
        status,
        lifecycle,
        value,
    )


def test_a_notice_is_certain_within_the_horizon_and_none_after_it(spells):
    risks = [row_of(spells, it)["churn_risk"] for it in ("soon", "not renewing", "next year")]
    assert risks == [1, 1, 0]
    assert row_of(spells, "soon")["value_at_risk"] == pytest.approx(10 * 71 / MONTH, abs=0.01)
    assert row_of(spells, "one of two")["churn_risk"] < 0.5
    assert spells.assignments["customer_id"].is_unique().all()
    counts = {
        code: codes(spells)[code].count for code in ("scheduled_cancellations", "never_started")
    }
    assert counts == {"scheduled_cancellations": 3, "never_started": 2}


def test_a_contracts_term_is_no_notice(jobs, business):
    term = pl.col("cancel_date").fill_null(
        TODAY + pl.duration(days=1 + pl.int_range(pl.len()) % 365)
    )
    rows = without_notices(business)
    result = jobs.run(rows.with_columns(contract_end=term).drop("cancel_date", "status"))
    assert result.options.columns.end == "contract_end"
    assert result.assignments.equals(jobs.run(rows).assignments)


def test_the_time_on_trial_is_not_counted(jobs, business):
    rows = without_notices(business).drop("status")
    tried = rows.with_columns(pl.col("signup_date") - timedelta(14), trial_end="signup_date")
    gave_up = {
        "customer_id": "x",
        "signup_date": ago(50),
        "trial_end": ago(36),
        "cancel_date": ago(40),
    }
    trying = {"customer_id": "y", "signup_date": ago(0), "trial_end": ago(-14), "cancel_date": None}
    result = jobs.run(plus(tried, gave_up, trying), churn={"as_of": TODAY})
    assert [standing(result, it) for it in "xy"] == [("lapsed", "gone"), ("active", "new")]
    assert 0.8 < against(result, business.future())[1] < 1.25


@pytest.fixture(scope="module")
def invoices(jobs, business):
    def paid(customer, first, count, days=30, amount=12.0, status="paid"):
        return [
            {
                "customer_id": customer,
                "invoice_date": ago(first - days * number),
                "period_end": ago(first - days * (number + 1)),
                "billing_interval": "year" if days == 365 else "month",
                "amount": amount,
                "status": status,
            }
            for number in range(count)
        ]

    rows = plus(
        business.invoices().with_columns(status=pl.lit("paid")),
        *paid("yearly", 200, 1, 365, 120.0),
        *paid("two days late", 182, 6),
        *paid("stopped", 215, 6),
        *paid("failed", 190, 6),
        *paid("failed", 10, 1, status="failed"),
        *paid("back", 500, 4),
        *paid("back", 40, 2),
        *paid("add-on", 370, 13),
        *paid("add-on", 50, 2, amount=6.0),
        *paid("smaller", 370, 11, amount=45.0),
        *paid("smaller", 40, 2),
        *paid("free month", 190, 5),
        *paid("free month", 40, 2, amount=0.0),
        *paid("trial", 10, 1, amount=0.0),
        *paid("tried", 100, 1, amount=0.0),
        *paid("credited", 100, 2),
        *paid("credited", 5, 1, amount=-12.0),
        *paid("mistyped", -400, 1),
    )
    return jobs.run(rows)


@pytest.mark.parametrize(
    ("customer", "status", "lifecycle", "value"),
    [
        ("yearly", "active", "steady", 10),
        ("two days late", "active", "overdue", 12),
        ("stopped", "churned", "gone", 12),
        ("failed", "churned", "gone", 12),
        ("back", "active", "new", 12),
        ("add-on", "active", "steady", 18),
        ("smaller", "active", "declining", 12),
        ("free month", "active", "declining", 0),
        ("trial", "active", "new", 0),
        ("tried", "lapsed", "gone", 0),
        ("credited", "churned", "gone", 12),
    ],
)
def test_a_log_of_invoices(invoices, customer, status, lifecycle, value):
    row = row_of(invoices, customer)
    assert (row["status"], row["lifecycle"], row["value"]) == (status, lifecycle, value)


def test_a_yearly_payer_cannot_leave_before_the_renewal(invoices):
    assert invoices.options.churn.as_of == TODAY
    assert codes(invoices)["after_as_of"].count == 1
    assert row_of(invoices, "yearly")["churn_risk"] == 0
    assert row_of(invoices, "two days late")["churn_risk"] > 0.9


def test_the_grace_is_as_long_as_payments_come_late(jobs, business):
    rows, rng = bare_invoices(business), np.random.default_rng(0)
    delay = pl.Series(rng.integers(0, 11, rows.height) * (rng.random(rows.height) < 0.15))
    late = rows.with_columns(pl.col("invoice_date") + pl.duration(days=pl.lit(delay)))
    result = jobs.run(late.filter(pl.col("invoice_date") <= TODAY))
    assert 9 <= result.model.scorer.billing.grace <= 12
    future = business.future().join(result.assignments.select("customer_id"), on="customer_id")
    auc, ratio, paying = against(result, future)
    assert (paying["status"] == "active").all()
    assert auc > 0.7
    assert 0.8 < ratio < 1.25


def test_periods_are_told_from_nothing_but_days_and_amounts(jobs):
    business = subscription_business(4000, seed=2, come_back=0.15)
    rows = business.invoices().select(client="customer_id", date="invoice_date", total="amount")
    result = jobs.run(rows)
    _, ratio, paying = against(result, business.future())
    assert (paying["status"] == "active").all()
    assert 0.8 < ratio < 1.25
    ended = (
        business.spells.filter(pl.col("start") <= TODAY).group_by("customer_id").agg(pl.max("end"))
    )
    gone = result.assignments.join(ended.filter(pl.col("end") < ago(5)), on="customer_id")
    assert (gone["status"] == "churned").all()


@pytest.fixture(scope="module")
def usually_named(jobs):
    rows = without_notices(subscription_business(2000, seed=1))
    return rows, jobs.run(rows)


@pytest.mark.parametrize(
    "names",
    [
        ("Member No", "Joined", "Left On", "Membership State"),
        ("Kundennummer", "Vertragsbeginn", "Kündigungsdatum", "Status"),
        ("account", "became_customer", "went_dark", "state"),
        ("id", "created_at", "deleted_at", None),
    ],
)
def test_other_names_give_the_same_result(jobs, usually_named, names):
    rows, usual = usually_named
    new = dict(zip(("customer_id", "signup_date", "cancel_date", "status"), names, strict=True))
    renamed = rows.rename({old: name for old, name in new.items() if name})
    result = jobs.run(renamed if new["status"] else renamed.drop("status"))
    assert (result.options.columns.start, result.options.columns.end) == names[1:3]
    assert result.assignments.equals(usual.assignments)


def test_the_caller_may_name_the_dates_of_a_plain_table(jobs, business):
    rows = without_notices(business).drop("status").rename({"cancel_date": "x"})
    assert jobs.table(rows).profile.kind == "features"
    result = jobs.run(rows, columns={"end": "x"})
    assert (result.options.kind, result.options.columns.start) == ("subscriptions", "signup_date")


def test_a_date_named_as_the_churn_column_is_the_end(jobs, business):
    result = jobs.run(without_notices(business), columns={"churn": "cancel_date"})
    assert (result.options.columns.end, result.metrics.shape) == ("cancel_date", "spells")


def not_subscriptions():
    table, log, rng = customer_table(2000), purchase_log(500), np.random.default_rng(0)
    signup = TODAY - pl.duration(days=pl.col("tenure_months") * 30)
    yield "features", table.with_columns(signup_date=signup)
    yield "features", table.with_columns(signup_date=signup, contract_end=ago(-100))
    yield "transactions", log.select("customer_id", "order_date", "amount")
    cancelled = pl.when(pl.col("order_id") % 20 == 0).then(pl.col("order_date") + timedelta(1))
    yield (
        "transactions",
        log.with_columns(cancelled_at=cancelled).rename({"order_date": "created_at"}),
    )
    month = pl.col("order_date").dt.month_start().alias("date")
    yield "transactions", log.group_by("customer_id", month).agg(pl.sum("amount"))
    nights = pl.duration(days=pl.lit(rng.integers(1, 8, log.height)))
    stays = {
        "booking_id": "order_id",
        "start_date": "order_date",
        "end_date": pl.col("order_date") + nights,
    }
    yield "transactions", log.select("customer_id", "amount", **stays)


@pytest.mark.parametrize(("kind", "rows"), list(not_subscriptions()))
def test_snapshots_and_shops_are_not_taken_for_subscriptions(jobs, kind, rows):
    assert jobs.table(rows).profile.kind == kind


def test_the_kind_can_be_overruled(jobs, business):
    assert jobs.run(business.subscribers(), kind="features").metrics.shape == "snapshot"
    assert jobs.run(business.invoices(), kind="transactions").metrics.shape == "orders"


@pytest.mark.parametrize(
    ("shape", "options", "code"),
    [
        ("months", {"churn": {"horizon_days": 45}}, "invalid_horizon"),
        ("invoices", {"churn": {"as_of": "2027-06-01"}}, "as_of_too_late"),
        ("subscribers", {"churn": {"as_of": "2020-01-01"}}, "as_of_too_early"),
        ("subscribers", {"columns": {"end": "plan"}}, "wrong_column_type"),
        ("invoices", {"columns": {"hierarchy": ["plan"]}}, "option_does_not_apply"),
        ("invoices", {"algorithm": "snn-purtree"}, "wrong_algorithm"),
    ],
)
def test_refusals(jobs, business, shape, options, code):
    with pytest.raises(InvalidInput) as refusal:
        jobs.run(getattr(business, shape)(), **options)
    assert refusal.value.code == code


def test_a_short_history_gets_a_shorter_horizon_or_says_why_not(jobs, business):
    assert jobs.run(business.months(count=4)).options.churn.horizon_days == 30
    assert "short_history" in codes(jobs.run(business.months(count=2)))


def test_a_new_signup_is_scored_without_an_end_or_a_status(spells):
    record = {
        "plan": "Solo",
        "billing_interval": "month",
        "channel": "Paid ads",
        "payment": "PayPal",
    }
    record |= {
        "onboarded": "No",
        "seats": 1,
        "country": "UK",
        "mrr": 12,
        "signup_date": "2027-02-01",
    }
    (row,) = score_records(spells.model, [record], date(2027, 2, 3)).assignments.to_dicts()
    assert (row["customer_id"], row["status"], row["lifecycle"]) == ("1", "active", "new")
    assert row["churn_risk"] > 0.3
    assert "Onboarded: no (raises risk)" in row["reasons"]


@pytest.mark.parametrize(
    ("value", "column", "months"),
    [
        ("Pro Monthly", "plan", 1),
        ("basic_biann", "product", 6),
        ("Two year", "contract", 24),
        ("jährlich", "Intervall", 12),
        ("3", "bill_period_months", 3),
        ("QUARTERLY", "cycle", 3),
        ("Gold", "plan", None),
    ],
)
def test_stated_cycles(value, column, months):
    assert stated_cycle(value, column) == (months and months * MONTH)


def test_months_follow_the_calendar():
    def day(text):
        return np.array([text], "datetime64[D]").astype(np.int64)

    assert after_cycles(day("2024-01-31"), MONTH) == day("2024-02-29")
    assert after_cycles(day("2024-01-31"), MONTH, 2) == day("2024-03-31")
    assert after_cycles(day("2024-01-31"), 14.0) == day("2024-02-14")
    counts = [
        due_by(day("2024-01-31"), np.array([MONTH]), day(it)[0])[0]
        for it in ("2024-01-30", "2024-03-30", "2024-03-31")
    ]
    assert counts == [0, 2, 3]


@pytest.mark.parametrize(
    ("days", "end"),
    [
        ([*np.repeat(range(200), 20), 228], 199),
        ([*np.repeat(range(200), 20), 203, 210, 210, 260], 199),
        ([*np.repeat(range(200), 20), 201], 201),
        (np.repeat(range(0, 360, 30), 300), 330),
        ([*range(0, 200, 5), 215], 215),
        ([7], 7),
    ],
)
def test_a_file_ends_where_its_steady_flow_does(days, end):
    assert flow_end(np.array(days)) == end
