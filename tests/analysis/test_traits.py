import re

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import pdist, squareform

from kinfold.analysis.describe import phrases, wording
from kinfold.analysis.describe.columns import table_conditions
from kinfold.analysis.describe.conditions import draw_sample
from kinfold.analysis.describe.pictures import customer_map
from kinfold.analysis.describe.portraits import portray
from kinfold.analysis.features import fit_encoder
from kinfold.analysis.segments.contract import DistanceSample
from kinfold.cluster.landmarks import hash_rows

RNG = np.random.default_rng(0)
GROUP = np.repeat([0, 1, 2], 400)


def portraits(frame, labels, earlier=None, active=None):
    encoder = fit_encoder(frame)
    values, _ = encoder.encode(frame)
    sample = draw_sample(labels, hash_rows(values, 0))
    keys = tuple(f"s{label + 1}" for label in range(labels.max() + 1))
    conditions = table_conditions(encoder.features, values, sample)
    active = None if active is None else active[sample.rows]
    return portray(conditions, sample, keys, earlier or {}, active=active)


def names(columns, labels=GROUP, **more):
    return [one.name.text for one in portraits(pl.DataFrame(columns), labels, **more)]


def test_a_name_says_what_sets_a_segment_apart_and_says_it_once():
    minutes = np.where(GROUP == 0, 900, 100) + RNG.integers(50, size=1200)
    frame = pl.DataFrame(
        {
            "CallMinutes": minutes,
            "call_charge": minutes * 0.17,
            "Contract": np.where(GROUP == 1, "Two year", "Month-to-month"),
            "noise": RNG.random(1200),
        }
    )
    found = portraits(frame, GROUP)
    assert [one.name.text for one in found[:2]] == ["High call minutes", "Two year contract"]
    assert found[1].traits[0].text == "100% two year contract, against 33% overall"
    for one in found:
        columns = [trait.column for trait in one.traits]
        assert "noise" not in columns
        assert len({"CallMinutes", "call_charge"} & set(columns)) == 1


def test_a_segment_with_two_ways_in_is_named_for_both():
    frame = pl.DataFrame({name: RNG.random(2000) < 0.1 for name in ("complained", "overdue")})
    labels = (~(frame["complained"] | frame["overdue"])).cast(pl.Int32).to_numpy()
    name = portraits(frame, labels)[0].name.text
    assert name in ("Complained or overdue", "Overdue or complained")


def test_segments_that_nothing_tells_apart_still_get_distinct_names():
    found = portraits(pl.DataFrame({"x": np.tile([1, 2, 3, 4], 300)}), GROUP)
    assert [one.name.text for one in found] == [f"Typical customers (s{n})" for n in (1, 2, 3)]


def test_segments_of_one_name_are_told_apart_by_their_medians():
    labels = np.repeat([0, 1, 2], [40, 40, 720])
    found = portraits(pl.DataFrame({"spend": np.repeat([900, 500, 0], [40, 40, 720])}), labels)
    assert [one.name.text for one in found] == [
        "Very high spend (spend about 900)",
        "Very high spend (spend about 500)",
        "Zero spend",
    ]
    earlier = {f"s{at + 1}": one.name for at, one in enumerate(found)}
    for top, figure in ((930, 900), (2000, "2,000")):
        later = {"spend": np.repeat([top, 500, 0], [40, 40, 720])}
        assert names(later, labels, earlier=earlier)[0] == f"Very high spend (spend about {figure})"


def test_what_only_tells_a_segment_from_its_neighbour_is_in_its_name_but_no_trait():
    labels, place = np.repeat(range(4), [1000, 100, 1000, 1000]), np.arange(3100) % 100
    yearly = place < np.take([62, 0, 70, 70], labels)
    frame = pl.DataFrame({"new": labels < 2, "yearly": yearly, "web": labels == 2})
    found = portraits(frame, labels)[0]
    assert found.name.text == "New, yearly"
    assert "yearly" not in [trait.column for trait in found.traits]


def test_an_earlier_name_is_kept_only_while_it_is_true():
    frame = pl.DataFrame({"web": GROUP == 0, "app": GROUP == 0, "shop": GROUP == 1})
    earlier = {"s1": portraits(frame.drop("web"), GROUP)[0].name}
    assert portraits(frame, GROUP)[0].name.text == "Web"
    assert portraits(frame, GROUP, earlier)[0].name.text == "App"
    assert portraits(frame.with_columns(app=GROUP == 2), GROUP, earlier)[0].name.text == "Web"


@pytest.mark.parametrize(
    ("column", "low", "high", "expected"),
    [
        ("support_calls", (0, 1), (4, 9), ["No support calls", "4+ support calls"]),
        ("Total_Trans_Ct", (10, 41), (41, 90), ["Up to 40 transactions", "41+ transactions"]),
        ("tenuremonths", (1, 13), (13, 70), ["Tenure up to 12 months", "Tenure 13+ months"]),
        ("90-day logins", (1, 300), (900, 999), ["Few logins in 90 days"]),
        ("age", (18, 31), (31, 80), ["Age up to 30", "Age 31+"]),
        ("avgmonthlygbdownload", (1, 300), (900, 999), ["Low average monthly GB download"]),
    ],
)
def test_counts_and_ages_are_named_by_their_bounds(column, low, high, expected):
    labels = np.minimum(GROUP, 1)
    values = np.where(labels, RNG.integers(*high, 1200), RNG.integers(*low, 1200))
    assert names({column: values}, labels)[: len(expected)] == expected


def test_dates_are_named_by_how_long_ago_they_were():
    ago = np.choose(GROUP, [RNG.integers(*it, 1200) for it in ((0, 61), (92, 183), (731, 999))])
    assert names({"signup_date": pl.Series(19_000 - ago).cast(pl.Date)}) == [
        "Signed up in the last 2 months",
        "Signed up 3 to 6 months ago",
        "Signed up over 2 years ago",
    ]


@pytest.mark.parametrize(
    ("column", "code", "name"),
    [
        ("age", 0, "Age unknown"),
        ("balance", -1, "Balance unknown"),
        ("days_idle", 999, "Days idle unknown"),
        ("price", 999, "High price"),
        ("spend_last_year", 0, "Zero spend last year"),
        ("balance", 0, "Zero balance"),
    ],
)
def test_a_number_that_stands_for_unknown_is_neither_low_nor_high(column, code, name):
    assert names({column: np.where(GROUP == 0, code, RNG.integers(18, 80, 1200))})[0] == name


def test_a_blank_names_a_segment_only_where_nothing_else_does():
    download = pl.Series(np.where(GROUP == 0, np.nan, RNG.random(1200))).fill_nan(None)
    assert names({"download": download, "internet": GROUP > 0})[0] == "No internet"


def test_a_name_is_also_true_of_those_who_are_still_customers():
    active = np.arange(1200) % 4 == 0
    columns = {"trial": (GROUP == 0) & ~active, "web": (GROUP == 0) | (np.arange(1200) % 3 == 0)}
    assert names(columns)[0].startswith("Trial")
    assert names(columns, active=active)[0] == "Web"


def test_the_numbers_in_traits_can_be_recounted(table_result, customers):
    checked = set()
    for segment in table_result.overview.segments:
        inside = (table_result.assignments["segment"] == segment.key).to_numpy()
        assert 1 <= len(segment.traits) == len({trait.column for trait in segment.traits}) <= 4
        for trait in segment.traits:
            column = customers[trait.column].to_numpy()
            numbers = [float(n) for n in re.findall(r"\d+\.?\d*", trait.text)]
            if trait.text.startswith("Median"):
                assert numbers == pytest.approx(
                    [np.median(column[inside]), np.median(column)], abs=0.6
                )
                checked.add("median")
            elif bound := re.search(r"(above|up to) ([\d.]+)", trait.text):
                holds = (column > float(bound[2])) == (bound[1] == "above")
                shares = [100 * holds[inside].mean(), 100 * holds.mean()]
                assert [numbers[0], numbers[-1]] == pytest.approx(shares, abs=1)
                checked.add("bound")
    assert checked == {"median", "bound"}


@pytest.mark.parametrize(
    ("column", "level", "phrase"),
    [
        ("PaymentMethod", "Electronic check", "paying by electronic check"),
        ("TechSupport", "No", "no tech support"),
        ("TechSupport", "No internet service", "no internet service"),
        ("is_active", "No", "not active"),
        ("REGION_NAME", "North", "North region name"),
        ("StreamingTV", "Yes", "streaming TV"),
        ("channel", "Paid ads", "via paid ads"),
        ("plan", "Pro", "Pro plan"),
        ("paperlessbilling", "No", "no paperless billing"),
        ("State", "NJ", "state: NJ"),
        ("income", "$60K - $80K", "income: $60K - $80K"),
    ],
)
def test_categories_read_as_phrases(column, level, phrase):
    assert phrases.level_phrase(column, level) == phrase


@pytest.mark.parametrize(
    ("rest", "phrase"),
    [
        (["Two year", "One year"], "one year or two year contract"),
        (["No contract", "Yearly"], "Yearly or no contract"),
        (["A1", "B2"], "contract: A1 or B2"),
    ],
)
def test_two_categories_read_as_a_phrase(rest, phrase):
    assert phrases.either_phrase("Contract", rest) == phrase


def test_only_everybody_is_a_hundred_percent():
    assert [wording.percent(share) for share in (0, 0.001, 0.999, 1)] == ["0%", "1%", "99%", "100%"]


@pytest.mark.parametrize("name", ["table_result", "log_result"])
def test_pictures_show_the_segments_and_nobodys_id(request, name):
    result = request.getfixturevalue(name)
    pictures, keys = result.pictures, [segment.key for segment in result.overview.segments]
    text = pictures.model_dump_json()
    assert len(text) < 100_000
    assert "C000" not in text
    assert list(dict.fromkeys(pictures.heat_map.segments)) == list(pictures.contrasts) == keys

    distances, own = np.array(pictures.heat_map.distances), np.array(pictures.heat_map.segments)
    together = own[:, None] == own
    assert distances[together].mean() < 0.7 * distances[~together].mean()
    tested = result.metrics.backtest.active if result.metrics.backtest else result.metrics.risk
    assert pictures.gains["model"][2] == pytest.approx(tested.top_decile_lift / 10, abs=1e-3)


@pytest.mark.parametrize(("dimensions", "is_drawn"), [(2, True), (12, False)])
def test_the_map_is_true_to_scale_or_is_not_drawn(dimensions, is_drawn):
    labels = np.arange(90) % 3
    places = np.random.default_rng(0).normal(size=(90, dimensions))
    places[:, :2] += 20 * np.eye(3)[labels, :2]
    sample = DistanceSample(np.arange(90), squareform(pdist(places)))
    drawn = [(it.x, it.y) for it in customer_map(sample, labels, ("s1", "s2", "s3"))]
    assert bool(drawn) == is_drawn
    if drawn:
        true = pdist(places)
        assert pdist(drawn) * true.max() / pdist(drawn).max() == pytest.approx(true, abs=0.1)


def test_the_tree_holds_the_average_customers_share_of_lines(log_result, purchases):
    branch = log_result.pictures.tree[0]
    own = purchases.group_by("customer_id").agg(share=(pl.col("department") == branch.name).mean())
    own = own.join(log_result.assignments, on="customer_id")
    assert branch.overall == pytest.approx(own["share"].mean(), abs=1e-4)
    assert branch.shares["s1"] == pytest.approx(own.filter(segment="s1")["share"].mean(), abs=1e-4)
    assert sum(child.overall for child in branch.children) == pytest.approx(
        branch.overall, abs=1e-3
    )


def test_a_category_that_is_a_number_is_named_with_its_column(jobs, purchases):
    coded = purchases.select("customer_id", aisle_id=pl.col("department").rank("dense"))
    segments = jobs.run(coded, kind="transactions").overview.segments
    assert any(re.search(r"favour aisle \d", segment.name) for segment in segments)
