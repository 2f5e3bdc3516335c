"""Whose row each row is: ids, and the guests who share one."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from kinfold.errors import InvalidInput
from kinfold.tables.prepare.log_source import StoredLog
from kinfold.tables.prepare.orders import Orders, carried
from kinfold.tables.roles import names
from kinfold.tables.table import Cells, name_lines
from kinfold.tables.values.cells import first_match, text
from kinfold.tables.values.coded import BLANK, Coded, Codes

MAX_ID_LENGTH = 255
_UNUSABLE = {
    "id_too_long": (
        re.compile(f"(?s)^.{{{MAX_ID_LENGTH + 1}}}"),
        f"is over {MAX_ID_LENGTH} characters long. Set columns.customer_id to the id column.",
    ),
    "rounded_id": (
        re.compile(r"^[0-9][.,][0-9]+[eE]\+[0-9]{2}$"),
        "was rounded by a spreadsheet (as in 1.23457E+15), so customers can no longer be told "
        "apart. Export the file again with that column as text.",
    ),
}
_ANY_UNUSABLE = "|".join(f"(?:{pattern.pattern})" for pattern, _ in _UNUSABLE.values())
_GUEST = (
    r"(?i)^(guest|anonymous|anon|walk[- ]?in|unknown|cash|gast|null|none|nan|#?n/a)"
    r"( ?(customer|user|checkout|sale))?$"
)
_PLACEHOLDER = re.compile(r"-?0+(\.0)?|-1|9{4,}|-+")


def check_ids(name: str, ids: pl.Series, line_of: Callable[[int], int]) -> None:
    """Refuse ids that cannot be kept, or that a spreadsheet has already merged."""
    if not ids.str.contains(_ANY_UNUSABLE).any():  # one pass clears the usual column
        return
    for code, (pattern, cause) in _UNUSABLE.items():
        if (row := first_match(ids, pattern)) is not None:
            line = line_of(row)
            detail = f"The id in {name!r} on line {line} {cause}"
            raise InvalidInput(code, detail, column=name, line=line)


def table_ids(table: Cells, name: str) -> pl.Series:
    """Each row's id, null where it has none. The same id twice is refused."""
    ids = text(table.cells(name))
    check_ids(name, ids, lambda row: table.lines()[row])
    if ids.null_count() == len(ids):
        raise no_customers(name)
    # Distinct hashes prove distinct ids, in a fraction of the time and memory.
    hashes = np.sort(ids.drop_nulls().hash().to_numpy())
    if (hashes[1:] == hashes[:-1]).any():
        repeated = ids.filter(ids.is_duplicated()).drop_nulls().unique(maintain_order=True)
        if len(repeated):
            lines = table.lines().filter(ids.eq_missing(repeated[0]))
            raise _duplicate(name, repeated, lines, unread_months(table))
    return ids


def unread_months(table: Cells) -> str:
    """A sentence for the refusal of what may be a panel whose months are not dates, or nothing."""
    for name in (*table.having("feature"), *table.having("ignored")):
        if names.says(name, names.MONTH) and table.column(name).type != "date":
            for value in text(table.cells(name)).drop_nulls().head(1):
                return (
                    f" {name!r} was not read as dates, because {value[:80]!r} does not settle a "
                    "month and a year: write it like 2026-12, or set `date_format`."
                )
    return ""


def _duplicate(name: str, repeated: pl.Series, lines: pl.Series, cause: str) -> InvalidInput:
    where = name_lines(lines.head(5).to_list(), len(lines))
    others = f", and {len(repeated) - 1:,} more ids repeat" if len(repeated) > 1 else ""
    return InvalidInput(
        "duplicate_id",
        f"The id {repeated[0]!r} in {name!r} is on {where}{others}.{cause} A feature table has "
        "one row per customer: remove the repeats, set columns.customer_id, or send the file again "
        "with kind=transactions for purchases, or kind=subscriptions for invoices or monthly rows.",
        column=name,
        line=lines[1],
    )


def no_customers(name: str) -> InvalidInput:
    return InvalidInput(
        "no_customers",
        f"No row has a customer in {name!r}. Set columns.customer_id to the id column.",
        column=name,
    )


def log_customers(log: StoredLog, name: str, orders: Orders, find_guests: bool) -> Coded:
    """Each line's customer; a guest's is blank."""
    written = log.coded(name)
    ids = written.texts
    check_ids(name, ids, lambda row: int(log.line_numbers()[written.codes == row][0]))
    rows = carried(written.codes, orders)
    if find_guests and len(ids) and (guests := _guests(rows, ids, orders)):
        rows = np.where(np.isin(rows, guests), np.int32(BLANK), rows)
    return Coded(rows, ids)


def _guests(rows: Codes, ids: pl.Series, orders: Orders) -> list[int]:
    """The ids that stand for many people: by their name, or by their share of the orders."""
    guests: list[int] = ids.str.contains(_GUEST).arg_true().to_list()
    counts = Coded(rows, ids).counts()
    counts[guests] = 0
    if _outsized(counts, ids) is None:
        return guests
    if (order := orders()) is not None:
        pairs = pl.DataFrame({"row": rows, "order": order})
        pairs = pairs.filter((rows != BLANK) & (order != BLANK))
        counts = np.bincount(pairs.unique()["row"].to_numpy(), minlength=len(ids))
        counts[guests] = 0
    while (top := _outsized(counts, ids)) is not None:
        guests.append(top)
        counts[top] = 0
    return guests


def _outsized(counts: np.ndarray, ids: pl.Series) -> int | None:
    if np.count_nonzero(counts) < 5:
        return None
    second, top = (int(row) for row in np.argpartition(counts, -2)[-2:])
    if _PLACEHOLDER.fullmatch(ids[top]):
        return top if counts[top] >= 2 * counts[second] and counts[top] >= 5 else None
    is_outsized = counts[top] >= max(20, 5 * counts[second], counts.sum() / 10)
    return top if is_outsized else None
