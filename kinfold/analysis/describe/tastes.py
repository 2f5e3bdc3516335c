"""What each segment of a log really favours.

Segments are fitted to the purchases, so even among products dealt at random each segment has more
than its share of some. A favourite must therefore also pass a test that knows nothing of segments:
whoever has it on one line has it, or another of the segment's favourites, on further lines more
often than the number of their lines explains.
"""

import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import chain, islice

import numpy as np
from scipy.sparse import csr_array

from kinfold.analysis.describe.baskets import Baskets
from kinfold.analysis.describe.chance import are_bought_together, is_bought_again
from kinfold.analysis.describe.conditions import Condition, Mask
from kinfold.analysis.describe.merchandise import (
    coded_words,
    is_merchandise,
    product_words,
    themes,
)
from kinfold.cluster.kernel import in_parallel
from kinfold.cluster.landmarks import Floats
from kinfold.tables.values.cells import unnamed

_CANDIDATES = 5  # per segment and shelf
_MOST_TRIED = 20
_MOST_NAMES = 20_000  # of products, in which shared words are sought
_CODE = re.compile(r"\S*\d{3}\S*")
_LEAST_LIFT = 1.2  # of a segment's mean share over everyone's, in odds
_LEAST_ERRORS = 3  # standard errors between the two
_KEEN = 1.5  # a customer's share over the average customer's, in odds
_NARROWER = 0.8  # the appeal of a level beside its parent: "lean" says less than "beef"
_LUCK = 0.001  # the chance that any node of a shelf passes by luck

Label = tuple[tuple[str, ...], str]  # a node's topic and name


class Shelf:
    """One way to group the products: a level of the hierarchy, or the words in their names."""

    def __init__(
        self,
        tastes: Tastes,
        column: str,
        holds: csr_array,
        label: Callable[[int], Label | None],
        is_partition: bool = True,
    ) -> None:
        self.column, self.holds, self.label = column, holds, label
        self._baskets, self._is_partition = tastes.baskets, is_partition
        self.shares = tastes.shares @ holds  # (customer, node)
        self.inside, self.overall = self._baskets.means(self.shares)

    def favourites(self, label: int, scores: Floats) -> Iterator[tuple[int, Label]]:
        """Those that the segment really favours and that have a name, by falling score above 0."""
        scores = np.where(self._over_bought[label], scores, 0)
        nodes = np.argsort(-scores, kind="stable")[:_MOST_TRIED]
        nodes = nodes[scores[nodes] > 0].tolist()
        partners = nodes[:_CANDIDATES] * self._is_partition
        for node in nodes:
            named = self.label(node)
            if named and self._is_a_taste(node, partners):
                yield node, named

    @cached_property
    def _over_bought(self) -> Mask:
        """(segment, node). Shares, unlike counts of buyers, are no higher for heavy buyers."""
        shares = self.shares  # its own `power` would sort it first
        squared = csr_array((shares.data**2, shares.indices, shares.indptr), shares.shape)
        squares, _ = self._baskets.means(squared)
        members = np.bincount(self._baskets.sample.labels)[:, None]
        error = np.sqrt((squares - self.inside**2).clip(min=0) / members)
        is_clear = self.inside - self.overall > _LEAST_ERRORS * error
        return np.asarray(is_clear & (self.inside >= _raised(self.overall, _LEAST_LIFT)))

    @cached_property
    def _counts(self) -> csr_array:
        """(node, customer)"""
        return (self._baskets.counts @ self.holds).T.tocsr()

    def _is_a_taste(self, node: int, partners: list[int]) -> bool:
        sizes, nodes = self._baskets.sizes, len(self.overall)
        [own] = self._counts[[node]].toarray()
        # Some things, such as books, nobody buys twice.
        return is_bought_again(own, sizes, _LUCK / nodes) or any(
            are_bought_together(own, other, sizes, _LUCK / nodes**2)
            for other in self._counts[[it for it in partners if it != node]].toarray()
        )


class Tastes:
    """Shares are of each customer's spend, or of their lines where the log has no amounts."""

    def __init__(self, baskets: Baskets) -> None:
        self.baskets, amounts, self._whole = baskets, baskets.lines.amount, "spend"
        if amounts is None or not (amounts > 0).any():
            amounts, self._whole = np.ones(len(baskets.lines)), "lines"
        self.shares = baskets.shares(amounts.clip(min=0))
        # A bare code means little to a reader where there is a category to name instead.
        depths = [it for it in range(len(baskets.levels)) if not (it and self._is_coded(it))]
        self.levels = in_parallel(self._shelf, depths)

    def conditions(self) -> list[Condition]:
        """Giving a markedly large share to what some segment favours."""
        return list(chain(*in_parallel(self._conditions, self.levels + self._themes())))

    def _shelf(self, depth: int) -> Shelf:
        column, level = self.baskets.paths.columns[depth], self.baskets.levels[depth]
        return Shelf(self, column, level.holds, partial(self._label, depth))

    def _conditions(self, shelf: Shelf) -> list[Condition]:
        excess = (shelf.inside - shelf.overall) / np.sqrt(shelf.overall + 1e-3)
        fans: dict[tuple[int, Label], list[int]] = {}
        for label, scores in enumerate(excess):
            for found in islice(shelf.favourites(label, scores), _CANDIDATES):
                fans.setdefault(found, []).append(label)
        conditions, shares = [], shelf.shares[:, [node for node, _ in fans]].T.toarray()
        for ((node, (topic, name)), labels), own in zip(fans.items(), shares, strict=True):
            cut = float(f"{100 * _raised(shelf.overall[node], _KEEN):.2g}")
            claim = f"with over {cut:g}% of their {self._whole} on {name}"
            condition = Condition(
                shelf.column,
                topic,
                name,
                claim,
                own.round(9) > cut / 100,
                only_for=np.isin(np.arange(len(excess)), labels),
                role="product",
                appeal=_NARROWER ** max(len(topic) - 2, 0),
                needs=0.5,
            )
            conditions.append(condition)
        return conditions

    def _is_coded(self, depth: int) -> bool:
        count = len(self.baskets.levels[depth].examples)
        names = [self.baskets.name(depth, node) for node in range(0, count, count // 50 + 1)]
        return sum(bool(_CODE.fullmatch(name)) for name in names) > len(names) / 2

    def _label(self, depth: int, node: int) -> Label | None:
        name, column = self.baskets.name(depth, node), self.baskets.paths.columns[depth]
        if not is_merchandise(name):
            return None
        name = coded_words(column, name) if name.isdecimal() else product_words(name)
        return ("", *self.baskets.path(depth, node)), name

    def _themes(self) -> list[Shelf]:
        """Without categories, the words that products share stand in: few buy any one product."""
        paths, labels = self.baskets.paths, self.baskets.labels
        names = unnamed(paths.to_series()) if labels is None else labels
        if paths.width > 1:
            return []
        popular = np.argsort(-self.levels[0].overall[self.baskets.levels[0].node_of], kind="stable")
        popular = popular[:_MOST_NAMES]
        if not (found := themes(names.gather(popular).fill_null("").to_list())):
            return []
        words, ends = list(found), np.cumsum([0, *map(len, found.values())])
        products = popular[np.concatenate(list(found.values()))]
        holds = csr_array((np.ones(len(products)), products, ends), (len(words), paths.height))

        def label(node: int) -> Label:
            # One topic for all, since two words are often those of the same products.
            return ("themes",), f"“{' '.join(words[node])}” products"

        return [Shelf(self, paths.columns[0], holds.T.tocsr(), label, is_partition=False)]


def _raised(share: Floats, odds: float) -> Floats:
    return odds * share / (1 + (odds - 1) * share)
