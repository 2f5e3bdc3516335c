"""Segments, risks and reasons for customers who were not in the fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl

from kinfold.analysis.drift import drift_notices, find_drift
from kinfold.analysis.model import Model
from kinfold.analysis.reasons import Reasons
from kinfold.analysis.studies.contract import Placed
from kinfold.analysis.studies.table_scorer import TableScorer
from kinfold.notices import Notice
from kinfold.tables.matched import OtherTable
from kinfold.tables.prepared import Customers, Purchases
from kinfold.tables.records import Record
from kinfold.tables.table import Table


@dataclass(frozen=True)
class Scores:
    """Like a result's assignments, with a list of `reasons` for each customer."""

    placed: Placed
    keys: tuple[str, ...]
    reasons: Reasons
    warnings: list[Notice]

    @property
    def assignments(self) -> pl.DataFrame:
        return self.placed.assignments(self.keys).with_columns(self.reasons.column())

    def rows(self) -> list[dict[str, Any]]:
        both = zip(self.placed.rows(self.keys), self.reasons.lists(), strict=True)
        return [row | {"reasons": reasons} for row, reasons in both]


def score_records(model: Model, records: Sequence[Record], as_of: date | None = None) -> Scores:
    """Each record is a customer for a model of a table, and a purchase line for one of a log."""
    return _score(model, model.reader.from_records(records), [], as_of)


def score_table(model: Model, table: Table, as_of: date | None = None) -> Scores:
    """Score a whole dataset."""
    return _score(model, model.reader.from_table(table), table.profile.warnings, as_of)


def check_table(model: Model, table: Table) -> None:
    """Refuse a dataset that lacks a column, without reading it."""
    OtherTable(table, model.reader.fitted).require(model.reader.needed)


def _score(
    model: Model, read: Customers[Any] | Purchases, imported: list[Notice], as_of: date | None
) -> Scores:
    scorer = model.scorer
    if isinstance(scorer, TableScorer):
        assert isinstance(read, Customers)
        placed, reasons = scorer.score(read, as_of)
    else:
        assert isinstance(read, Purchases)
        placed, reasons = scorer.score(read, model.options.columns, as_of)
    drift = drift_notices(find_drift(model.spreads, placed.watched))
    warnings = imported + placed.notices + drift
    return Scores(placed, model.keys, reasons, warnings)
