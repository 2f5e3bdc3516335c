"""Each claim of a name is read back from its words, and counted in the file."""

import re
from datetime import date

import numpy as np
import polars as pl
import pytest

from kinfold.analysis.describe.baskets import Baskets
from kinfold.analysis.describe.conditions import draw_sample
from kinfold.analysis.describe.merchandise import is_merchandise
from kinfold.analysis.describe.offers import choose_offers
from kinfold.analysis.describe.tastes import Tastes
from kinfold.cluster.purtree.trees import name_keys
from kinfold.samples import subscription_business
from kinfold.tables.prepare.prepared import Lines, Purchases

SIZES = {
    "very low": (0, 0.12), "low": (0, 0.42), "lower": (0, 0.55), "medium": (0.15, 0.85),
    "higher": (0.45, 1), "high": (0.58, 1), "very high": (0.88, 1),
}  # fmt: skip
DAYS = {"day": 1, "month": 30.5, "year": 365.25}


def sized(column, size):
    return (pl.col(column).rank() / pl.len()).is_between(*SIZES[size])


def table_claim(text, frame):
    """Fails on words that it cannot read."""
    text = text.replace("monthly revenue", "mrr").replace("monthly fee", "monthly_fee")
    text = text.replace("support calls", "support_calls")
    text = re.sub(r"^(tenure|age) (.*?)( months)?$", r"\2 \1", text)
    frame = frame.rename({"tenure_months": "tenure"}, strict=False)
    if found := re.fullmatch(rf"({'|'.join(SIZES)}) (\w+)", text):
        holds = sized(found[2], found[1])
    elif found := re.fullmatch(r"(?:up to (\d+)|(\d+)\+|(\d+) to (\d+)|(no)) (\w+)", text):
        most = found[1] or found[4] or (0 if found[5] else 1e9)
        holds = pl.col(found[6]).is_between(int(found[2] or found[3] or 0), int(most))
    elif text.startswith("signed up"):
        units = re.findall("day|month|year", text)
        amounts = re.findall(r"[\d.]+", text) or [1]
        days = [float(it) * DAYS[unit] for it, unit in zip(amounts, units * 2, strict=False)]
        days = [0, *days] if "last" in text else [*days, 1e9]
        holds = pl.col("days").is_between(days[0] - 1, days[1] + 1)
    elif text.endswith("onboarded"):
        holds = pl.col("onboarded") == ("No" if text.startswith("not") else "Yes")
    elif text.endswith("ly billing"):
        holds = pl.col("billing_interval") == text.removesuffix("ly billing")
    elif found := re.fullmatch(r"(\w+) other than (.+)", text):
        holds = pl.col(found[1]).str.to_lowercase() != found[2]
    else:
        text = re.sub("^paying by (.*)", r"\1 payment", re.sub("^via (.*)", r"\1 channel", text))
        levels, column = text.rsplit(" ", 1)
        holds = pl.col(column).str.to_lowercase().is_in(levels.split(" or "))
    return frame.select(holds).to_series().to_numpy()


def table_name(name, frame):
    name = re.sub(r" \(.*\)$", "", name.lower())
    # A plain "or" joins two categories of one column, or two whole claims.
    name = re.sub(
        r"(plan|contract|billing|onboarded|seats|calls|fee|revenue|months|ago) or ",
        r"\1, or ",
        name,
    )
    name = re.sub(r" or (?=(very |not |low|high|via |paying |\d|up to |tenure))", ", or ", name)
    ways = [re.split(", | and ", way) for way in re.split(",+ or ", name)]
    return np.any([np.all([table_claim(it, frame) for it in way], 0) for way in ways], 0)


@pytest.mark.parametrize("kind", ["snapshot", "subscribers"])
def test_a_tables_names_are_true_of_most_members_and_of_most_who_remain(jobs, request, kind):
    if kind == "snapshot":
        frame, result = map(request.getfixturevalue, ("customers", "table_result"))
    else:
        result = jobs.run(frame := subscription_business(2500).subscribers(), n_segments=7)
        ago = result.options.churn.as_of - pl.col("signup_date")
        frame = frame.with_columns(days=ago.dt.total_days())
    found = frame.select("customer_id").join(
        result.assignments, "customer_id", maintain_order="left"
    )
    segments = result.overview.segments
    assert len({segment.name for segment in segments}) == len(segments)
    named = [segment for segment in segments if not segment.name.startswith("Typical")]
    assert len(named) >= len(segments) - 1
    for segment in named:
        holds, members = table_name(segment.name, frame), (found["segment"] == segment.key)
        assert holds[members].mean() >= max(0.5, holds.mean()), segment.name
        if segment.active >= 30:
            assert holds[members & (found["status"] == "active")].mean() >= 0.5, segment.name


def check_shop_names(result, lines):
    """Returns the categories that the names mention."""
    today, horizon = result.options.churn.as_of, result.options.churn.horizon_days
    ago = (today - pl.col("order_date")).dt.total_days()
    buyers = lines.group_by("customer_id").agg(
        days=ago.n_unique(), last=ago.min(), first=ago.max(), spend=pl.sum("amount")
    )
    buyers = buyers.join(result.assignments, "customer_id").sort("customer_id")
    days, active = pl.col("days"), pl.col("status") == "active"
    gap = (pl.col("first") - pl.col("last")) / (days - 1)
    claims = {
        "lapsed": pl.col("last") >= horizon,
        "quiet": pl.col("last") >= horizon // 2,
        "new": pl.col("first") < horizon,
        "top-spending": sized("spend", "very high"),
        "mid-spend": sized("spend", "medium"),
        **{f"{size}-spend": sized("spend", size) for size in SIZES},
        "one-time buyers": days == 1,
        "occasional buyers": days < 5,
        "repeat buyers": days > 1,
        "recent buyers": pl.col("last") < horizon / 2,
        "frequent buyers": (days >= 3) & (gap < gap.filter(days > 1).median()),
        "regulars": active & (days >= 5),
        "weekly shoppers": active & (gap <= 10),
    }
    segments, mentioned = result.overview.segments, set()
    assert len({segment.name for segment in segments}) == len(segments)
    for segment in segments:
        members = buyers["segment"] == segment.key
        who, *favourites = re.split(" who favour(?:ed)? | and ", segment.name.split(" (")[0])
        for claim in re.findall(r"\S+ (?:buyers|shoppers)|\S+", who.lower()):
            if claim not in ("typical", "customers"):
                holds = buyers.select(claims[claim]).to_series()
                assert holds.filter(members).mean() >= 0.6, segment.name
        if who.startswith("Quiet"):
            quiet = buyers.filter(members, active, claims["quiet"]).height
            assert quiet >= segment.active / 2, segment.name
        assert who.startswith("Lapsed") == (segment.active <= segment.size / 4), segment.name
        for name in favourites:
            own = pl.any_horizontal(pl.col("department", "category") == name)
            share = (pl.col("amount") * own).sum() / pl.sum("amount")
            shares = lines.group_by("customer_id").agg(share).sort("customer_id")["amount"]
            assert (shares.filter(members) > 1.2 * shares.mean()).mean() >= 0.5, segment.name
            mentioned.add(name)
    return mentioned


def test_a_shops_names_are_true_of_most_members(log_result, purchases):
    assert len(check_shop_names(log_result, purchases)) >= 2
    for segment in log_result.overview.segments:
        assert [one.column for one in segment.traits[-3:]] == ["recency", "frequency", "spend"]


def test_the_sample_shop_has_a_segment_worth_keeping(log_result):
    segments = log_result.overview.segments
    first = max(segments, key=lambda segment: segment.value_at_risk)
    assert first.verdict == "churn" and first.name.endswith("favour Baby")
    assert first.value_at_risk > 0.3 * sum(segment.value_at_risk for segment in segments)


def test_the_least_lapsed_of_a_shop_that_lost_everyone_are_still_lapsed(jobs, purchases):
    goes_on = (pl.col("order_date") < date(2025, 6, 1)) | pl.col("customer_id").str.ends_with("11")
    lines = purchases.filter(goes_on).select("customer_id", "order_date", "amount")
    result = jobs.run(lines, churn={"as_of": lines["order_date"].max(), "horizon_days": 60})
    check_shop_names(result, lines)
    assert sum(segment.name.startswith("Lapsed") for segment in result.overview.segments) >= 2
    assert {segment.offers for segment in result.overview.segments} == {None}


def test_shuffled_products_are_neither_named_nor_offered(jobs, purchases):
    products = purchases.select("department", "category", "product_id")
    lines = purchases.with_columns(products.sample(fraction=1, shuffle=True, seed=0))
    result = jobs.run(lines)
    assert not check_shop_names(result, lines)
    for segment in result.overview.segments:
        assert not segment.offers
        assert not {trait.column for trait in segment.traits} & set(products.columns)


def tastes(buyers, products, names, labels, days=None):
    ids = pl.Series(np.arange(len(labels))).cast(pl.String)
    lines = Lines(buyers, np.ones(len(buyers), bool), days, product=products)
    paths = pl.DataFrame({"product": names})
    return Tastes(
        Baskets(Purchases(ids, lines, paths, []), paths, draw_sample(labels, name_keys(ids)))
    )


def favoured(found, label):
    return {one.phrase for one in found.conditions() if one.only_for[label]}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("count", [6, 300])
def test_a_segment_cut_out_of_random_purchases_has_no_favourite(seed, count):
    rng = np.random.default_rng(seed)
    buyers = np.repeat(range(1500), np.ceil(rng.lognormal(2, 1.2, 1500)).astype(int))
    products = (count * rng.random(len(buyers)) ** 2).astype(int)
    shares = [np.bincount(buyers, products == it) / np.bincount(buyers) for it in range(4)]
    labels = np.argmax([it / it.mean() for it in shares], axis=0)
    found = tastes(buyers, products, [f"Tea {it}" for it in range(count)], labels)
    assert not found.conditions()
    assert not any(choose_offers(found, 1))


def test_heavy_buyers_do_not_favour_what_they_merely_buy_more_of():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], 300)
    buyers = np.repeat(range(900), np.take([100, 8, 8], labels))
    products = rng.integers(20, size=len(buyers))
    products[(labels[buyers] == 1) & (rng.random(len(buyers)) < 0.3)] = 0
    products[(labels[buyers] == 2) & (products == 0)] = 1
    found = tastes(buyers, products, ["Tea", *(f"J{it}" for it in range(19))], labels)
    assert favoured(found, 0) == set()
    assert favoured(found, 1) == {"Tea"}


def test_a_dozen_customers_who_keep_to_one_product_each_favour_it():
    labels, buyers = np.arange(12) % 3, np.repeat(range(12), 6)
    assert favoured(tastes(buyers, labels[buyers], ["Kettle", "Mug", "Pan"], labels), 0) == {
        "Kettle"
    }


def test_what_is_bought_only_once_can_be_favoured_and_postage_cannot():
    names = ["Dune", "Solaris", "Ubik", "POSTAGE", "Emma", "Ivanhoe", "Rebecca", "Shipping"]
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], 200)
    products = np.concatenate([4 * label + rng.permutation(4)[:3] for label in labels])
    found = tastes(np.repeat(range(400), 3), products, names, labels)
    assert favoured(found, 0) == {"Dune", "Solaris", "Ubik"}


def test_without_categories_a_word_that_products_share_can_be_favoured():
    names = [f"{kind} {number}" for kind in ("TEACUP", "BAG") for number in range(200)]
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], 200)
    buyers = np.repeat(range(400), 4)
    found = tastes(buyers, 200 * labels[buyers] + rng.integers(200, size=1600), names, labels)
    assert favoured(found, 0) == {"“teacup” products"}


def test_charges_and_catch_alls_are_no_merchandise():
    charges = ["DOTCOM POSTAGE", "Shipping fee", "Bank Charges", "COUPON/MISC ITEMS", "(unknown)"]
    goods = ["Shipping boxes", "Baby carriage", "Postage stamps", "Tuition fee", "MEAT - MISC"]
    assert [name for name in charges + goods if is_merchandise(name)] == goods


def test_offers_follow_recent_purchases_and_pass_over_what_everyone_buys():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], 300)
    buyers = np.repeat(range(600), 30)
    days, products = rng.integers(360, size=18_000), np.zeros(18_000, int)
    chosen = rng.random(18_000) < 0.4
    products[chosen] = np.where(labels[buyers], 3, np.where(days < 280, 1, 2))[chosen]
    found = tastes(buyers, products, ["Milk", "Formula", "Porridge", "Wine"], labels, days)
    offers = [[offer.name for offer in own] for own in choose_offers(found, 30)]
    assert offers[0][0] == "Porridge" and "Milk" not in offers[0]
    assert offers[1] == ["Wine"]


def test_members_go_on_to_buy_what_their_segment_is_offered(jobs, purchases):
    result = jobs.run(purchases, churn={"as_of": (cut := date(2026, 3, 1))})
    later = purchases.filter(pl.col("order_date") > cut).join(result.assignments, "customer_id")
    hits, usual = 0, 0
    for segment in result.overview.segments:
        offered = later["category"].is_in([offer.name for offer in segment.offers])
        hits += offered.filter(later["segment"] == segment.key).sum()
        usual += offered.mean() * (later["segment"] == segment.key).sum()
    assert hits > 1.3 * usual > 0
