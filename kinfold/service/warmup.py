"""Small analyses that load, or on the first run compile, every kernel before a job needs it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from kinfold import samples
from kinfold.analysis.options import Options
from kinfold.analysis.run import analyse
from kinfold.analysis.scoring import score_records
from kinfold.tables.importing.read import read_table
from kinfold.tables.inputs import Inputs
from kinfold.tables.schema import ReadOptions


def _rehearse(sample: Callable[[int], pl.DataFrame], scratch: Path, **params: str) -> None:
    rows = sample(500)
    rows.write_csv(scratch / "sample.csv")
    table = read_table(scratch / "sample.csv", ReadOptions(), scratch / "sample.parquet")
    score_records(
        analyse(Inputs.of(table), Options(params=params)).model,
        rows.head(1).cast(pl.String).to_dicts(),
    )


def _invoices(customers: int) -> pl.DataFrame:
    return samples.subscription_business(customers).invoices()


REHEARSALS = tuple(
    partial(_rehearse, sample)
    for sample in (samples.customer_table, _invoices, samples.purchase_log)
)

if __name__ == "__main__":
    # Few jobs ask for sets, so only an installation compiles them ahead.
    for rehearsal in (*REHEARSALS, partial(_rehearse, samples.purchase_log, trees="sets")):
        with TemporaryDirectory() as folder:
            rehearsal(Path(folder))
