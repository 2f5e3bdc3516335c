from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinfold.analysis.forecast import backtest
from kinfold.analysis.timelines.orders.habits import HABITS
from kinfold.analysis.timelines.orders.history import COLUMN, MEASURES, read_history
from kinfold.analysis.timelines.orders.timelines import OrderTimelines, choose_horizon
from kinfold.tables.prepare.prepared import Lines
from kinfold.tables.values.dates import day_number
from tests.analysis.jobs import codes, shuffled, verdicts

LINES = st.lists(
    st.tuples(st.integers(0, 3), st.integers(-20, 60), st.integers(-20, 99)), min_size=1
)


def history_of(lines, customers=4):
    customer, day, amount = np.array(lines, np.int32).T
    return read_history(Lines(customer, amount >= 0, day, amount.astype(float)), customers)


def test_activity_of_a_worked_example():
    refund, later = (0, 38, -5), (0, 41, 70)
    history = history_of([(0, 0, 10), (0, 20, 20), (0, 20, 5), (0, 32, 10), refund, later])
    values = history.activity(40, horizon=10)
    measured = {name: values[0, COLUMN[name]] for name in MEASURES if name not in HABITS}
    assert measured == pytest.approx(
        {
            "recency": 8,
            "age": 40,
            "purchase_days": 3,
            "frequency": 0.75,
            "usual_gap": 16,
            "overdue": 0.5,
            "days_in_half": 0,
            "days_in_horizon": 1,
            "days_in_triple": 2,
            "spend": 10,
            "total_spend": 40,
            "recent_spend": 5,
            "basket_lines": 4 / 3,
            "lines": 4,
        }
    )
    assert np.isnan(values[1:]).all()
    first = np.array([0])
    assert [history.stayed_away(32, days, first)[0] for days in (8, 9)] == [1, 0]


@given(LINES, st.integers(0, 40))
def test_nothing_after_a_cut_off_reaches_its_features(lines, cut):
    until = [(3, -30, 1), *(line for line in lines if line[1] <= cut)]
    whole = history_of([(3, -30, 1), *lines])
    np.testing.assert_array_equal(whole.activity(cut, 7), history_of(until).activity(cut, 7))


def test_nothing_after_the_cut_off_reaches_the_tested_model(
    jobs, purchases, log_result, monkeypatch
):
    """Whoever the later purchases belong to, the back-test predicts the same risks."""
    tested = []
    judge = backtest._judge
    monkeypatch.setattr(
        backtest, "_judge", lambda *it: tested.append((it[2], it[1].left)) or judge(*it)
    )
    report = log_result.metrics.backtest
    lines = purchases.select(
        customer=pl.col("customer_id").rank("dense") - 1,
        day="order_date",
        amount="amount",
        is_purchase=True,
    )
    later, customer = pl.col("day") > report.cut_off, pl.col("customer")
    swapped = lines.with_columns(pl.when(later).then((customer + 7) % 1200).otherwise(customer))
    seen = []
    for log in (lines, swapped):
        as_of = day_number(log_result.options.churn.as_of)
        arrays = Lines(**{it.name: it.to_physical().to_numpy() for it in log})
        first = int(arrays.day.min())
        timelines = OrderTimelines(read_history(arrays, 1200), first, as_of, report.horizon_days)
        backtest.backtest(backtest.Rehearsal(timelines, np.arange(1200)), 0)
        seen.append(tested[0])
        tested.clear()
    (risks, left), (same_risks, other_left) = seen
    assert np.array_equal(risks, same_risks)
    assert not np.array_equal(left, other_left)


def test_as_of_gives_the_result_of_a_log_that_ends_there(jobs, purchases):
    day = date(2026, 3, 31)
    cut = jobs.run(purchases, churn={"as_of": day}, n_segments=4)
    ended = jobs.run(purchases.filter(pl.col("order_date") <= day), n_segments=4)
    assert cut.assignments.equals(ended.assignments)
    assert cut.overview == ended.overview
    assert codes(cut)["after_as_of"].count == (purchases["order_date"] > day).sum()


def test_days_past_the_end_of_the_log_are_not_tested_on(jobs, purchases, log_result):
    day = log_result.options.churn.as_of + timedelta(days=20)
    later = jobs.run(purchases, churn={"as_of": day}, algorithm="sc-s")
    assert later.metrics.risk == log_result.metrics.risk
    assert later.assignments["churn_risk"].mean() > log_result.assignments["churn_risk"].mean()


@pytest.mark.parametrize(
    ("gap", "days", "horizon"),
    [(2, 400, 7), (7, 400, 14), (31, 400, 60), (80, 2000, 90), (31, 100, 60)],
)
def test_the_horizon_outlasts_the_usual_gap(gap, days, horizon):
    history = history_of([(0, day, 1) for day in range(0, days, gap)])
    assert choose_horizon(history, days) == horizon


def test_a_log_sets_the_lapsed_apart_and_values_the_rest(log_result, purchases):
    churn, report = log_result.options.churn, log_result.metrics.backtest
    assert churn.as_of == purchases["order_date"].max()
    assert report.cut_off == churn.as_of - timedelta(days=churn.horizon_days)
    last = purchases.group_by("customer_id", maintain_order=True).agg(pl.col("order_date").max())
    rows = log_result.assignments
    is_lapsed, is_silent = rows["status"] == "lapsed", last["order_date"] <= report.cut_off
    assert (is_lapsed <= is_silent).all()
    assert (is_lapsed != is_silent).sum() <= 6  # who seem to have a long rhythm
    assert rows["last_seen"].equals(last["order_date"])
    assert rows["churn_risk"].is_between(0, 1).all()
    recent = purchases.group_by("customer_id").agg(
        stake=pl.col("amount").filter(pl.col("order_date") > report.cut_off).sum()
    )
    active = rows.filter(status="active").join(recent, on="customer_id")
    total = sum(segment.value_at_risk for segment in log_result.overview.segments)
    assert total == pytest.approx((active["churn_risk"] * active["stake"]).sum(), rel=0.05)
    assert log_result.metrics.churn_rate == pytest.approx(report.active.rate)
    assert log_result.metrics.risk.auc > 0.85
    assert 0 < report.return_rate < 0.3


def test_row_order_changes_nothing_in_a_log(jobs, purchases, log_result):
    again = jobs.run(shuffled(purchases))
    assert again.assignments.sort("customer_id").equals(log_result.assignments.sort("customer_id"))
    assert again.overview == log_result.overview


def test_a_short_history_says_how_much_is_needed(jobs, purchases):
    result = jobs.run(purchases.head(3000), churn={"horizon_days": 60})
    assert verdicts(result) == {"unknown"}
    assert "at least 120" in codes(result)["short_history"].detail


@pytest.mark.parametrize(
    ("dropped", "algorithm", "has_risk", "has_value"),
    [
        (["order_date"], "snn-purtree", False, True),
        (["amount", "quantity"], "snn-purtree", True, False),
        (["department", "category", "product_id"], "sc-s", True, True),
        (["department", "category", "product_id", "amount", "quantity"], "sc-s", True, False),
    ],
)
def test_a_log_gives_what_its_columns_allow(
    jobs, purchases, dropped, algorithm, has_risk, has_value
):
    log = purchases.filter(pl.col("customer_id") < "C00000400").drop(dropped)
    result = jobs.run(log, kind="transactions")
    assert result.options.algorithm == algorithm
    assert result.assignments["churn_risk"].is_not_null().all() == has_risk
    assert result.assignments["value"].is_not_null().all() == has_value
    assert ("no_churn_evidence" in codes(result)) != has_risk


@pytest.mark.parametrize("algorithm", ["sc-s", "snn-purtree"])
@pytest.mark.parametrize("lines", [12, 60])
def test_tiny_logs_are_segmented_without_verdicts(jobs, purchases, lines, algorithm):
    result = jobs.run(purchases.head(lines), kind="transactions", algorithm=algorithm)
    assert verdicts(result) == {"unknown"}
    assert result.assignments.height == purchases.head(lines)["customer_id"].n_unique()


def test_a_customer_with_only_a_refund_is_lapsed_and_has_no_risk(jobs, purchases):
    refund = purchases.tail(1).with_columns(
        customer_id=pl.lit("R"), amount=-5.0, order_id=pl.lit(1, pl.Int64)
    )
    log = pl.concat([purchases.filter(pl.col("customer_id") < "C00000400"), refund])
    row = jobs.run(log).assignments.row(-1, named=True)
    assert (row["customer_id"], row["status"], row["churn_risk"]) == ("R", "lapsed", None)
