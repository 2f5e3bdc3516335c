"""The call list and the forecast of spend, against what shops' customers did next.

Each log is cut one horizon before its end, written out and analysed with that horizon.
"""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.bg_nbd import expected_spend
from benchmarks.reporting import DATA, print_table
from benchmarks.table_quality import upload
from kinfold.analysis.forecast.spend import spend_error
from kinfold.analysis.options import ChurnOptions, Options
from kinfold.analysis.run import analyse
from kinfold.tables.inputs import Inputs


def logs() -> Iterator[tuple[str, pl.DataFrame, tuple[int, ...]]]:
    """Each with its horizons, of which the first is the one that the whole log is given."""
    grocery = pl.read_parquet(DATA / "logs" / "cj_transactions.parquet").select(
        customer_id=pl.col("household_id").cast(pl.String),
        day=pl.col("transaction_timestamp").dt.date(),
        amount="sales_value",
    )
    yield "Complete Journey", grocery, (60, 30, 90)
    gifts = pl.read_csv(DATA / "logs" / "online_retail.csv.gz", infer_schema=False).select(
        customer_id="CustomerID",
        day=pl.col("InvoiceDate").str.to_datetime().dt.date(),
        amount=pl.col("Quantity").cast(pl.Float64) * pl.col("UnitPrice").cast(pl.Float64),
    )
    yield "Online Retail", gifts.drop_nulls(), (90, 30, 60)


def what_followed(lines: pl.DataFrame, horizon: int, folder: Path) -> pl.DataFrame:
    """The assignments at the cut, beside the peer's forecast and what each customer did."""
    cut = lines["day"].max() - timedelta(horizon)
    known = lines.filter(pl.col("day") <= cut)
    known.rename({"day": "date"}).write_csv(folder / "cut.csv")
    options = Options(churn=ChurnOptions(horizon_days=horizon, as_of=cut))
    result = analyse(Inputs.of(upload(folder / "cut.csv", folder)), options)
    ago, amount = (pl.lit(cut) - pl.col("day")).dt.total_days(), pl.col("amount")
    facts = lines.group_by("customer_id").agg(
        silence=ago.filter(ago >= 0, amount > 0).min(),
        before=amount.filter(ago >= 0, ago < horizon).sum().clip(0),
        spent=amount.filter(ago < 0).sum().clip(0),
        left=~((ago < 0) & (amount > 0)).any(),
    )
    orders = known.filter(amount > 0).group_by("customer_id", "day").agg(amount.sum())
    peer = expected_spend(orders, cut, horizon)
    return result.assignments.join(facts, on="customer_id").join(peer, on="customer_id")


def call_list(customers: pl.DataFrame, horizon: int) -> list[object]:
    """Lost revenue is the last horizon's spend of those who then bought nothing."""
    active = customers.filter(pl.col("silence") < horizon).with_columns(
        lost=pl.col("before") * pl.col("left")
    )

    def held(*by: pl.Expr | str) -> float:
        top = active.sort(*by, descending=True, nulls_last=True).head(active.height // 10)
        return top["lost"].sum() / active["lost"].sum()

    rules = held(pl.col("silence") >= horizon / 2, "before"), held("before")
    ours = held("value_at_risk")
    return [
        *(f"{share:.0%}" for share in (*rules, ours)),
        f"{ours / max(rules):.2f}",
        f"{active['churn_risk'].sum():,.0f} / {active['left'].sum():,}",
        f"{active['value_at_risk'].sum():,.0f} / {active['lost'].sum():,.0f}",
    ]


def forecast(customers: pl.DataFrame) -> list[object]:
    spent = customers["spent"].to_numpy()
    peer, ours = (
        spend_error(np.asarray(customers[name]), spent) for name in ("peer", "expected_value")
    )
    change, total = ours.rmse / peer.rmse - 1, ours.expected / spent.sum()
    return [
        peer.gini,
        ours.gini,
        f"{peer.rmse:,.0f}",
        f"{ours.rmse:,.0f}",
        f"{change:+.1%}",
        f"{total:.2f}",
    ]


def main() -> None:
    with TemporaryDirectory() as folder:
        cuts = [
            (name, horizon, what_followed(lines, horizon, Path(folder)))
            for name, lines, horizons in logs()
            for horizon in horizons
        ]
    header = ["Log", "Days", "Silent for half a horizon, biggest first", "Biggest first", "kinfold"]
    header += ["Over the better rule", "Leavers, expected / real", "Loss, expected / real"]
    rows = ([name, days, *call_list(customers, days)] for name, days, customers in cuts)
    print_table("Lost revenue in the call list's top tenth", header, rows)
    header = ["Log", "Days", "Gini, peer", "Gini, kinfold", "RMSE, peer", "RMSE, kinfold"]
    header += ["Difference", "Total, expected / real"]
    rows = ([name, days, *forecast(customers)] for name, days, customers in cuts)
    print_table("Next horizon's spend, against BG/NBD × gamma-gamma", header, rows)


if __name__ == "__main__":
    main()
