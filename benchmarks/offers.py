"""The categories that a log's segments say to offer, against what their members bought next.

Each log is analysed as of one horizon before its end. Only those who then came back count.
"""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.reporting import DATA, print_table
from benchmarks.table_quality import upload
from kinfold.analysis.describe.merchandise import is_merchandise, product_words
from kinfold.analysis.options import ChurnOptions, Options
from kinfold.analysis.run import analyse
from kinfold.tables.inputs import Inputs


def logs() -> Iterator[tuple[str, pl.DataFrame, list[str], int]]:
    """Each with its hierarchy and its horizon."""
    levels = ["department", "product_category", "product_type", "product_id"]
    grocery = pl.read_parquet(DATA / "logs" / "cj_transactions.parquet").join(
        pl.read_parquet(DATA / "logs" / "cj_products.parquet"), on="product_id"
    )
    grocery = grocery.select(
        *levels,
        customer_id=pl.col("household_id").cast(pl.String),
        date=pl.col("transaction_timestamp").dt.date(),
        amount="sales_value",
    )
    yield "Complete Journey", grocery, levels, 60
    gifts = pl.read_csv(DATA / "logs" / "online_retail.csv.gz", infer_schema=False).select(
        customer_id="CustomerID",
        date=pl.col("InvoiceDate").str.to_datetime().dt.date(),
        amount=pl.col("Quantity").cast(pl.Float64) * pl.col("UnitPrice").cast(pl.Float64),
        product_name=pl.col("Description").mode().sort().first().over("StockCode"),
    )
    yield "Online Retail", gifts.drop_nulls(), ["product_name"], 90


def judge(offered: pl.DataFrame, bought: pl.DataFrame) -> list[object]:
    """`offered` has a row per segment and item, and `bought` one per customer and item."""
    segments = bought.group_by("segment").agg(members=pl.n_unique("customer_id"), items=pl.len())
    rows = (
        offered.join(segments, on="segment")
        .join(bought.group_by("segment", "item").agg(hits=pl.len()), ["segment", "item"], "left")
        .join(bought.group_by("item").agg(buyers=pl.len()), "item", "left")
        .fill_null(0)
    )
    offers, hits = rows["members"].sum(), rows["hits"].sum()
    anyone = (rows["members"] * rows["buyers"]).sum() / segments["members"].sum()
    as_heavy = (rows["items"] * rows["buyers"]).sum() / bought.height
    return [
        f"{offers / segments['members'].sum():.1f}",
        f"{hits / offers:.1%}",
        f"{anyone / offers:.1%}",
        f"{hits / as_heavy:.2f}",
    ]


def compare(lines: pl.DataFrame, levels: list[str], days: int, folder: Path) -> Iterator[list]:
    cut = lines["date"].max() - timedelta(days)
    lines.filter(pl.col("date") <= cut).write_csv(folder / "cut.csv")
    options = Options(
        n_segments=8, columns={"hierarchy": levels}, churn=ChurnOptions(horizon_days=days)
    )
    result = analyse(Inputs.of(upload(folder / "cut.csv", folder)), options)
    ours = pl.DataFrame(
        {"segment": segment.key, "item": offer.name.lower(), "column": offer.column}
        for segment in result.overview.segments
        for offer in segment.offers
    )
    level = pl.col(ours["column"].item(0))
    names = lines.select(level.drop_nulls().unique()).to_series()
    items = {name: product_words(name).lower() for name in names if is_merchandise(name)}
    members = result.assignments.select("customer_id", pl.col("segment").cast(pl.String))
    bought = (
        lines.filter(pl.col("amount") > 0, level.is_in(list(items)))
        .select("customer_id", item=level.replace(items), later=pl.col("date") > cut)
        .unique()
        .join(members, on="customer_id")
    )
    past, later = bought.filter(~pl.col("later")), bought.filter("later")
    ranked = past.group_by("item").len().sort("len", "item", descending=True).select("item")
    segments = members.select("segment").unique()
    own = past.group_by("segment", "item").len().sort("len", "item", descending=True)
    less_common = own.join(ranked.head(3), on="item", how="anti", maintain_order="left")
    for method, offered in (
        ("Everyone's three favourites", segments.join(ranked.head(3), how="cross")),
        ("Everyone's next three", segments.join(ranked.slice(3, 3), how="cross")),
        ("The segment's three favourites", own.group_by("segment").head(3)),
        ("The same, without everyone's three", less_common.group_by("segment").head(3)),
        ("kinfold's offers", ours),
    ):
        yield [method, *judge(offered.select("segment", "item"), later)]


def main() -> None:
    with TemporaryDirectory() as folder:
        rows = [[name, *row] for name, *log in logs() for row in compare(*log, Path(folder))]
    header = ["Log", "Offered", "Offers a customer", "Members who bought it"]
    header += ["All customers who bought it", "Lift over equally heavy buyers"]
    print_table("Offers, in the next horizon", header, rows)
