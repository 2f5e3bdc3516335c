"""Tables whose very rows tell who has left, because leavers' rows were deleted or not exported."""

import numpy as np

from kinfold.analysis.related.gauge import SHORT
from kinfold.analysis.related.related import Related, RelatedTable
from kinfold.cluster.landmarks import Floats
from kinfold.notices import Notice

_HARDLY_ANY = 0.1  # of the rows that current customers' share leads one to expect
_LEAST_EXPECTED = 20


def without_tables_of_stayers(related: Related, left_on: Floats) -> Related:
    """`left_on` is the day on which each customer left: inf if not, or NaN if it is unknown."""
    stayed = np.isposinf(left_on)
    for table in related.tables:
        began = table.source.gauge.first_day + SHORT if table.source.gauge else -np.inf
        left, has_rows = ~stayed & ~(left_on < began), table.has_rows
        expected = left.sum() * has_rows[stayed].mean() if stayed.any() else 0
        if expected >= _LEAST_EXPECTED and has_rows[left].sum() < _HARDLY_ANY * expected:
            related = dropping(
                related,
                table,
                "hardly anyone who has left has a row there, which gives the outcome away. "
                "Export former customers' rows too.",
            )
    return related


def dropping(related: Related, table: RelatedTable, cause: str) -> Related:
    if not table.names:
        return related
    detail = f"The {table.source.link.name} are not used: {cause}"
    return related.without(table.names, [Notice(code="leaking_table", detail=detail)])
