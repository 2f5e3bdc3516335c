"""Which columns of money are in several currencies, and so cannot be added up."""

from functools import cached_property

import numpy as np
import polars as pl

from kinfold.notices import Notice
from kinfold.tables.roles import names
from kinfold.tables.roles.sample import ColumnSample
from kinfold.tables.values.cells import blank_categories, text
from kinfold.tables.values.numbers import CURRENCY_SIGN

_FILLERS = {"currency", "code", "iso", "id", "key", "name", "symbol", "of"}


class Currencies:
    """`whole` holds all the file's rows: one in another currency is enough to spoil a sum."""

    def __init__(self, found: list[ColumnSample], whole: pl.LazyFrame) -> None:
        self._whole = whole
        self._figures = [it for it in found if it.column.type == "number"]
        self._columns = [
            it
            for it in found
            if it.column.type in ("category", "text") and names.mentions(it.name, names.CURRENCY)
        ]

    @cached_property
    def _mixed(self) -> list[ColumnSample]:
        def count(sample: ColumnSample) -> int:
            cells = self._whole.select(pl.col(sample.cells.name).unique()).collect().to_series()
            return blank_categories(text(cells)).str.to_uppercase().drop_nulls().n_unique()

        return [it for it in self._columns if count(it) > 1]

    def mixer(self, money: ColumnSample) -> ColumnSample | None:
        """The column that shows this one to be in several currencies, which may be itself."""
        if money.values.str.extract(f"({CURRENCY_SIGN})").drop_nulls().n_unique() > 1:
            return money
        if not self._mixed:
            return None
        # `Converted Amount` goes with `Converted Currency`, and `Amount` with `Currency`.
        own = _qualifiers(money)
        paired = [it for it in self._columns if _qualifiers(it) <= own]
        closest = max(paired, key=lambda it: len(_qualifiers(it)), default=self._mixed[0])
        return None if closest not in self._mixed or self._is_converted(money, closest) else closest

    def _is_converted(self, money: ColumnSample, currency: ColumnSample) -> bool:
        """By its name, unless it is the same multiple of the plain amount in every currency."""
        if not names.CONVERTED_WORDS.search(names.all_words(money.name)):
            return False
        for plain in (it for it in self._figures if _qualifiers(it) < _qualifiers(money)):
            with np.errstate(all="ignore"):
                rates = pl.DataFrame({"rate": money.numbers / plain.numbers, "of": currency.codes})
            rates = rates.filter(pl.col("rate").is_finite(), pl.col("rate") > 0, pl.col("of") >= 0)
            usual = rates.group_by("of").median()["rate"].to_numpy()
            return len(usual) < 2 or bool(usual.max() > 1.005 * usual.min())
        # A base price may as well be one before tax.
        return "base" not in _qualifiers(money) or "(" in money.name

    def withhold(self, found: list[ColumnSample]) -> list[Notice]:
        """Mark the money that cannot be added up, and say so if that leaves the file none."""
        for sample in self._figures:
            is_money = sample.column.role in ("amount", "unit_price", "value")
            if (is_money or names.is_money(sample.name)) and self.mixer(sample):
                sample.column.holds = "currencies"
        used = [it for it in found if it.column.role in ("value", "amount", "unit_price")]
        if not used or not all(it.column.holds == "currencies" for it in used):
            return []
        mixer, option = self.mixer(used[0]), "value" if used[0].column.role == "value" else "amount"
        assert mixer
        detail = (
            f"{used[0].name!r} is in several currencies, which cannot be added up, so there are no "
            f"money figures. Set columns.{option} to a column in one currency."
        )
        if mixer is not used[0]:
            detail += f" If it is in one already, list {mixer.name!r} in columns.exclude."
            if mixer.column.role == "ignored":
                mixer.column.role, mixer.column.reason = "currency", None
        columns = list(dict.fromkeys([mixer.name, used[0].name]))
        return [Notice(code="mixed_currencies", detail=detail, columns=columns)]


def _qualifiers(sample: ColumnSample) -> set[str]:
    return set(names.all_words(sample.name).split()) - _FILLERS
