import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from kinfold.analysis.describe.verdicts import Outcomes, judge
from tests.analysis.jobs import codes, shuffled, verdicts


def judged(*segments):
    left, known = np.array(segments, float).T
    return judge(Outcomes(known, left), "label", has_signal=True)


def test_a_verdict_needs_both_certainty_and_a_difference_worth_acting_on():
    few, slight = (3, 5), (21_000, 100_000)
    found = judged((400, 1000), (50, 1000), few, slight, (19_000, 100_000), (0, 0))
    expected = ["churn", "stable", "neutral", "neutral", "neutral", "unknown"]
    assert [verdict for verdict, _ in found] == expected
    assert found[3][1].low > 0.2003  # the overall rate


def test_intervals_are_wilsons_corrected_for_the_number_of_segments():
    (_, churn), *_ = judged((30, 100), (10, 100), (10, 100), (10, 100))
    expected = binomtest(30, 100).proportion_ci(1 - 0.05 / 4, method="wilson")
    assert (churn.low, churn.high, churn.lift) == pytest.approx((*expected, 2.0))


def test_every_figure_of_a_segment_can_be_recounted_from_the_assignments(table_result, customers):
    rows = table_result.assignments.with_columns(left=customers["churn"] == "Yes")
    assert rows["customer_id"].equals(customers["customer_id"])
    assert rows["value"].equals(customers["monthly_fee"], check_names=False)
    assert ((rows["status"] == "churned") == rows["left"]).all()
    for segment in table_result.overview.segments:
        members = rows.filter(segment=segment.key)
        active = members.filter(status="active")
        assert (segment.size, segment.active) == (members.height, active.height)
        assert segment.churn.rate == pytest.approx(members["left"].mean())
        at_risk = (active["churn_risk"] * active["value"]).round(2).sum()
        assert segment.value_at_risk == pytest.approx(at_risk, abs=0.1)
    assert table_result.metrics.sizes == [one.size for one in table_result.overview.segments]


def test_the_summary_and_the_papers_measures_follow_the_verdicts(table_result, customers):
    summary, left = table_result.overview.summary, customers["churn"] == "Yes"
    assert sum(entry.customers for entry in summary.values()) == customers.height
    assert summary["churn"].rate > left.mean() > summary["stable"].rate
    assert summary["churn"].segments[0] == "s1"

    flagged = table_result.assignments["segment"].is_in(summary["churn"].segments)
    measures = table_result.metrics.classification
    assert measures.by_verdict.model_dump() == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(left, flagged),
            "precision": metrics.precision_score(left, flagged),
            "recall": metrics.recall_score(left, flagged),
            "f_score": metrics.f1_score(left, flagged),
            "jaccard": metrics.jaccard_score(left, flagged),
        }
    )
    assert measures.baseline.accuracy == pytest.approx(1 - left.mean())
    risk = table_result.metrics.risk
    assert risk.auc == pytest.approx(
        metrics.roc_auc_score(left, table_result.assignments["churn_risk"]), abs=1e-4
    )
    assert risk.auc > risk.simple_rule.auc > 0.7


def test_the_order_of_rows_and_columns_changes_nothing_in_a_table(jobs, customers, table_result):
    again = jobs.run(shuffled(customers).select(customers.columns[::-1]))
    assert again.assignments.sort("customer_id").equals(table_result.assignments)
    assert again.overview == table_result.overview


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_labels_give_no_verdict_and_say_why(jobs, customers, seed):
    result = jobs.run(customers.with_columns(pl.col("churn").shuffle(seed)))
    assert verdicts(result) == {"unknown"}
    assert "AUC" in codes(result)["no_churn_signal"].detail
    assert result.assignments["churn_risk"].is_null().all()
    assert result.overview.summary["unknown"].value_at_risk is None


@pytest.mark.parametrize(
    ("churn", "code"),
    [
        (None, "no_churn_evidence"),
        (pl.lit("No"), "one_class"),
        (pl.lit("Yes"), "one_class"),
        (
            pl.when(pl.int_range(400) < 4).then(pl.lit("Yes")).otherwise(pl.lit("No")),
            "too_few_outcomes",
        ),
    ],
)
def test_a_table_without_usable_outcomes_says_what_to_send(jobs, customers, churn, code):
    table = customers.head(400).drop("churn")
    result = jobs.run(table if churn is None else table.with_columns(churn=churn))
    assert verdicts(result) == {"unknown"}
    assert "churn.signals" in codes(result)[code].detail


def test_blank_outcomes_are_scored_but_not_counted(jobs, customers):
    known = pl.int_range(pl.len()) % 3 > 0
    result = jobs.run(customers.with_columns(churn=pl.when(known).then("churn")))
    assert result.metrics.risk.customers == 2000
    assert result.metrics.churn_rate == pytest.approx(
        (customers.filter(known)["churn"] == "Yes").mean()
    )
    unknown = result.assignments.filter(~known)
    assert unknown["churn_risk"].is_not_null().all()
    assert (unknown["status"] == "active").all()


def test_signals_rank_segments_without_claiming_probabilities(jobs, customers):
    signals = {"tenure_months": "low", "support_calls": "high"}
    result = jobs.run(customers.drop("churn"), churn={"signals": signals})
    assert {"churn", "stable"} <= verdicts(result)
    assert {one.churn.basis for one in result.overview.segments} == {"signals"}
    assert {one.value_at_risk for one in result.overview.segments} == {None}
    assert "not probabilities" in codes(result)["signals_only"].detail
    left = customers["churn"] == "Yes"
    assert metrics.roc_auc_score(left, result.assignments["churn_risk"]) > 0.75


def test_a_low_date_is_an_early_one(jobs, customers):
    login = pl.date(2026, 12, 31) - pl.duration(days=pl.col("age"))
    table = customers.head(300).drop("churn").with_columns(last_login=login)
    result = jobs.run(table, churn={"signals": {"last_login": "low"}})
    assert np.corrcoef(result.assignments["churn_risk"], table["age"])[0, 1] > 0.95


@pytest.mark.parametrize("rows", [2, 3, 5, 12, 45])
def test_tiny_tables_are_segmented(jobs, customers, rows):
    result = jobs.run(customers.head(rows))
    names = [segment.name for segment in result.overview.segments]
    assert result.assignments.height == rows
    assert len(set(names)) == len(names) > 1


def test_a_flag_that_is_blank_for_those_who_stay_is_explained(jobs, customers, table_result):
    flagged = customers.with_columns(pl.col("churn").replace("No", None))
    assert "churn.positive to '*'" in codes(jobs.run(flagged))["one_class"].detail
    assert jobs.run(flagged, churn={"positive": "*"}).assignments.equals(table_result.assignments)
