"""Tables whose very rows tell who has left, because leavers' rows were deleted or never kept."""

import numpy as np
import polars as pl

from kinfold.analysis.related.gauge import LONG, SHORT
from kinfold.analysis.related.related import Related, RelatedTable
from kinfold.cluster.landmarks import Floats
from kinfold.cluster.purtree.trees import name_keys
from kinfold.notices import Notice
from kinfold.tables.prepare.log_source import NO_DAY
from kinfold.tables.values.coded import Mask

_HARDLY_ANY = 0.1  # of the rows that current customers' share leads one to expect
_LEAST_EXPECTED = 20
_BEYOND_CHANCE = 3.3  # standard errors


def without_tables_of_stayers(related: Related, left_on: Floats) -> Related:
    """`left_on` is the day on which each customer left: inf if not, or NaN if it is unknown."""
    stayed = np.isposinf(left_on)
    for table in related.tables:
        began = table.source.gauge.first_day + SHORT if table.source.gauge else -np.inf
        left, has_rows = ~stayed & ~(left_on < began), table.has_rows
        expected = left.sum() * has_rows[stayed].mean() if stayed.any() else 0
        if expected >= _LEAST_EXPECTED and has_rows[left].sum() < _HARDLY_ANY * expected:
            related = _dropping(
                related,
                table,
                "hardly anyone who has left has a row there, which gives the outcome away. "
                "Export former customers' rows too.",
            )
    return related


def unseen_leavers(related: Related, left: Floats, ids: pl.Series) -> Mask:
    """Those to learn nothing from, where `left` (1, 0 or NaN) has no date.

    Someone who left before a table begins has no rows in it, or only a few at its start. As many
    of those leavers are kept as leave them no commoner than among the customers who stayed.
    """
    unseen = np.zeros(len(left), bool)
    for table in related.tables:
        unseen |= _surplus(table, np.where(unseen, np.nan, left), ids)
    return unseen


def without_tables_begun_late(related: Related, left: Floats, ids: pl.Series) -> Related:
    """For when every leaver must be learnt from."""
    for table in related.tables:
        if _surplus(table, left, ids).any():
            related = _dropping(
                related,
                table,
                "many customers seem to have left before they begin, and nothing says when. Send "
                "the day on which each customer left (columns.end).",
            )
    return related


def _surplus(table: RelatedTable, left: Floats, ids: pl.Series) -> Mask:
    surplus, stayed, gone = np.zeros(len(left), bool), left == 0, left == 1
    if not (table.activity and table.source.measures and stayed.any() and gone.any()):
        return surplus
    last = table.activity.last_days[table.owners]
    has_none = last == NO_DAY
    is_early = ~has_none & (last < table.activity.gauge.first_day + LONG)
    is_seen = ~(has_none | is_early)
    odds = float(is_seen[gone].sum() / max(is_seen[stayed].sum(), 1))
    for group in (has_none, is_early):
        leavers, stayers = np.flatnonzero(group & gone), np.count_nonzero(group & stayed)
        due = odds * stayers
        if len(leavers) - due > _BEYOND_CHANCE * np.sqrt((due + 1) * (1 + odds)):
            surplus[leavers[np.argsort(name_keys(ids.gather(leavers)))[round(due) :]]] = True
    return surplus


def _dropping(related: Related, table: RelatedTable, cause: str) -> Related:
    if not table.names:
        return related
    detail = f"The {table.source.link.name} are not used: {cause}"
    return related.without(table.names, [Notice(code="leaking_table", detail=detail)])
