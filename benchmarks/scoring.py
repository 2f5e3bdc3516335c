"""Scoring over HTTP: one customer against `/healthz`, and batches of 10,000 records."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from statistics import median

import polars as pl

from benchmarks.inputs import telco_like
from benchmarks.measuring import setups, warm_service
from benchmarks.reporting import DATA, print_table
from kinfold import Client, samples
from tests.installation import Api, Installation

CUSTOMERS = 25
ROUNDS = 60


def cases() -> Iterator[tuple[str, pl.DataFrame, pl.DataFrame | None]]:
    read = partial(pl.read_csv, infer_schema_length=None, encoding="utf8-lossy")
    yield "Telco-like table", telco_like(10_000), None
    yield "Bank churners table", read(DATA / "tables/bank_churners.csv"), None
    yield "Superstore log", read(DATA / "logs/superstore.csv"), None
    yield "Generated log", samples.purchase_log(3000, seed=11), None
    yield "Online Retail log", read(DATA / "logs/online_retail.csv.gz"), None
    lines, products = (
        pl.read_parquet(DATA / f"logs/cj_{part}.parquet") for part in ("transactions", "products")
    )
    yield "Complete Journey log", lines, products


def scoring(api: Api, job: str, records: pl.DataFrame) -> Callable[[], object]:
    body = f'{{"records": {records.write_json()}}}'.encode()
    headers = {"Content-Type": "application/json"}
    return partial(api.expect, 200, "POST", f"/v1/jobs/{job}/scores", content=body, headers=headers)


def median_seconds(requests: Iterable[Callable[[], object]]) -> float:
    times = []
    for request in requests:
        started = time.perf_counter()
        request()
        times.append(time.perf_counter() - started)
    return median(times)


def against_healthz(api: Api, requests: Sequence[Callable[[], object]]) -> tuple[float, ...]:
    """Both times and their ratio. They take turns, since a shared machine's speed wanders."""
    checks = [partial(api.read, "/healthz")] * len(requests)
    rounds = [(median_seconds(checks), median_seconds(requests)) for _ in range(ROUNDS)]
    return *map(median, zip(*rounds, strict=True)), median(ours / base for base, ours in rounds)


def rows(site: Installation, client: Client) -> Iterator[list[str]]:
    api = site.new_key("default")
    for name, frame, products in cases():
        job = client.run(frame, products=products)
        site.wait_until_idle()
        column = job.options.columns.customer_id
        ids = frame[column].drop_nulls().unique().sort().sample(CUSTOMERS, seed=11)
        customers = [frame.filter(pl.col(column) == one) for one in ids]
        first = median_seconds([scoring(api, job.id, customers[0])])
        health, taken, ratio = against_healthz(api, [scoring(api, job.id, it) for it in customers])
        batch = median_seconds([scoring(api, job.id, frame.head(10_000))] * 5)
        yield [
            name,
            f"{median(one.height for one in customers):.0f}",
            *(f"{seconds * 1000:.2f}" for seconds in (health, taken)),
            f"{ratio:.1f}×",
            *(f"{seconds:.2f}" for seconds in (batch, first)),
        ]


def main() -> None:
    header = "Model", "Records a customer", "`/healthz`, ms", "One customer, ms", "Ratio"
    header += "10,000 records, s", "First call, s"
    for setup in setups():
        with warm_service(setup) as (site, client):
            print_table(f"Scoring, {setup}", header, rows(site, client))
