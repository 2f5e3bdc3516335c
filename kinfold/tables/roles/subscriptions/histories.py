"""All the rows of some customers, on which the signs of a subscription are tested."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinfold.tables.roles.sample import ColumnSample
from kinfold.tables.values.cells import text
from kinfold.tables.values.typed import typed

Numbers = NDArray[np.float64]  # NaN for a blank; a date is its days since 1970

_HISTORY_ROWS = 50_000


@dataclass(frozen=True)
class Histories:
    """All the rows of some customers."""

    owners: NDArray[np.uint32]
    values: Callable[[ColumnSample], Numbers]
    cells: Callable[[ColumnSample], pl.Series]

    def varies(self, sample: ColumnSample) -> bool:
        """Whether a customer's rows usually differ in it."""
        pairs = pl.DataFrame([pl.Series("owner", self.owners), self.cells(sample)]).n_unique()
        return pairs >= 1.5 * len(np.unique(self.owners))

    def next_days(self, days: Numbers, *keys: Numbers) -> Numbers:
        """For each row, the next later day among its customer's rows that have the same keys."""
        frame = pl.DataFrame([self.owners, *keys, days], nan_to_null=True)
        *by, day = frame.columns
        distinct = frame.drop_nulls(day).unique().sort(day)
        following = distinct.with_columns(next=pl.col(day).shift(-1).over(by))
        joined = frame.join(following, frame.columns, "left", maintain_order="left")
        return joined["next"].to_numpy()


def some_histories(
    found: list[ColumnSample], customer: ColumnSample | None, whole: pl.LazyFrame, height: int
) -> Histories:
    """A sample of rows would miss most of each customer's history."""
    frame = pl.DataFrame([sample.cells for sample in found])
    if customer and frame.height < height:
        owner = pl.col(customer.cells.name).cast(pl.String)
        frame = whole.filter(owner.hash(0) % -(-height // _HISTORY_ROWS) == 0).collect()
    owners = np.arange(frame.height, dtype=np.uint32)
    if customer:
        frame = frame.filter(text(frame[customer.cells.name]).is_not_null())
        owners = text(frame[customer.cells.name]).rank("dense").to_numpy()

    @cache
    def values(sample: ColumnSample) -> Numbers:
        parsed = typed(frame[sample.cells.name], sample.column)
        numbers = parsed.to_physical().cast(pl.Float64).to_numpy()
        is_date = sample.column.type == "date"
        return np.where(is_believable(numbers), numbers, np.nan) if is_date else numbers

    return Histories(owners, values, lambda sample: frame[sample.cells.name])


def is_believable(days: NDArray[np.number]) -> NDArray[np.bool_]:
    """Databases write "never" as a day in 1900 or 9999, or as the first of 1970."""
    return np.asarray((days > -25_000) & (days < 45_000) & (days != 0))
