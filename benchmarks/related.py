"""What a table of events adds to the risks, against what then happened; and what it costs.

The peers are an analyst's models on month-end rows, with 30- and 90-day counts of each type.
"""

import resource
import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from sklearn.metrics import roc_auc_score

import kinfold
from benchmarks import subscriptions
from benchmarks.measuring import measure_command
from benchmarks.reporting import print_table
from benchmarks.subscriptions import FOLDER, Case, from_spells, peers
from tests.related.business import HORIZON, TODAY, business


def with_counts(case: Case, events: pl.DataFrame) -> Case:
    """`events` has an id, a day, a type and perhaps a count, in that order."""
    key, dated, kind, *count = events.columns
    weight, types = pl.col(count) if count else pl.lit(1), events[kind].unique().sort()

    def rebuild(day: date) -> pl.DataFrame:
        ago = (pl.lit(day) - pl.col(dated)).dt.total_days()
        counts = {
            f"{name} {days}": (weight * ((ago < days) & ((pl.col(kind) == name) | (name == "all"))))
            .sum()
            .log1p()
            for name in ("all", *types)
            for days in (30, 90)
        }
        recent = events.filter(ago.is_between(0, 89))
        counted = recent.group_by(customer_id=pl.col(key).cast(pl.String)).agg(**counts)
        rows = case.rebuild(day).join(counted, on="customer_id", how="left", maintain_order="left")
        return rows.with_columns(pl.col(list(counts)).fill_null(0))

    return replace(case, rebuild=rebuild)


def cases() -> Iterator[tuple[Case, pl.DataFrame]]:
    for name, size, rate in (("Small", 1500, 0.25), ("Busy", 8000, 1.0), ("Quiet", 30_000, 0.1)):
        made = business(size, seed=size, rate=rate)
        rows = made.subscribers()
        rebuild = from_spells(rows, "signup_date", "cancel_date", ["plan", "mrr"])
        yield Case(f"{name}, generated", rows, TODAY, HORIZON, made.fates(), rebuild), made.events
    saas, events = subscriptions.saas(), pl.read_parquet(FOLDER / "saas_events.parquet")
    yield saas, events.filter(pl.col("event_date") < saas.day + timedelta(1))


def quality(case: Case, events: pl.DataFrame) -> list[object]:
    def judged(*related: pl.DataFrame) -> pl.DataFrame:
        found = kinfold.analyse(case.rows, *related).assignments
        found = found.with_columns(pl.col("customer_id").cast(pl.String))
        return case.truth.join(found, on="customer_id", how="left").fill_null(0)

    alone, both = judged(), judged(events)
    aucs = [roc_auc_score(it["left"], it["churn_risk"]) for it in (alone, both)]
    theirs = peers(with_counts(case, events))
    counts = f"{both['churn_risk'].sum():.0f}", both["left"].sum()
    sizes = f"{case.truth.height:,}", f"{events.height:,}"
    return [case.name, *sizes, *aucs, *theirs, f"{aucs[1] - max(theirs):+.3f}", *counts]


def cost(customers: int, folder: Path) -> list[object]:
    """Of `kinfold segment` on two CSV files, with twenty timed events a customer, of 24 types."""
    made = business(customers, seed=1, rate=0.082)
    made.subscribers().write_csv(subscribers := folder / "subscribers.csv")
    row = pl.int_range(pl.len())
    made.events.sort("event_date").select(
        event_id=pl.format("ev_{}", row),
        user_id="user_id",
        timestamp=pl.col("event_date").cast(pl.Datetime("ms")) + pl.duration(seconds=row % 86_400),
        event=pl.format("{}_{}", "event_type", row % 6),
    ).write_csv(events := folder / "events.csv")
    rows, made = made.events.height, None
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run = measure_command(
        sys.executable, "-m", "kinfold", "segment", subscribers, events, "--out", folder
    )
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return [f"{customers:,}", f"{rows:,}", f"{run.seconds:.1f}", f"{cpu:.1f}", run.megabytes]


def main() -> None:
    header = ["Business", "Paying", "Events", "Without events", "With", "Logistic regression"]
    header += ["Boosting", "Against the better", "Expected", "Left"]
    rows = [quality(*case) for case in cases()]
    print_table("Who left in the next 90 days: AUC, and leavers", header, rows)
    with TemporaryDirectory() as folder:
        rows = [cost(customers, Path(folder)) for customers in (100_000, 1_000_000)]
    print_table(
        "Scale with events", ["Customers", "Events", "Seconds", "CPU seconds", "Peak MB"], rows
    )


if __name__ == "__main__":
    main()
