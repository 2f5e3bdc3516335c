"""What segments rest on, through whole jobs."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score, roc_auc_score

from benchmarks import offers
from benchmarks.segments import NextHorizon, random_groups
from kinfold.analysis.scoring import score_table
from kinfold.errors import InvalidInput
from tests.analysis.jobs import codes, reopened, shuffled
from tests.analysis.test_series import kept_keys


def shop(sizes, favouring, lines=60, seed=0):
    """Everyone buys from every department, and each group that many times as often from its own."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    buyers = np.arange(len(groups)).repeat(lines)
    departments = rng.integers(len(sizes) + favouring - 1, size=len(buyers))
    departments = np.where(departments < len(sizes), departments, groups[buyers])
    departments[np.arange(len(buyers)) % lines < len(sizes)] = np.tile(
        range(len(sizes)), len(groups)
    )
    frame = pl.DataFrame(
        {
            "customer_id": [f"C{buyer}" for buyer in buyers],
            "date": [
                date(2025, 1, 1) + timedelta(int(it)) for it in rng.integers(365, size=len(buyers))
            ],
            "department": [f"Department {chr(65 + it)}" for it in departments],
            "amount": rng.lognormal(2, 0.6, len(buyers)).round(2),
        }
    )
    product = pl.col("department").str.tail(1) + pl.Series(rng.integers(8, size=len(buyers))).cast(
        str
    )
    return frame.with_columns(product_id=product), groups


def found(result, groups):
    return adjusted_mutual_info_score(groups, result.assignments["segment"].cast(pl.String))


def test_favourites_are_found_among_customers_who_buy_everything(jobs):
    frame, groups = shop([150] * 4, favouring=3)
    result = jobs.run(frame)
    assert result.metrics.n_segments == 4
    assert found(result, groups) > 0.9
    assert result.metrics.decided_by == ["spend_shares", "value", "centres"]
    assert found(jobs.run(frame, n_segments=4, params={"trees": "sets"}), groups) < 0.6


def test_the_density_peaks_find_groups_that_random_starts_miss(jobs):
    frame, groups = shop([60] * 4 + [20] * 8, favouring=60, lines=30)
    result = jobs.run(frame, n_segments=12)
    assert result.metrics.started_from == "density_peaks"
    assert found(result, groups) > 0.99
    with random_groups():
        assert found(jobs.run(frame, n_segments=12), groups) < 0.99


def test_the_spectral_cut_finds_groups_that_no_centres_could(jobs):
    points, rings = make_circles(1000, factor=0.4, noise=0.03, random_state=0)
    frame = pl.DataFrame({"visits": points[:, 0] + 2, "spend": points[:, 1] + 2})
    result = jobs.run(frame, n_segments=2)
    assert (result.metrics.decided_by, result.metrics.started_from) == (["features", "sc-s"], None)
    assert found(result, rings) > 0.99
    with random_groups():
        assert found(jobs.run(frame, n_segments=2), rings) < 0.1


def test_risk_and_value_steer_a_log_and_another_seed_changes_little(jobs, purchases, log_result):
    assert log_result.metrics.decided_by == ["spend_shares", "risk", "value", "centres"]
    again = jobs.run(purchases, seed=1).assignments["segment"]
    assert adjusted_rand_score(again, log_result.assignments["segment"]) > 0.9

    def spread(result):
        return result.assignments.select(pl.mean("churn_risk").over("segment").var()).item()

    assert spread(jobs.run(purchases, params={"risk_weight": 2})) > 2 * spread(log_result)


def test_shuffled_products_give_segments_by_behaviour_for_the_whole_series(jobs, purchases):
    products = ["department", "category", "product_id"]
    dealt = purchases.with_columns(shuffled(purchases.select(products)))
    first = jobs.run(dealt)
    assert "no_product_structure" in codes(first)
    assert first.metrics.decided_by == ["features", "risk", "centres", "rules"]
    words = {*purchases["department"], *purchases["category"]}
    assert not [it.name for it in first.overview.segments if any(word in it.name for word in words)]
    assert kept_keys(first, score_table(reopened(first.model), jobs.table(dealt))) == 1
    assert kept_keys(first, jobs.run(purchases, previous=first, algorithm="snn-purtree")) == 1


def test_customers_who_only_stay_away_for_longer_are_no_new_segment(jobs):
    frame, _ = shop([400], favouring=1, lines=4)
    months = [frame.filter(pl.col("date").dt.month() <= last) for last in (2, 3, 4)]
    results = jobs.series(months, each=[{"algorithm": "sc-s"}] * 3)
    assert not [change for result in results for change in result.metrics.changes or ()]


def test_a_series_that_began_too_short_for_tastes_finds_them_at_its_refit(jobs, purchases):
    start = purchases["order_date"].min()
    first, second = jobs.series([purchases.filter(pl.col("order_date") == start), purchases])
    assert "no_product_structure" in codes(first) and "series_refitted" in codes(second)
    assert second.metrics.decided_by[0] == "spend_shares"


@pytest.mark.parametrize("params", [None, {"n_neighbors": 28}])
def test_a_series_of_sets_stays_one(jobs, purchases, params):
    first = jobs.run(purchases.head(9000), params={"trees": "sets"})
    del first.model.options.params["trees"]  # as version 0.1.0 stored it
    second = jobs.run(purchases.head(9000), previous=first, **{"params": params} if params else {})
    assert (second.options.params["trees"], second.options.params["gamma"]) == ("sets", 0.5)
    assert kept_keys(first, second) > 0.98
    if params:
        third = jobs.run(purchases.head(9000), previous=second, params={"trees": "spend"})
        assert third.metrics.decided_by[0] == "spend_shares"


def test_a_series_that_gains_a_churn_column_uses_it_from_then_on(jobs, customers, table_result):
    def ranks(result):
        left = (customers["churn"] == "Yes").to_numpy()
        labels = np.unique(result.assignments["segment"], return_inverse=True)[1]
        return roc_auc_score(left, (np.bincount(labels, left) / np.bincount(labels))[labels])

    blind = customers.drop("churn")
    results = jobs.series([blind, customers, blind, customers])
    assert ["series_refitted" in codes(it) for it in results] == [False, True, False, False]
    assert ranks(results[0]) + 0.03 < ranks(results[1]) == pytest.approx(ranks(table_result))
    assert kept_keys(results[1], results[3]) == 1


def test_segments_of_noise_are_said_not_to_hold(jobs, table_result):
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(600, 12)))
    assert "do not hold" in codes(jobs.run(noise))["unstable_segments"].detail
    assert "unstable_segments" not in codes(table_result)


def test_a_real_logs_segments_foretell_both_baskets_and_churn(public_data, tmp_path):
    log = NextHorizon(*list(offers.logs())[1][1:], tmp_path)
    baskets, churn = log.judge(log.job(0))
    assert baskets > 0.8 * log.judge(log.k_means_on_shares(0))[0]
    assert churn - 0.5 > 0.75 * (log.judge(log.k_means_on_habits(0))[1] - 0.5)


@pytest.mark.parametrize(("lost", "cause"), [("amount", "amounts"), ("order_date", "dates")])
def test_a_series_refuses_a_log_that_lacks_what_it_goes_by(
    jobs, purchases, log_result, lost, cause
):
    with pytest.raises(InvalidInput, match=cause):
        jobs.run(purchases.drop(lost), previous=log_result)
