"""Which of today's tables is which of an earlier job's, whatever their order."""

from collections.abc import Sequence

from kinfold.tables.roles.names import comparable
from kinfold.tables.table import Table, match_name


def pair_up(wanted: Sequence[tuple[str, Sequence[str]]], tables: Sequence[Table]) -> dict[int, int]:
    """For each name and its columns, the place of a table that has them all, if one is left.

    Between tables with the same columns, the file's name decides, and then the order.
    """
    pairs = [
        (-len(columns), comparable(name) not in comparable(table.name or ""), at, place)
        for at, (name, columns) in enumerate(wanted)
        for place, table in enumerate(tables)
        if all(match_name(column, table.column_names) for column in columns)
    ]
    found: dict[int, int] = {}
    for *_, at, place in sorted(pairs):
        if at not in found and place not in found.values():
            found[at] = place
    return found
