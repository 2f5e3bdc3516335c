"""Cells as text. A column is stored as it was written, and given meaning when it is loaded."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import polars as pl

FEW = 200  # for fewer values than this, Python is done before polars has planned its query
_SPACE = " \t\r\n\xa0\u2003\u2009\u200b\u202f\u3000\ufeff"
# "NA" and "None" are absent: they are a region and a plan as often as a blank.
_NO_CATEGORY = frozenset(["", "n/a", "#n/a", "null", "nan", "\\n", "<na>", "(blank)"])
_NO_CATEGORY_PATTERN = f"(?i)^(?:{'|'.join(map(re.escape, sorted(_NO_CATEGORY)))})[.]*$"
_NO_VALUE = _NO_CATEGORY | {
    *("na", "n.a", "none", "nil", "nat", "unknown", "missing", "-", "--", "–", "—", "?"),
    *("inf", "-inf", "infinity", "-infinity", "0000-00-00", "0000-00-00 00:00:00"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv"),
}
_TRUTH = {
    **dict.fromkeys(["1", "1.0", "1,0", "true", "t", "yes", "y", "vrai", "oui", "wahr"], True),
    **dict.fromkeys(["ja", "sí", "si", "sì", "sim", "verdadero", "verdadeiro", "vero"], True),
    **dict.fromkeys(["waar", "да", "истина", "tak", "prawda", "是"], True),
    **dict.fromkeys(["0", "0.0", "0,0", "false", "f", "no", "n", "faux", "non", "falsch"], False),
    **dict.fromkeys(["nein", "nee", "nej", "não", "nao", "falso", "onwaar", "нет", "ложь"], False),
    **dict.fromkeys(["nie", "fałsz", "否"], False),
}


def trim(value: str) -> str:
    return value.strip(_SPACE)


def storable(value: str) -> str:
    """Without NULs and lone surrogates, which JSON allows and databases do not."""
    return value.replace("\0", "").encode(errors="replace").decode()


def tidy(value: str) -> str:
    """One spelling for text that looks the same: accents, widths and spaces."""
    if not value.isascii():
        value = unicodedata.normalize("NFKC", trim(value))
    return " ".join(value.split())


def fold(value: str) -> str:
    """What is left to compare once case and a closing full stop are set aside."""
    return tidy(value).casefold().rstrip(".")


def is_no_value(value: str) -> bool:
    """Whether this is how people and programs write a missing number, date or answer."""
    return fold(value) in _NO_VALUE


def blank_categories(values: pl.Series) -> pl.Series:
    """Trimmed text, with null for the words that stand for no category."""
    blank = values.str.contains(_NO_CATEGORY_PATTERN).fill_null(False)
    return values.set(blank, None) if blank.any() else values


def parse_category(value: str) -> str | None:
    return None if fold(value) in _NO_CATEGORY else tidy(value)


def parse_boolean(value: str) -> bool | None:
    return _TRUTH.get(fold(value))


def own_categorical() -> pl.Categorical:
    """A dictionary type that shares nothing with other columns, and is freed with its own."""
    return pl.Categorical(pl.Categories.random())


def positions(count: int) -> pl.Series:
    return pl.Series(np.arange(count, dtype=np.uint32))


def text(cells: pl.Series) -> pl.Series:
    """The cells as trimmed text, blanks as null."""
    if len(cells) < FEW and isinstance(cells.dtype, pl.String | pl.Categorical):
        values = [(value and trim(value)) or None for value in cells.to_list()]
        return pl.Series(cells.name, values, pl.String)
    if cells.dtype.is_float():
        cells = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    trimmed = cells.cast(pl.String).str.strip_chars(_SPACE)
    blank = trimmed == ""
    return trimmed.set(blank, None) if blank.any() else trimmed


def tally(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct non-blank texts, and how often each occurs."""
    counted = cells.alias("value").value_counts()
    values = text(counted["value"])
    counted = counted.with_columns(values).drop_nulls()
    if values.n_unique() < len(values):
        counted = counted.group_by("value").sum()
    return counted["value"], counted["count"]


def look_up(cells: pl.Series, distinct: pl.Series) -> pl.Series:
    """Each cell's position (UInt32) among the distinct values, or null."""
    if len(cells) + len(distinct) < FEW and cells.dtype == pl.String:
        position = {value: i for i, value in enumerate(distinct.to_list())}
        return pl.Series([position.get(value) for value in cells.to_list()], dtype=pl.UInt32)
    return cells.replace_strict(distinct, positions(len(distinct)), default=None)


def spread(cells: pl.Series, distinct: pl.Series, results: pl.Series) -> pl.Series:
    """Give each cell the result of its value. `distinct` holds every value but null, once."""
    if distinct.is_empty():
        return results.clear(len(cells))
    if not isinstance(cells.dtype, pl.Categorical):
        return results.gather(look_up(cells, distinct))
    codes = distinct.to_physical().to_numpy()
    position = np.zeros(int(codes.max()) + 1, dtype=np.uint32)
    position[codes] = np.arange(len(codes))
    return results.gather(position).gather(cells.to_physical())


def by_distinct(cells: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Convert the text of each distinct value once."""
    distinct = cells.unique().drop_nulls()
    return spread(cells, distinct, convert(text(distinct)))


def each(cells: pl.Series, parse: Callable[[str], object], dtype: type[pl.DataType]) -> pl.Series:
    """Apply a Python function to each distinct value. Blanks stay null."""
    return by_distinct(
        cells,
        lambda values: pl.Series([v and parse(v) for v in values.to_list()], dtype=dtype),
    )


def spellings(values: Iterable[str]) -> dict[str, str]:
    """The first of the values that fold alike, by what they fold to."""
    chosen: dict[str, str] = {}
    for value in values:
        chosen.setdefault(fold(value), value)
    return {key: value for key, value in chosen.items() if key not in _NO_CATEGORY}


def respell(
    values: Sequence[str | None], counts: Sequence[int], known: Mapping[str, str]
) -> list[str | None]:
    """Each value's category, as `known` (from `spellings`) has it or else as most cells do."""
    folded = [fold(value or "") for value in values]
    new = [(-counts[i], tidy(values[i] or "")) for i, key in enumerate(folded) if key not in known]
    commonest = spellings(value for _, value in sorted(new))
    return [known.get(key) or commonest.get(key) for key in folded]


def categories(cells: pl.Series, known: Mapping[str, str] | None = None) -> pl.Series:
    """An Enum in which each category has its `known` spelling, or else its commonest."""
    counted = cells.alias("value").value_counts().drop_nulls()
    values, counts = text(counted["value"]).to_list(), counted["count"].to_list()
    labels = respell(values, counts, known or {})
    levels = pl.Enum(sorted({label for label in labels if label is not None}))
    return spread(cells, counted["value"], pl.Series(labels, dtype=levels))


def first_match(texts: pl.Series, pattern: re.Pattern[str]) -> int | None:
    """The position of the first text in which the pattern is found."""
    if len(texts) < FEW:
        return next((i for i, it in enumerate(texts.to_list()) if it and pattern.search(it)), None)
    found = texts.str.contains(pattern.pattern)
    return int(found.arg_true()[0]) if found.any() else None
