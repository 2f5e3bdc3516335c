"""Which of a sheet's first rows holds the column names."""

from collections.abc import Sequence

from kinfold.errors import InvalidInput
from kinfold.tables.values.cells import fold, storable, tidy, trim
from kinfold.tables.values.dates import is_month_label, looks_like_date
from kinfold.tables.values.numbers import looks_like_number

HEAD_ROWS = 100


def empty_file() -> InvalidInput:
    return InvalidInput("empty_file", "The file is empty. Check the export and send it again.")


def find_header(rows: dict[int, list[str]], header_row: int | None) -> int:
    """The line of the header among `rows`, which are keyed by line. Titles may stand above it."""
    filled = {line: n for line, row in rows.items() if (n := sum(bool(trim(c)) for c in row))}
    if header_row is not None:
        if header_row not in filled:
            raise InvalidInput(
                "invalid_header_row",
                f"Line {header_row} holds no column names. Correct `header_row`, or leave it out.",
            )
        return header_row
    if not filled:
        raise empty_file()
    usual = sorted(filled.values())[len(filled) * 3 // 4]
    wide = [line for line, count in filled.items() if count > 0.6 * usual]
    line, *below = wide
    # Group names, or a wide line of export details, have a fuller row of names beneath them.
    while below[1:] and _is_better_header(rows[below[0]], rows[line], rows[below[1]]):
        line, *below = below
    if below and _is_data(rows[line], rows[below[0]]):
        raise InvalidInput(
            "no_header",
            f"Line {line} looks like data, not column names. Add a row of names above it, or "
            "set `header_row` to the line that has them.",
            line=line,
        )
    return line


def _is_value(cell: str) -> bool:
    if not any(map(str.isdigit, cell)) or is_month_label(cell):
        return False
    return looks_like_number(cell) or looks_like_date(trim(cell))


def _labels(row: Sequence[str]) -> set[str]:
    return {fold(cell) for cell in row if trim(cell) and not _is_value(cell)}


def _is_better_header(row: Sequence[str], above: Sequence[str], below: Sequence[str]) -> bool:
    if any(map(_is_value, row)) or len(_labels(row)) <= len(_labels(above)):
        return False
    # Most columns of values must be named by it: a first customer with blanks names none.
    over_values = [name for name, cell in zip(row, below, strict=False) if _is_value(cell)]
    return bool(over_values) and len(_labels(over_values)) == len(over_values)


def _is_data(row: Sequence[str], below: Sequence[str]) -> bool:
    over_values = [a for a, b in zip(row, below, strict=False) if trim(a) and _is_value(b)]
    return bool(over_values) and all(map(_is_value, over_values))


def column_names(header: Sequence[str]) -> list[str]:
    """Tidy and distinct: a blank name becomes `column 3`, a repeated one `name 2`."""
    taken: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = base = tidy(storable(cell))[:500] or f"column {position}"
        repeat = 1
        while name in taken:
            repeat += 1
            name = f"{base} {repeat}"
        taken[name] = None
    return list(taken)
