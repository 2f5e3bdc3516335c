"""Each column's type and format, decided from its values and, where they fall short, the file's."""

import polars as pl

from kinfold.notices import Notice
from kinfold.tables.roles import names
from kinfold.tables.roles.sample import PROBE, ColumnSample, negligible
from kinfold.tables.schema import Column, ColumnType, Reading, ReadOptions
from kinfold.tables.values.cells import fold, parse_boolean
from kinfold.tables.values.dates import (
    COUNTS,
    ORDERS,
    SHORT_MONTHS,
    dates,
    looks_like_date,
    order_evidence,
    parse_date,
)
from kinfold.tables.values.numbers import decimal_evidence, looks_like_number, numbers
from kinfold.tables.values.typed import strays, typed

_FEW_CATEGORIES = 20
_MOST_SHORT_YEARS = 20
_LIKELY_YEARS = range(1980, 2050)  # for counts under a name that may also be an amount's


def describe(
    sampled: dict[str, pl.Series], reading: Reading, options: ReadOptions
) -> tuple[list[ColumnSample], list[Notice]]:
    """Type every column. Roles and counts of missing cells are filled in later."""
    found = [_screen(name, cells, options.date_format) for name, cells in sampled.items()]
    notices = _settle_decimals([e for e in found if e.column.type == "number"], reading, options)
    _settle_orders([e for e in found if e.column.type == "date"], options.date_format)
    for sample in found:
        if sample.column.type in ("number", "date") and not _holds(sample):
            column = sample.column
            column.decimal = column.date_format = column.needs = None
            column.type = _kind_of_text(sample)
    return found, notices


def _screen(name: str, cells: pl.Series, date_format: str | None) -> ColumnSample:
    sample = ColumnSample.of(Column(name=name, type="text", role="ignored", missing=0), cells)
    column, values, counts, probe = sample.column, sample.values, sample.counts, sample.probe
    column.distinct = len(values)
    if not probe:
        return sample
    numeric = sum(map(looks_like_number, probe))
    if fitting := _date_format(sample, numeric, date_format):
        column.type, column.date_format = "date", fitting
        sample.votes, sample.undecided = order_evidence(values, counts)
    elif numeric < len(probe) and _is_boolean(sample):
        column.type = "boolean"
    elif 2 * numeric >= len(probe) and not _is_code(sample):
        column.type = "number"
        if not cells.dtype.is_numeric():
            sample.votes, sample.undecided = decimal_evidence(values, counts)
    else:
        column.type = _kind_of_text(sample)
    return sample


def _date_format(sample: ColumnSample, numeric: int, given: str | None) -> str | None:
    probe, name = sample.probe, sample.name
    named = names.mentions(name, names.DATE_WORDS) or names.says(name, names.DATE)
    is_key = names.mentions(name, names.KEY_WORDS) or names.says(name, names.CUSTOMER)
    is_version = sample.mostly(r"[0-9]\.[0-9]{1,2}\.[0-9]{1,2}")
    if (is_key or is_version) and not named:
        return None
    if given and "%" in given and 2 * sum(bool(parse_date(v, given)) for v in probe) > len(probe):
        return given
    dated = sum(looks_like_date(value) for value in probe if value[-1].isdigit() or len(value) > 7)
    if 2 * dated >= len(probe) and (named or not numeric or dated == len(probe)):
        return "ymd"
    if names.says(name, names.MONTH) and _holds_short_months(sample):
        return SHORT_MONTHS
    # "Total time" is a duration whatever its size, so a count needs a name that says date.
    if (named or names.says(name, names.MAYBE_DATE)) and 2 * numeric > len(probe):
        for kind in COUNTS:
            duration = kind == "excel" and names.words(name).endswith("time") and given != kind
            days = filter(None, (parse_date(value, kind) for value in probe))
            fits = sum(named or day.year in _LIKELY_YEARS for day in days)
            if not duration and negligible(len(probe) - fits, fits):
                return kind
    return None


def _holds_short_months(sample: ColumnSample) -> bool:
    """Were `Dec-26` a day, the column's days would scatter over some thirty supposed years."""
    found = sum(bool(parse_date(value, SHORT_MONTHS)) for value in sample.probe)
    if not found or not negligible(len(sample.probe) - found, found):
        return False
    years = dates(sample.values, SHORT_MONTHS).drop_nulls().dt.year().to_list()
    span = max(years) - min(years)
    return sample.mostly("[0-9]{6}") or span <= min(len(years) / 3, _MOST_SHORT_YEARS)


def _is_boolean(sample: ColumnSample) -> bool:
    if len(sample.values) > PROBE:
        return False
    answers = {parse_boolean(value) for value in sample.probe}
    # A lone F or N is as likely to be a gender or a region.
    lone_letter = len(answers) == 1 and all(len(value) == 1 for value in sample.probe)
    unknown = any(fold(value) in ("unknown", "none") for value in sample.values.to_list())
    return None not in answers and not lone_letter and not unknown


def _is_code(sample: ColumnSample) -> bool:
    """Digits that name something, and that it makes no sense to add up."""
    name = sample.name
    if names.says(name, (*names.CUSTOMER[:4], names.ORDER[0], names.PRODUCT[0])):
        return True
    if not sample.mostly(r"[0-9]+([.,]0)?"):
        return False
    lengths = {len(value) for value in sample.probe}
    if len(lengths) == 1 and min(lengths) >= 8 and len(sample.values) == sample.filled > 20:
        return True
    # "Dependent number" may well be a count.
    keyed = names.mentions(name, names.KEY_WORDS) and not names.words(name).endswith("number")
    measured = names.says(name, (*names.AMOUNT, *names.QUANTITY, *names.UNIT_PRICE))
    return keyed or (not measured and sample.values.str.contains("^0[0-9]{2,}$").any())


def _kind_of_text(sample: ColumnSample) -> ColumnType:
    distinct = len(sample.values)
    wordy = sum(value.count(" ") for value in sample.probe) > 6 * len(sample.probe)
    if distinct > _FEW_CATEGORIES and (sample.uniqueness > 0.5 or wordy):
        return "text"
    return "text" if distinct == sample.filled > 5 else "category"


def _holds(sample: ColumnSample) -> bool:
    """Whether all but a few cells are of the column's type."""
    column, values = sample.column, sample.values
    parsed = typed(values, column)
    if column.needs and column.type == "number":
        parsed = parsed.fill_null(numbers(values, ","))
    elif column.needs:
        parsed = dates(values, "dmy").fill_null(dates(values, "mdy")).fill_null(parsed)
    odd = strays(values, parsed)
    usual = int(sample.counts.filter(parsed.is_not_null()).sum())
    if negligible(int(sample.counts.gather(odd).sum()), usual):
        return usual > 0
    # Among many different numbers, some words are slips. Among 0, 1, 2 and "3+", one is a level.
    return parsed.count() > _FEW_CATEGORIES and sample.counts.gather(odd).sum() <= 0.1 * usual


def _shared(found: list[ColumnSample]) -> str | None:
    """The format of the file: the one on which all the columns that prove any agree."""
    proven = {sample.proven for sample in found} - {None}
    return proven.pop() if len(proven) == 1 else None


def _settle_decimals(
    found: list[ColumnSample], reading: Reading, options: ReadOptions
) -> list[Notice]:
    assumed, shared = [], _shared(found)
    for sample in found:
        mark = sample.proven or options.decimal or (None if sample.is_mixed else shared)
        if mark is None and (sample.is_mixed or len(sample.undecided)):
            if sample.is_mixed or not _point_is_usual(sample, reading):
                sample.column.needs = "decimal"
            elif sample.undecided.str.contains(",").any():
                assumed.append(sample.name)
        sample.column.decimal = "," if mark == "," else "."
    detail = (
        f"In {', '.join(map(repr, assumed))} the comma is taken to separate thousands, as it does "
        "in comma-separated files. If it is the decimal mark, send the file with `decimal` set."
    )
    return [Notice(code="decimal_assumed", detail=detail, columns=assumed)] if assumed else []


def _point_is_usual(sample: ColumnSample, reading: Reading) -> bool:
    """Whether the kind of file settles a column in which every mark has three digits after it."""
    if sample.undecided.str.contains(",").any():
        return reading.delimiter == "," and not sample.undecided.str.contains(r"\.").any()
    # No program that writes 950 without decimals writes 1.2 as 1.200.
    grouped = len(sample.undecided) < len(sample.values) and (
        sample.undecided.str.contains(r"\.[0-9]{2}0").any()
    )
    return reading.delimiter in (",", None) and not grouped


def _settle_orders(found: list[ColumnSample], given: str | None) -> None:
    chosen, shared = given if given in ORDERS else None, _shared(found)
    for sample in found:
        if sample.column.date_format != "ymd":
            continue
        # The caller is believed, unless this column's own cells rule the order out.
        fits = chosen is not None and (
            sample.proven in (None, chosen) or not dates(sample.values, chosen).has_nulls()
        )
        order = chosen if fits else sample.proven or chosen
        if order is None and sample.votes and not sample.is_mixed:
            order = shared
        if order is None and (sample.is_mixed or len(sample.undecided)):
            sample.column.needs = "date_format"
        sample.column.date_format = order or ("dmy" if sample.votes else "ymd")
