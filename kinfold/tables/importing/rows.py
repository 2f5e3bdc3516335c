"""Rows that are not data: totals, footers, repeated headers, and rows whose cells are shifted."""

import math
import re

import polars as pl

from kinfold.errors import InvalidInput
from kinfold.notices import Notice
from kinfold.tables.formats.grid import EXCESS
from kinfold.tables.importing.spool import Spool
from kinfold.tables.roles.sample import ColumnSample
from kinfold.tables.schema import Decimal, ReadOptions
from kinfold.tables.table import LINE, NAMED_LINES, name_lines, notice_lines, stored_name
from kinfold.tables.values.cells import each, fold, text
from kinfold.tables.values.numbers import looks_like_number, numbers, parse_number
from kinfold.tables.values.typed import EXPECTED, strays, typed

_TAIL_ROWS = 12
_TOTAL = re.compile(
    r"((grand|sub) ?)?(totals?|sum|summe|gesamt(summe|ergebnis)?|total général|totale|totaal|somme"
    r"|suma|average|итого|合计|合計|总计)( ?[:(].*)?"
)
_MARKS: tuple[Decimal, ...] = (".", ",")


def drop_non_data_rows(spool: Spool, header: list[str]) -> list[Notice]:
    """Leave out what people add around a table."""
    notices = []
    found = {
        "footer_rows": ("Totals and notes below the data were left out", _footer(spool)),
        "repeated_header": ("Repeats of the header were left out", _headers(spool, header)),
    }
    for code, (detail, lines) in found.items():
        if len(lines):
            spool.drop(lines)
            notices.append(notice_lines(code, detail, lines))
    return notices


def _footer(spool: Spool) -> pl.Series:
    tail = spool.tail(_TAIL_ROWS)
    cells = tail.drop(LINE, EXCESS, strict=False)
    lines, rows = tail[LINE].to_list(), list(zip(*(text(c).to_list() for c in cells), strict=True))
    short = (tail[EXCESS] < 0).to_list() if EXCESS in tail.columns else [False] * len(rows)
    end = len(rows)
    while end > 1:
        filled = [cell for cell in rows[end - 1] if cell]
        apart = any(lines[i] > lines[i - 1] + 1 for i in range(max(1, end - 6), end))
        is_sparse = len(filled) == 1 or (short[end - 1] and 2 * len(filled) <= cells.width)
        # A title of one word may head the notes that follow it.
        is_title = end < len(rows) and apart and short[end - 1]
        is_note = is_sparse and cells.width > 2 and (is_title or _is_prose(" ".join(filled), apart))
        if not (is_note or _is_total(spool, rows[end - 1], rows[0], lines[end - 1])):
            break
        end -= 1
    return tail[LINE][end:]


def _is_prose(cell: str, apart: bool) -> bool:
    """Whether a nearly empty row is a remark, and not a customer without values."""
    return cell.count(" ") >= (1 if apart else 3) or not any(map(str.isalnum, cell))


def _is_total(
    spool: Spool, row: tuple[str | None, ...], usual: tuple[str | None, ...], line: int
) -> bool:
    words = [cell for cell in row if cell and not looks_like_number(cell)]
    if words and not _TOTAL.fullmatch(fold(words[0])):
        return False
    # Total is also a company, whose row is as full as any and adds nothing up.
    if words and sum(map(bool, row)) < sum(map(bool, usual)):
        usual_words = sum(bool(cell) and not looks_like_number(cell or "") for cell in usual)
        if len(words) == 1 or 2 * len(words) <= usual_words:
            return True
    if not words and (row[0] or spool.height < 4):
        return False
    above = spool.scan().filter(pl.col(LINE) < line)
    sums = (
        _adds_up(above.select(stored_name(position)).collect().to_series(), cell)
        for position, cell in enumerate(row)
        if cell and cell not in words
    )
    return any(sums) if words else all(sums)


def _adds_up(column: pl.Series, total: str) -> bool:
    stated = {mark: parse_number(total, mark) for mark in _MARKS}
    return any(
        number and math.isclose(numbers(column, mark).sum(), number, rel_tol=0.01)
        for mark, number in stated.items()
    )


def _headers(spool: Spool, header: list[str]) -> pl.Series:
    """Exports that were joined end to end each bring their header."""
    named = [(stored_name(i), name) for i, name in enumerate(header) if name.strip()][:3]
    column, name = named[0]
    rows = spool.scan().filter(pl.col(column).cast(pl.String).str.ends_with(name)).collect()
    for column, name in named:
        rows = rows.filter(each(rows[column], fold, pl.String) == fold(name))
    return rows[LINE]


def drop_copies(spool: Spool, found: list[ColumnSample]) -> list[Notice]:
    """Leave out a customer's row that is there again. Two equal payments may both be real."""
    roles = {sample.column.role: sample.cells.name for sample in found}
    if "customer_id" not in roles or "date" in roles:
        return []
    owner = pl.col(roles["customer_id"])
    hashes = spool.scan().select(owner.drop_nulls().hash().sort()).collect().to_series()
    again = hashes.filter(hashes == hashes.shift())
    if not 0 < len(again) <= spool.rows / 2:  # with more, the rows are events and not customers
        return []
    rows = spool.scan().filter(owner.is_not_null(), owner.hash().is_in(again.implode()))
    is_first = pl.struct(sample.cells.name for sample in found).is_first_distinct()
    copies = rows.filter(~is_first).collect()
    if copies.is_empty():
        return []
    spool.drop(copies[LINE])
    for sample in found:
        blanks = text(copies[sample.cells.name]).null_count()
        sample.column.missing = max(sample.column.missing - blanks, 0)
    detail = "Rows that repeat an earlier one in every column were left out"
    return [notice_lines("duplicate_rows", detail, copies[LINE])]


def unnamed_blank_columns(spool: Spool, header: list[str]) -> tuple[set[int], pl.Series]:
    """The columns with no name and no data, and the rows that spill into the last ones."""
    blank, spilled = set(), [pl.Series(LINE, dtype=pl.UInt32)]
    last_named = max((i for i, name in enumerate(header) if name.strip()), default=len(header))
    for position in (i for i, name in enumerate(header) if not name.strip()):
        name = stored_name(position)
        rows = spool.scan().select(LINE, name).drop_nulls().collect()
        filled = rows[LINE].filter(text(rows[name]).is_not_null())
        if filled.is_empty() or (position > last_named and len(filled) <= spool.rows / 4):
            blank.add(position)
            spilled.append(filled)
    return blank, pl.concat(spilled)


def uneven_rows(spool: Spool, width: int) -> pl.Series:
    """The lines of delimited text with more or fewer cells than the header."""
    rows = spool.scan()
    if EXCESS not in rows.collect_schema():
        return pl.Series(LINE, dtype=pl.UInt32)
    uneven = rows.filter(pl.col(EXCESS) != 0).select(LINE, EXCESS).collect()
    short = int((uneven[EXCESS] < 0).sum())
    if short >= max(3, spool.rows / 50):
        # Some programs leave off a row's last blank cells. They then never write one.
        ends_blank = (pl.col(EXCESS) == 0) & pl.col(stored_name(width - 1)).is_null()
        if not rows.select(ends_blank.any()).collect().item():
            uneven = uneven.filter(pl.col(EXCESS) > 0)
    return uneven[LINE]


def displaced_rows(spool: Spool, found: dict[str, ColumnSample], suspects: pl.Series) -> pl.Series:
    """Of the lines with several strays, those in which one belongs to the column next to it."""
    rows = spool.scan().filter(pl.col(LINE).is_in(suspects.implode())).collect()
    stored, lines = list(found), [suspects.clear()]
    for position, name in enumerate(stored):
        column = found[name].column
        if column.type not in EXPECTED or column.needs:
            continue
        odd = rows[strays(rows[name], typed(rows[name], column))]
        for neighbour in (
            stored[max(position - 1, 0) : position] + stored[position + 1 : position + 2]
        ):
            lines.append(odd[LINE].filter(_belongs(odd[name], found[neighbour])))
    return pl.concat(lines).unique()


def _belongs(cells: pl.Series, to: ColumnSample) -> pl.Series:
    if to.column.type in EXPECTED:
        return typed(cells, to.column).is_not_null()
    return text(cells).is_in(to.values.filter(to.counts > 1).implode())


def drop_shifted(spool: Spool, lines: pl.Series, options: ReadOptions) -> list[Notice]:
    """Refuse the file, or leave the rows out if the caller has asked for that."""
    if lines.is_empty():
        return []
    lines = lines.unique().sort()
    if options.shifted_rows == "skip":
        spool.drop(lines)
        return [notice_lines("shifted_rows", "Rows whose cells are shifted were left out", lines)]
    raise InvalidInput(
        "shifted_rows",
        f"The file was refused, because the cells on "
        f"{name_lines(lines.head(NAMED_LINES).to_list(), len(lines))} do not line up with the "
        "header. The usual cause is a delimiter in a cell without quotes, or a missing cell. "
        "Mend those rows, or set `shifted_rows` to skip to leave them out.",
        line=lines[0],
    )
