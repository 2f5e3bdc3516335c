"""Lines that a file holds twice, because two overlapping exports were joined to make it."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinfold.tables.table import Cells
from kinfold.tables.values.coded import Codes, Mask

REPEATED = "Lines that repeat others, on days that the file holds twice,"

_LEAST_PAIRS = 10  # chance doubles a line or two, and not every line for days on end
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def second_copies(
    table: Cells, facts: list[str | None], customers: Codes, days: NDArray[np.number], wanted: Mask
) -> Mask:
    """Half of the equal lines, on each run of days whose `wanted` lines all come in pairs.

    `facts` names the other columns that tell lines apart.
    """
    copies = np.zeros(len(days), bool)
    rows: slice | Mask = slice(None) if wanted.all() else wanted
    if not len(day := days[rows].astype(np.int32, copy=False)):
        return copies
    day = day - day.min()
    # A cheap sieve first: on such a day, each customer has an even number of lines.
    counts = np.bincount(day)
    if not _in_long_runs(counts, _odd_days(day, customers[rows], len(counts))).any():
        return copies

    names = list(dict.fromkeys(filter(None, facts)))
    cells = {str(place): table.cells(name).filter(wanted) for place, name in enumerate(names)}
    lines = pl.DataFrame({"day": day, "customer": customers[rows], **cells})
    places = lines.select(
        turn=pl.int_range(pl.len()).over(lines.columns), among=pl.len().over(lines.columns)
    )
    turn, among = places["turn"].to_numpy(), places["among"].to_numpy()
    doubled = _in_long_runs(counts, np.bincount(day, among % 2) > 0)
    copies[rows] = doubled[day] & (turn >= among // 2)
    return copies


def _odd_days(day: NDArray[np.int32], customers: Codes, length: int) -> Mask:
    mixed = (customers.astype(np.uint64) + np.uint64(1)) * _MIXER
    sums = np.zeros(length, np.uint64)
    np.bitwise_xor.at(sums, day, mixed)
    return np.asarray(sums != 0)


def _in_long_runs(counts: NDArray[np.intp], breaks: Mask) -> Mask:
    """The days in runs that have enough lines, between the days that are `breaks`."""
    runs = np.cumsum(breaks)
    return np.asarray(~breaks & (np.bincount(runs, counts * ~breaks) >= 2 * _LEAST_PAIRS)[runs])
