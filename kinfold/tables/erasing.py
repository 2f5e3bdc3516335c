"""A stored table without one customer."""

from pathlib import Path

import polars as pl

from kinfold.tables.prepare.identity import row_ids
from kinfold.tables.schema import ColumnChoices
from kinfold.tables.table import LINE, Table, write_cells
from kinfold.tables.values.cells import own_categorical, text
from kinfold.tables.values.ids import is_customer


def without_customer(
    table: Table, column: str, customer_id: str, destination: Path
) -> Table | None:
    """A copy less one customer's rows, or None if it has none. The copy has no totals."""
    owners = row_ids(table, ColumnChoices(customer_id=column))
    theirs = is_customer(owners, customer_id)
    if not theirs.any():
        return None
    for order_id in table.having("order_id"):
        # Only the first line of an order may name its customer.
        orders = text(table.cells(order_id))
        their_orders = orders.is_in(orders.filter(theirs).drop_nulls().implode())
        theirs |= owners.is_null() & their_orders.fill_null(False)
    erased = table.lines().filter(theirs)
    kept = table.scan().filter(~pl.col(LINE).is_in(erased.implode()))
    # A dictionary remembers values that no row has any more, so each is made anew.
    renewed = [
        pl.col(name).cast(pl.String).cast(own_categorical())
        for name, dtype in kept.collect_schema().items()
        if isinstance(dtype, pl.Categorical)
    ]
    write_cells(kept.with_columns(renewed), destination)
    changes = {"rows": table.profile.rows - len(erased), "totals": None}
    return Table(destination, table.profile.model_copy(update=changes))
