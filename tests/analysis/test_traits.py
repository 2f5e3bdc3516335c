import re

import numpy as np
import polars as pl
import pytest

from kinfold.analysis.describe import wording
from kinfold.analysis.describe.conditions import draw_sample, table_conditions
from kinfold.analysis.describe.naming import Name, _told_apart
from kinfold.analysis.describe.portraits import portray
from kinfold.analysis.features import fit_encoder
from kinfold.cluster.landmarks import hash_rows

RNG = np.random.default_rng(0)
GROUP = np.repeat([0, 1, 2], 400)


def portraits(frame, labels, earlier=None):
    encoder = fit_encoder(frame)
    values, _ = encoder.encode(frame)
    sample = draw_sample(labels, hash_rows(values, 0))
    keys = tuple(f"s{label + 1}" for label in range(labels.max() + 1))
    return portray(table_conditions(encoder.features, values, sample), sample, keys, earlier or {})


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


def test_what_only_tells_a_segment_from_its_neighbour_is_in_its_name_but_no_trait():
    labels, place = np.repeat(range(4), [1000, 100, 1000, 1000]), np.arange(3100) % 100
    yearly = place < np.take([60, 0, 60, 60], labels)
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


def test_log_segments_are_named_for_what_they_over_buy(log_result, purchases):
    lines = purchases.join(log_result.assignments, on="customer_id")
    named = 0
    for segment in log_result.overview.segments:
        favourite = lines.filter(segment=segment.key)["department"].mode()[0]
        aisles = [favourite, *purchases.filter(department=favourite)["category"].unique()]
        named += any(f"Buys {name}" in segment.name for name in aisles)
        assert [one.column for one in segment.traits[-3:]] == ["recency", "frequency", "spend"]
    assert named >= 0.8 * log_result.metrics.n_segments


@pytest.mark.parametrize(
    ("column", "level", "phrase"),
    [
        ("PaymentMethod", "Electronic check", "electronic check payment method"),
        ("TechSupport", "No", "no tech support"),
        ("TechSupport", "No internet service", "no internet service"),
        ("is_active", "No", "not active"),
        ("REGION_NAME", "North", "North region name"),
        ("StreamingTV", "Yes", "streaming TV"),
        ("State", "NJ", "state: NJ"),
        ("income", "$60K - $80K", "income: $60K - $80K"),
    ],
)
def test_categories_read_as_phrases(column, level, phrase):
    assert wording.level_phrase(column, level) == phrase


@pytest.mark.parametrize(
    ("rest", "phrase"),
    [
        (["Two year", "One year"], "one year or two year contract"),
        (["No contract", "Yearly"], "Yearly or no contract"),
        (["A1", "B2"], "contract: A1 or B2"),
        (["Yearly", None], "contract other than Monthly"),
    ],
)
def test_all_categories_but_one_read_as_a_phrase(rest, phrase):
    assert wording.other_levels_phrase("Contract", "Monthly", rest) == phrase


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

    places = np.array([(point.x, point.y) for point in pictures.map])
    on_the_map = np.linalg.norm(places[:, None] - places, axis=2)
    for distances, own in (
        (on_the_map, np.array([point.segment for point in pictures.map])),
        (np.array(pictures.heat_map.distances), np.array(pictures.heat_map.segments)),
    ):
        together = own[:, None] == own
        assert distances[together].mean() < 0.7 * distances[~together].mean()
    gains = pictures.gains["model"]
    assert gains[2] == pytest.approx(result.metrics.risk.top_decile_lift / 10, abs=1e-3)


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
    assert any(re.match(r"Buys aisle \d", segment.name) for segment in segments)


def test_no_name_is_another_in_a_different_order():
    names = [Name("Lapsed, occasional", ()), Name("Occasional, lapsed", ())]
    told = _told_apart([(name, []) for name in names], ["s1", "s2"])
    assert [name.text[-4:] for name, _ in told] == ["(s1)", "(s2)"]
