"""Lines that list a whole order's products, such as `2× Mug, 1× Cap`, as a line for each."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kinfold.tables.prepare.log_source import Numbers
from kinfold.tables.prepare.prepared import Lines
from kinfold.tables.table import Cells
from kinfold.tables.values.coded import Levels, Mask

_COUNT = "-?[0-9]{1,6} ?(?:× ?|x )"
PRODUCT_LIST = f"(?s){_COUNT}.+"
_BETWEEN = re.compile(rf"[,;|\n]\s*(?={_COUNT})")
_ITEM = re.compile(f"(?s)({_COUNT})?(.*)")

Read = Callable[[list[str]], list[Levels]]


@dataclass(frozen=True)
class Items:
    """Where no line is a list, each is its own item."""

    levels: Read  # as the log's, with a cell for each item
    line: NDArray[np.intp] | None = None  # of each item
    share: Numbers | None = None  # of its line's money, by quantity: a list has no prices

    @classmethod
    def of(cls, table: Cells, product: str, read: Read) -> Self:
        if table.column(product).holds != "product_list":
            return cls(read)
        [lists] = read([product])
        parsed = [_parse(text) for text in (*lists.texts, "")]
        sizes = np.array([len(items) for items in parsed])
        line = np.repeat(np.arange(len(lists.codes)), sizes[lists.codes])
        within = np.arange(len(line)) - np.searchsorted(line, line)
        item = (np.cumsum(sizes) - sizes)[lists.codes[line]] + within
        places: dict[str, int] = {}
        codes = [places.setdefault(name, len(places)) for items in parsed for name, _ in items]
        products = Levels(np.array(codes, np.int32)[item], list(places))

        def levels(names: list[str]) -> list[Levels]:
            return [
                products if name == product else Levels(whole.codes[line], whole.texts)
                for name, whole in zip(names, read(names), strict=True)
            ]

        return cls(levels, line, np.array([it for items in parsed for _, it in items])[item])

    def split(self, lines: Lines) -> Lines:
        if self.line is None:
            return lines
        return replace(lines.take(self.line), amount=self.shared_out(lines.amount))

    def shared_out(self, money: Numbers | None) -> Numbers | None:
        return money if money is None or self.share is None else money[self.line] * self.share

    def of_lines(self, items: Mask) -> Mask:
        """The lines that have any of these items."""
        return items if self.line is None else np.bincount(self.line, items) > 0


def _parse(text: str) -> list[tuple[str, float]]:
    """Each product, and its share of the units."""
    found = [_ITEM.findall(part)[0] for part in _BETWEEN.split(text)]
    units = [max(abs(int(count.rstrip("×x ") or 1)), 1) for count, _ in found]
    total = sum(units)
    return [(name.strip(), count / total) for (_, name), count in zip(found, units, strict=True)]
