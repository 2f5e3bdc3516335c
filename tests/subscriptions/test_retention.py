"""Each segment's curve, against lifelines' estimate from the true spells."""

from datetime import date

import polars as pl
import pytest
from lifelines import KaplanMeierFitter

from kinfold.samples import customer_table, purchase_log
from kinfold.samples.subscriptions import TODAY
from tests.subscriptions.exports import without_notices


def assert_curves_match(result, stays):
    """`stays` has customer_id, days, left and entry."""
    stays = stays.join(result.assignments, on="customer_id")
    for segment in result.overview.segments:
        own = stays.filter(segment=segment.key)
        entry = own["entry"].to_numpy() if own["entry"].max() else None
        fitted = KaplanMeierFitter().fit(
            own["days"].to_numpy(), own["left"].to_numpy(), entry=entry
        )
        days = [point.days for point in segment.retention]
        expected = fitted.survival_function_at_times(days).to_list()
        assert [point.retained for point in segment.retention] == pytest.approx(expected, abs=1e-6)
    assert max(len(segment.retention) for segment in result.overview.segments) >= 12


def true_stays(business, known_by=TODAY):
    days = (pl.min_horizontal("end", TODAY) - pl.col("start")).dt.total_days()
    return business.spells.with_columns(days=days, left=pl.col("end") <= known_by, entry=0)


def test_an_all_time_table(jobs, business):
    assert_curves_match(jobs.run(business.subscribers()), true_stays(business))


def test_invoices_whose_last_days_of_grace_are_not_over(jobs, business):
    assert_curves_match(jobs.run(business.invoices()), true_stays(business, date(2026, 12, 27)))


def test_customers_count_from_the_age_at_which_their_leaving_would_be_recorded(jobs, business):
    purged = date(2025, 6, 30)
    result = jobs.run(
        without_notices(business).filter(pl.col("cancel_date").fill_null(TODAY) > purged)
    )
    (notice,) = (it for it in result.warnings if it.code == "early_leavers_missing")
    since = date.fromisoformat(notice.detail.split(" before ")[1][:10])
    assert 0 < (since - purged).days < 7
    entry = ((since - pl.col("start")).dt.total_days() - 1).clip(0)
    stays = true_stays(business).with_columns(entry=entry)
    assert_curves_match(result, stays.filter((pl.col("days") > entry) | (entry == 0)))


def test_a_shop_until_each_customers_first_lapse(jobs):
    horizon, day = 90, pl.col("order_date")
    # Those who are mostly silent may have a rhythm of their own, which allows a longer silence.
    gaps = day.sort().diff().dt.total_days()
    is_frequent = gaps.filter(gaps > horizon / 4).sum() < 0.75 * gaps.sum()
    log = purchase_log(800).filter(is_frequent.over("customer_id"))
    result, last = jobs.run(log, churn={"horizon_days": horizon}), log["order_date"].max()
    is_last = (day.shift(-1) - day).dt.total_days().fill_null(10_000) > horizon
    lapse = day.filter(is_last).first() + pl.duration(days=horizon)
    stays = log.sort("order_date").group_by("customer_id").agg(first=day.first(), lapse=lapse)
    days = (pl.min_horizontal("lapse", last) - pl.col("first")).dt.total_days()
    assert_curves_match(
        result, stays.with_columns(days=days, left=pl.col("lapse") <= last, entry=0)
    )


def test_no_curve_without_dates_of_leaving(jobs, business):
    for rows in (customer_table(200), business.subscribers().head(600).drop("cancel_date")):
        assert {segment.retention for segment in jobs.run(rows).overview.segments} == {None}
