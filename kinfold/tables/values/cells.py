"""Cells as text. A column is stored as it was written, and given meaning when it is loaded.

One record is scored with these same functions. Most Series methods plan a query, which costs the
same for one cell as for thousands, so these prefer the few that do not: `cast`,
`value_counts` and indexing. An Enum is avoided too: each look at its type builds a Series.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from kinfold.tables.limits import LONG_TEXT

_SPACE = " \t\r\n\xa0\u2003\u2009\u200b\u202f\u3000\ufeff"
# "NA" and "None" are absent: they are a region and a plan as often as a blank.
_NO_CATEGORY = frozenset(["", "n/a", "#n/a", "null", "nan", "\\n", "<na>", "(blank)"])
_NO_CATEGORY_WORDS = "|".join(map(re.escape, sorted(_NO_CATEGORY)))
_NO_CATEGORY_PATTERN = f"(?i)^[{_SPACE}]*(?:{_NO_CATEGORY_WORDS})[.]*[{_SPACE}]*$"
_NO_VALUE = _NO_CATEGORY | {
    *("na", "n.a", "none", "nil", "nat", "unknown", "missing", "-", "--", "–", "—", "?"),
    *("inf", "-inf", "infinity", "-infinity", "0000-00-00", "0000-00-00 00:00:00"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv"),
}
_MANY_CELLS = 100_000  # above this, NumPy counts codes in about half the time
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
    """Text, with null for blanks and the words that stand for no category."""
    blank = values.str.contains(_NO_CATEGORY_PATTERN).fill_null(False)
    return values.set(blank, None) if blank.any() else values


def parse_boolean(value: str) -> bool | None:
    return _TRUTH.get(fold(value))


def own_categorical(most: int = 2**31) -> pl.Categorical:
    """A dictionary type that shares nothing with other columns, and is freed with its own."""
    width = pl.UInt8 if most < 2**8 - 1 else pl.UInt16 if most < 2**16 - 1 else pl.UInt32
    return pl.Categorical(pl.Categories.random(physical=width))


def positions(count: int) -> pl.Series:
    return pl.Series(np.arange(count, dtype=np.uint32))


def unnamed(cells: pl.Series) -> pl.Series:
    """For a column of a frame with users' names: its methods take `^plan$` for a pattern."""
    return cells.alias("")


def side_by_side(columns: Mapping[str, pl.Series]) -> pl.DataFrame:
    """A frame of one column or more, without the constructor's look at each one's type."""
    first, *others = (cells.alias(name) for name, cells in columns.items())
    return first.to_frame().hstack(others)


def _untrimmed(cells: pl.Series) -> pl.Series:
    if (dtype := cells.dtype).is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells if dtype == pl.String else cells.cast(pl.String)


def _trimmed(values: list[str | None]) -> list[str]:
    return [trim(value or "") for value in values]


def text(cells: pl.Series) -> pl.Series:
    """The cells as trimmed text, blanks as null."""
    trimmed = _untrimmed(cells).str.strip_chars(_SPACE)
    blank = trimmed == ""
    return trimmed.set(blank, None) if blank.any() else trimmed


def abridged(cells: pl.Series) -> pl.Series:
    """`text`, with each long one as its start and a hash that keeps it apart from the others."""
    texts = text(cells)
    starts = texts.str.head(LONG_TEXT) + texts.hash().cast(pl.String)
    return starts.zip_with((texts.str.len_chars() > LONG_TEXT).fill_null(False), texts)


def blanks(cells: pl.Series) -> pl.Series:
    """The positions at which `text` is null. A cell that starts with an ASCII sign is not one."""
    if cells.dtype != pl.String:
        return text(cells).is_null().arg_true()
    unsure = ((cells < "!") | (cells > "~")).fill_null(True).arg_true()
    return unsure.filter(text(cells.gather(unsure)).is_null()) if len(unsure) else unsure


def counted(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct cells but null, as they are, and how often each occurs."""
    if isinstance(dtype := cells.dtype, pl.Categorical) and len(cells) > _MANY_CELLS:
        codes = cells.drop_nulls().to_physical()
        times = np.bincount(codes.to_numpy())
        held = pl.Series("value", np.flatnonzero(times)).cast(codes.dtype)
        return held.cat.to(dtype), pl.Series("count", times[times > 0]).cast(pl.UInt32)
    found = cells.alias("value").value_counts()
    values, counts = (found.drop_nulls() if cells.has_nulls() else found).get_columns()
    return values, counts


def tally(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct non-blank texts, and how often each occurs."""
    distinct, counts = counted(cells)
    found = pl.DataFrame([text(distinct), counts]).drop_nulls()
    if found["value"].n_unique() < found.height:
        found = found.group_by("value").sum()
    return found["value"], found["count"]


def spread(cells: pl.Series, distinct: pl.Series, results: pl.Series) -> pl.Series:
    """Give each cell the result of its value. `distinct` holds every value but null, once."""
    if distinct.is_empty():
        return results.clear(len(cells))
    if len(distinct) == 1 and not cells.has_nulls():
        return results.new_from_index(0, len(cells))
    if not isinstance(cells.dtype, pl.Categorical | pl.Enum):
        return results[cells.replace_strict(distinct, positions(len(distinct)), default=None)]
    codes = distinct.to_physical().to_numpy()
    position = np.zeros(int(codes.max()) + 1, dtype=np.uint32)
    position[codes] = np.arange(len(codes))
    return results[position][cells.to_physical()]


def by_distinct(cells: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Convert the text of each distinct value once."""
    distinct = cells.unique().drop_nulls()
    return spread(cells, distinct, convert(text(distinct)))


def each(cells: pl.Series, parse: Callable[[str], object], dtype: type[pl.DataType]) -> pl.Series:
    """Apply a Python function to the text of each distinct value. Blanks stay null."""
    distinct, _ = counted(cells)
    texts = _trimmed(_untrimmed(distinct).to_list())
    results = [parse(value) if value else None for value in texts]
    return spread(cells, distinct, pl.Series(results, dtype=dtype))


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
    """A Categorical in which each category has its `known` spelling, or else its commonest."""
    distinct, counts = counted(cells)
    spelt = _untrimmed(distinct)
    written = spelt.to_list()
    labels = respell(_trimmed(written), counts.to_list(), known or {})
    if labels != written:
        spelt = pl.Series("", labels, pl.String)
    return spread(cells, distinct, spelt.cast(own_categorical(len(labels))))


def first_match(texts: pl.Series, pattern: re.Pattern[str]) -> int | None:
    """The position of the first text in which the pattern is found."""
    found = texts.str.contains(pattern.pattern)
    return int(found.arg_true()[0]) if found.any() else None
