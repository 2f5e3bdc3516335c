"""A shop's forecasts, judged by what its made-up customers did after the export."""

from datetime import timedelta

import polars as pl
import pytest

from kinfold.analysis.scoring import score_records
from kinfold.errors import InvalidInput
from kinfold.report.answer import headline
from tests.analysis.jobs import codes, reopened, shuffled
from tests.analysis.shop import TODAY, exported, shop, with_what_followed

DATE = pl.col("order_date")


@pytest.fixture(scope="module")
def lines():
    return shop(seed=3)


@pytest.fixture(scope="module")
def result(jobs, lines):
    return jobs.run(exported(lines))


@pytest.fixture(scope="module", params=[None, 30])
def kinds(request, jobs, lines, result):
    if request.param:
        result = jobs.run(exported(lines), churn={"horizon_days": request.param})
    customers = with_what_followed(result, lines).partition_by("kind", as_dict=True)
    return {kind: rows for (kind,), rows in customers.items()}


@pytest.mark.parametrize(("kind", "most"), [("wholesaler", 0.25), ("yearly", 0.35)])
def test_a_silence_that_a_rhythm_explains_is_not_churn(kinds, kind, most):
    punctual = kinds[kind]
    assert punctual["churn_risk"].mean() < most
    assert set(punctual["status"]) == {"active"}
    assert punctual["value_at_risk"].sum() < kinds["ordinary"]["value_at_risk"].sum() / 5
    assert 0.5 < punctual["expected_value"].sum() / punctual["spent"].sum() < 1.5
    assert punctual["next_date"].min() >= TODAY - timedelta(8)


def test_shrinking_customers_are_declining_and_worth_what_they_now_spend(kinds):
    shrinking, steady = kinds["shrinking"], kinds["steady"]
    assert (shrinking["lifecycle"] == "declining").mean() >= 0.8
    assert (steady["lifecycle"] == "declining").mean() <= 0.1
    for field in ("value", "expected_value"):
        assert 0.5 < shrinking[field].sum() / shrinking["spent"].sum() < 2


def test_the_forecasts_add_up_to_what_was_spent(kinds):
    everyone = pl.concat(kinds.values())
    assert 0.8 < everyone["expected_value"].sum() / everyone["spent"].sum() < 1.25
    assert 0.65 < everyone["expected_value_12m"].sum() / everyone["in_a_year"].sum() < 1.25
    assert (everyone["expected_value_12m"] >= everyone["expected_value"]).all()


def test_a_punctual_buyer_who_misses_their_purchase_lapses(result):
    def stage(silence):
        days = [TODAY - timedelta(silence + 91 * cycle) for cycle in range(6)]
        orders = [{"customer_id": "w", "order_date": str(day), "amount": 900} for day in days]
        scored = score_records(reopened(result.model), orders).assignments
        return scored.select("status", "lifecycle").row(0)

    assert stage(95) == ("active", "steady")
    assert stage(120) == ("active", "overdue")
    assert stage(140) == ("lapsed", "gone")


def test_the_headline_counts_what_is_expected(result, lines):
    active = with_what_followed(result, lines).filter(status="active")
    text = headline(result.overview, result.options.churn)
    leavers, loss = active["churn_risk"].sum(), active["value_at_risk"].sum()
    assert int(text.split()[1]) == pytest.approx(leavers, abs=1)
    assert f"expected to leave by 13 February 2027, at a loss of {loss:,.0f}." in text
    assert 0.7 < leavers / (active["spent"] == 0).sum() < 1.4
    assert sum(it.revenue_share for it in result.overview.segments) == pytest.approx(1, abs=1e-3)


def test_the_spend_forecast_is_tested_against_a_simple_rule(result, lines):
    tested, cut = result.metrics.spend, result.metrics.backtest.cut_off
    known = lines.filter(DATE.min().over("customer_id") <= cut, cut < DATE, DATE <= TODAY)
    assert tested.spent == pytest.approx(known["amount"].sum())
    assert tested.rmse < tested.simple_rule.rmse
    assert tested.gini > tested.simple_rule.gini


@pytest.mark.parametrize("amount", [25.0, -25.0])
def test_one_late_line_changes_nobody_else(jobs, lines, result, amount):
    late = pl.DataFrame([("steady-0", TODAY + timedelta(28), amount)], lines.schema, orient="row")
    again = jobs.run(pl.concat([exported(lines), late]))
    assert again.options.churn.as_of == TODAY
    assert again.assignments["status"].equals(result.assignments["status"])
    assert codes(again)["late_lines"].count == 1


@pytest.mark.parametrize("mixed", [False, True])
def test_overlapping_exports_count_each_line_once(jobs, lines, result, mixed):
    whole, first, last = exported(lines), TODAY - timedelta(100), TODAY - timedelta(70)
    joined = pl.concat([whole.filter(last >= DATE), whole.filter(first <= DATE)])
    again = jobs.run(shuffled(joined) if mixed else joined)
    assert again.assignments.sort("customer_id").equals(result.assignments.sort("customer_id"))
    assert codes(again)["overlap"].count == joined.height - whole.height


def test_rolling_exports_count_once_though_the_earlier_lack_some_orders(jobs, lines, result):
    whole = exported(lines)
    earlier = whole.filter(TODAY - timedelta(90) < DATE, pl.int_range(pl.len()) % 50 > 0)
    again = jobs.run(pl.concat([whole, earlier, earlier.filter(TODAY - timedelta(40) < DATE)]))
    total = again.assignments["value"].sum()
    assert total == pytest.approx(result.assignments["value"].sum(), rel=0.005)


def test_pairs_that_any_column_tells_apart_are_real_purchases(jobs, lines):
    whole = exported(lines).tail(4000)
    pairs = pl.concat([whole.with_columns(seat=pl.lit(seat)) for seat in "AB"])
    assert "overlap" not in codes(jobs.run(pairs))


def test_trade_after_a_shutdown_is_not_late(jobs, lines):
    reopened_on = TODAY + timedelta(17)
    again = jobs.run(lines.filter((DATE <= TODAY) | (reopened_on == DATE)))
    assert again.options.churn.as_of == reopened_on


def test_equal_lines_here_and_there_are_real_purchases(jobs, lines):
    whole = exported(lines)
    assert "overlap" not in codes(jobs.run(pl.concat([whole, whole.gather_every(3)])))


def test_one_month_is_refused_by_a_series_of_full_histories(jobs, lines, result):
    later = lines.filter(TODAY + timedelta(30) >= DATE)
    with pytest.raises(InvalidInput, match="Add these lines to the end of the earlier file"):
        jobs.run(pl.concat([later.head(1), later.filter(DATE > TODAY)]), previous=result)
    last_year = jobs.run(later.filter(TODAY - timedelta(335) < DATE), previous=result)
    assert last_year.options.churn.as_of == TODAY + timedelta(30)
