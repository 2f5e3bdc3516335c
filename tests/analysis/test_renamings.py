from datetime import date

import polars as pl
import pytest

from kinfold.analysis.features import OTHER
from kinfold.analysis.scoring import score_table
from tests.analysis.jobs import codes, reopened, shuffled
from tests.analysis.test_series import ID, kept_keys, newcomers

CONTRACT, TENURE = pl.col("contract"), pl.col("tenure_months")
ROW = pl.int_range(pl.len())


def translated(frame):
    words = frame.with_columns(pl.col("contract", "plan", "payment", "region") + " (fr)")
    return words.rename(lambda name: name if name in ("customer_id", "churn") else f"{name}_fr")


@pytest.fixture(scope="module")
def next_month(customers):
    """A month older, with some turnover, and a few on another contract."""
    stayed = customers.filter(ROW % 20 > 0).with_columns(
        TENURE + 1, contract=pl.when(ROW % 30 == 0).then(pl.lit("One year")).otherwise(CONTRACT)
    )
    return shuffled(pl.concat([stayed, newcomers(customers, 150)]))


@pytest.fixture(scope="module")
def plain(jobs, next_month, table_result):
    return jobs.run(next_month, previous=table_result)


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (
            lambda it: it.with_columns(CONTRACT.replace("Monthly", "Flexible")),
            "'Monthly' in 'contract' is now 'Flexible'",
        ),
        (lambda it: it.rename({"tenure_months": "loyalty"}), "'tenure_months' is now 'loyalty'"),
        (lambda it: it.rename({"contract": "term"}), "'contract' is now 'term'"),
        (translated, " more."),
    ],
    ids=["category", "numbers", "categories", "everything"],
)
def test_new_names_for_the_same_values_move_nobody(
    jobs, next_month, table_result, plain, change, told
):
    second = jobs.run(changed := change(next_month), previous=table_result)
    assert kept_keys(plain, second) == 1
    assert list(codes(second)) == ["renamed"] and told in codes(second)["renamed"].detail
    assert kept_keys(second, score_table(reopened(second.model), jobs.table(changed))) == 1
    assert jobs.run(changed, previous=second).warnings == []
    assert kept_keys(plain, jobs.run(next_month, previous=second)) == 1


def test_segments_are_described_in_the_new_words(jobs, customers, table_result):
    assert "monthly contract" in table_result.overview.model_dump_json().lower()
    changed = customers.with_columns(CONTRACT.replace("Monthly", "Flexible"))
    described = jobs.run(changed, previous=table_result).overview.model_dump_json().lower()
    assert "flexible contract" in described and "monthly contract" not in described


def test_a_column_of_dates_is_followed_though_it_counts_from_a_later_day(jobs, customers):
    joined = pl.lit(date(2025, 1, 1)) - pl.duration(days=TENURE * 30)
    frame = customers.with_columns(tenure_months=joined).rename({"tenure_months": "joined"})
    later = frame.with_columns(
        joined=pl.when(ROW % 40 == 0).then(date(2026, 1, 1)).otherwise("joined")
    )
    second = jobs.run(later.rename({"joined": "since"}), previous=jobs.run(frame))
    assert codes(second)["renamed"].columns == ["since"]


@pytest.mark.parametrize("column", ["tenure_months", "contract"])
def test_other_values_under_a_new_name_are_another_column(jobs, customers, table_result, column):
    other = customers.with_columns(pl.col(column).shuffle(0)).rename({column: "other"})
    warnings = codes(jobs.run(other, previous=table_result))
    assert "renamed" not in warnings and warnings["columns_lost"].columns == [column]


def test_a_new_category_that_only_some_have_moved_to_is_new(jobs, customers, table_result):
    moved = pl.when(CONTRACT == "Monthly", ROW % 2 == 0).then(pl.lit("Flexible"))
    second = jobs.run(
        customers.with_columns(contract=moved.otherwise(CONTRACT)), previous=table_result
    )
    assert "renamed" not in codes(second) and codes(second)["drift"].columns == ["contract"]


def test_stragglers_and_records_under_the_old_name_stay_where_they_were(
    jobs, customers, table_result
):
    moved = pl.when(CONTRACT == "Monthly", ROW % 7 > 0).then(pl.lit("Flexible"))
    changed = customers.with_columns(contract=moved.otherwise(CONTRACT))
    second = jobs.run(changed, previous=table_result)
    third = jobs.run(changed, previous=second)
    scores = score_table(reopened(third.model), jobs.table(customers))
    for later in (second, third, scores):
        assert kept_keys(table_result, later) == 1
    assert third.warnings == scores.warnings == []


@pytest.mark.parametrize("months", [1, 2])
def test_an_old_name_that_many_have_is_a_category_of_its_own(jobs, customers, table_result, months):
    legacy = customers.with_columns(CONTRACT.replace("Monthly", "Legacy"))
    result = table_result if months == 1 else jobs.run(legacy, previous=table_result)
    result = jobs.run(pl.concat([legacy, newcomers(customers, 1500)]), previous=result)
    contract = next(it for it in result.model.scorer.encoder.features if it.name == "contract")
    assert len({contract.code("Legacy"), contract.code("Monthly"), OTHER}) == 3


def test_a_column_whose_words_have_changed_places_is_another(jobs, customers, table_result):
    swapped = CONTRACT.replace({"Monthly": "Two years", "Two years": "Monthly"})
    changed = customers.with_columns(swapped).rename({"contract": "term"})
    assert "columns_lost" in codes(jobs.run(changed, previous=table_result))


def test_both_names_may_be_exported_for_a_while(jobs, customers, table_result):
    both = customers.with_columns(term=CONTRACT)
    second = jobs.run(both, previous=table_result)
    for frame in (both.drop("contract"), both.with_columns(contract=None)):
        third = jobs.run(frame, previous=second)
        assert (kept_keys(table_result, third), list(codes(third))) == (1, ["renamed"])


def test_choices_follow_their_columns(jobs, customers):
    frame, new = customers.drop("churn"), {"tenure_months": "loyalty", "monthly_fee": "xq"}
    first = jobs.run(frame, churn={"signals": {"tenure_months": "low"}})
    second = jobs.run(frame.rename(new), previous=first)
    assert (second.options.churn.signals, second.options.columns.value) == (
        {"loyalty": "low"},
        "xq",
    )
    assert second.assignments.drop("reasons").equals(first.assignments.drop("reasons"))
    assert jobs.run(frame.rename(new), previous=second).options == second.options


def test_other_customers_show_no_renaming(jobs, customers, table_result):
    others = customers.with_columns(customer_id="X" + ID).rename({"age": "years"})
    assert "renamed" not in codes(jobs.run(others, previous=table_result))
