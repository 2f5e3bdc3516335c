"""Columns that describe a customer, in a table of customers or on each line of a log."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinfold.tables.prepare.identity import owners
from kinfold.tables.prepare.log_source import NO_DAY, StoredLog
from kinfold.tables.roles import names
from kinfold.tables.roles.sample import ColumnSample
from kinfold.tables.roles.table import assign_features
from kinfold.tables.schema import Column, ColumnChoices
from kinfold.tables.table import Cells, Table
from kinfold.tables.values.cells import text
from kinfold.tables.values.coded import BLANK, Coded
from kinfold.tables.values.typed import ambiguous, load

Rows = NDArray[np.intp]

_SAMPLED_CUSTOMERS, _SAMPLED_ROWS = 3_000, 10_000
_MOST_CHANGE = 0.1  # of what there would be if rows had their values by chance


@dataclass(frozen=True)
class RowsByCustomer:
    """A table's rows by customer. In a log, a customer is described by their first day's rows."""

    table: Cells
    key: str
    date: str | None = None

    @cached_property
    def owners(self) -> Coded:
        return owners(self.table, ColumnChoices(customer_id=self.key))

    @cached_property
    def is_first(self) -> NDArray[np.bool_]:
        owner = self.owners.codes
        if self.date is None:
            return np.asarray(owner != BLANK)
        days = StoredLog(self.table).days(self.date)
        days = np.where(days == NO_DAY, np.int32(np.iinfo(np.int32).max), days)
        first = np.full(len(self.owners.texts) + 1, np.iinfo(np.int32).max, np.int32)
        np.minimum.at(first, owner, days)
        return np.asarray((days == first[owner]) & (owner != BLANK))

    def values(self, name: str) -> pl.Series:
        """For each of `owners.texts`, and then a null. Of several values, the least is taken."""
        values, rows = load(self.table, name), np.flatnonzero(self.is_first)
        values = values.gather(rows)
        order = np.arange(len(rows))
        if len(rows) > len(self.owners.texts):
            order = values.arg_sort(descending=True).to_numpy().astype(np.intp)  # nulls first
        chosen = np.full(len(self.owners.texts) + 1, BLANK)
        chosen[self.owners.codes[rows[order]]] = order
        return values.extend_constant(None, 1).gather(chosen).alias(name)


def attribute_candidates(
    table: Table, key: str, choices: ColumnChoices, taken: Collection[str]
) -> list[Column]:
    """By the import report alone: those that play no other part, and are not `taken`."""
    barred = {key, *choices.exclude, *choices.carry, *taken}
    is_log = table.profile.kind == "transactions"

    def may_describe(column: Column) -> bool:
        if column.role != "ignored":
            return column.role in ("feature", "value")
        is_plain = column.type in ("category", "boolean", "number") and not column.needs
        # Someone who always buys the same has the same total on every line.
        is_money = column.type == "number" and (
            names.says(column.name, names.AMOUNT) or names.mentions(column.name, names.MONEY_WORDS)
        )
        return is_log and is_plain and column.distinct > 1 and not is_money

    found = [
        it
        for it in table.profile.columns
        if it.name not in barred and (it.name in choices.include or may_describe(it))
    ]
    for column in found:
        if column.needs:
            raise ambiguous(column)
    return sorted(found, key=lambda it: names.comparable(it.name))


def describing(
    owned: RowsByCustomer, candidates: Sequence[Column], include: Collection[str]
) -> list[str]:
    """The candidates that stay the same from row to row of a customer, and name nobody."""
    whose = owned.owners
    sampled = np.zeros(len(whose.texts) + 1, bool)
    sampled[whose.texts.hash().arg_sort()[:_SAMPLED_CUSTOMERS].to_numpy()] = True
    rows = np.flatnonzero(sampled[whose.codes])
    later = rows[~owned.is_first[rows]]
    rows = np.r_[rows[owned.is_first[rows]], later[:: len(later) // _SAMPLED_ROWS + 1]]
    owner, is_first = whose.codes[rows], owned.is_first[rows]
    firsts = np.unique(np.where(is_first, owner, BLANK), return_index=True)
    first_rows = firsts[1][firsts[0] != BLANK]
    is_later = ~is_first if owned.date else np.isin(np.arange(len(rows)), first_rows, invert=True)
    found = []
    for column in candidates:
        cells = owned.table.cells(column.name).gather(rows)
        # A few customers listed twice are slips, but a log must show that a column stays put.
        is_tested = owned.date is not None or is_later.mean() > _MOST_CHANGE
        is_steady = not is_tested or _stays_put(cells, owner, is_first, is_later)
        if column.name in include or (is_steady and _is_usable(column, cells.gather(first_rows))):
            found.append(column.name)
    return found


def _stays_put(
    cells: pl.Series,
    owner: NDArray[np.int32],
    is_first: NDArray[np.bool_],
    later: NDArray[np.bool_],
) -> bool:
    coded = Coded.of_cells(text(cells).str.to_lowercase())
    codes, filled = coded.codes, coded.codes != BLANK
    first = np.full(owner.max() + 1, BLANK, np.int32)
    first[owner[(is_first & filled)][::-1]] = codes[is_first & filled][::-1]
    compared = later & filled & (first[owner] != BLANK)
    if not compared.any():
        return False
    shares = np.bincount(codes[compared]) / compared.sum()
    changed = np.mean(codes[compared] != first[owner[compared]])
    return bool(changed < _MOST_CHANGE * (1 - shares @ shares))


def _is_usable(column: Column, cells: pl.Series) -> bool:
    """As in a table of customers. A log's import report has not looked at its other columns."""
    if column.role != "ignored":
        return True
    sample = ColumnSample.of(column.model_copy(update={"distinct": cells.n_unique()}), cells)
    assign_features([sample])
    return sample.column.role == "feature" and not names.mentions(column.name, names.OUTCOME_WORDS)
