"""Numbers as people write them. One decimal mark holds for a whole column."""

import math
import re

import polars as pl

from kinfold.tables.schema import Decimal
from kinfold.tables.values.cells import by_distinct, each, tidy

CURRENCY_SIGN = (
    r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪฿₫₴₦₱]|kr\.?|zł|Kč|Rs\.?|Fr\.|"
    r"USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR|SGD|HKD|AED)"
)
_SHAPE = re.compile(
    rf"'?(?P<before>[-+(]? ?(?:{CURRENCY_SIGN} ?)?[-+(]? ?)"
    r"(?P<digits>[.,]?[0-9][0-9.,' ]{0,40}?)(?P<exponent>[eE][-+]?[0-9]{1,3})?"
    rf"(?P<after>\)? ?(?:{CURRENCY_SIGN}|%)?[-)]?)"
)
# Groups of two are Indian: 12,34,567.
_DIGITS = {
    ".": r"(?:[0-9]*|[1-9][0-9]{0,2}(?:[, '][0-9]{2,3})*[, '][0-9]{3})(?:\.[0-9]*)?",
    ",": r"(?:[0-9]*|[1-9][0-9]{0,2}(?:[. '][0-9]{3})+)(?:,[0-9]*)?",
}
_VALID = {mark: re.compile(pattern) for mark, pattern in _DIGITS.items()}
_SIGNS = str.maketrans("−–’", "--'")
_EITHER = r"^[1-9][0-9]{0,2}[.,][0-9]{3}$"


def parse_number(value: str, decimal: Decimal) -> float | None:
    """`$1,234.50`, `1.111,11`, `(12.00)`, `12-`; `15%` is 0.15, as a spreadsheet stores it."""
    shape = _SHAPE.fullmatch(tidy(value).translate(_SIGNS))
    if not shape or not _VALID[decimal].fullmatch(shape["digits"]):
        return None
    marks = shape["before"] + shape["after"]
    if marks.count("(") != marks.count(")"):
        return None
    digits = re.sub(f"[^0-9{decimal}]", "", shape["digits"]).replace(",", ".")
    exponent = int((shape["exponent"] or "e0")[1:]) - 2 * ("%" in marks)
    number = float(f"{digits}e{exponent}")
    if not math.isfinite(number):
        return None
    return -number if "-" in marks or "(" in marks else number


def looks_like_number(value: str) -> bool:
    return parse_number(value, ".") is not None or parse_number(value, ",") is not None


def numbers(cells: pl.Series, decimal: Decimal) -> pl.Series:
    """`parse_number` over a column, with the usual shapes left to polars."""
    if isinstance(cells.dtype, pl.Categorical):
        return by_distinct(cells, lambda values: numbers(values, decimal))
    if cells.dtype.is_temporal():
        return pl.Series(dtype=pl.Float64).clear(len(cells))
    if decimal == "," and cells.dtype == pl.String:
        return _formatted(cells, decimal)
    parsed = cells.cast(pl.Float64, strict=False)
    if not math.isfinite(parsed.sum()):  # the quickest test for a NaN or an infinity
        parsed = parsed.set(~parsed.is_finite(), None)
    if cells.dtype == pl.String and parsed.null_count() > cells.null_count():
        rest = (parsed.is_null() & cells.is_not_null()).arg_true()
        parsed = parsed.scatter(rest, _formatted(cells.gather(rest), decimal))
    return parsed


def _formatted(cells: pl.Series, decimal: Decimal) -> pl.Series:
    usual = cells.str.contains(rf"^ ?-?[$€£]?{_DIGITS[decimal]}(?: ?€)?$")
    bare = cells.str.replace_all(f"[^-0-9{decimal}]", "").str.replace(",", ".", literal=True)
    parsed = bare.cast(pl.Float64, strict=False)
    rest = (~(usual & parsed.is_finite().fill_null(False)) & cells.is_not_null()).arg_true()
    if rest.is_empty():
        return parsed
    return parsed.scatter(rest, each(cells[rest], lambda it: parse_number(it, decimal), pl.Float64))


def decimal_evidence(values: pl.Series, counts: pl.Series) -> tuple[dict[str, int], pl.Series]:
    """How many cells can only be read with each mark, and the values that can with either."""
    marked = values.str.contains("[.,．，]")
    if not marked.any():
        return {}, values.clear()
    values, counts = values.filter(marked), counts.filter(marked)
    digits = values.str.replace_all("[^0-9.,]", "").str.strip_chars_end(".")
    either = digits.str.contains(_EITHER)
    proofs = {
        ".": r"^[^.]*\.[0-9]+$|^[0-9]+(,[0-9]+){2,}$",
        ",": r"^[^,]*,[0-9]+$|^[0-9]+(\.[0-9]+){2,}$",
    }
    votes = {
        mark: int(counts.filter(digits.str.contains(proof) & ~either).sum())
        for mark, proof in proofs.items()
    }
    return votes, values.filter(either)
