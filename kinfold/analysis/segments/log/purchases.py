"""A log's purchase trees, and what a fit has not seen in later ones."""

import numpy as np
from numpy.typing import NDArray

from kinfold.cluster.landmarks import Floats, Hashes
from kinfold.cluster.purtree.trees import PurchaseTrees, find_keys, grow, path_keys
from kinfold.errors import InvalidInput
from kinfold.notices import Notice
from kinfold.tables.prepare.prepared import Lines, Purchases

_PARTS = 1000  # amounts are whole thousandths, so that the order of lines cannot matter


def bought(purchases: Purchases) -> tuple[Hashes, Lines]:
    """The keys of each product's path, and the lines that are purchases."""
    if purchases.paths is None or purchases.lines.product is None:
        raise InvalidInput(
            "no_products", "snn-purtree needs products: name their columns in columns.hierarchy."
        )
    lines = purchases.lines
    if not lines.is_purchase.all():
        lines = lines.take(lines.is_purchase)
    return path_keys(purchases.paths), lines


def line_weights(lines: Lines) -> Floats:
    """The amounts; without any, each line counts once. A gift counts for next to nothing."""
    if lines.amount is None:
        return np.ones(len(lines))
    return np.fmax(np.rint(lines.amount * _PARTS), 1)


def trees_of(keys: Hashes, lines: Lines, n_customers: int, weighed: bool) -> PurchaseTrees:
    assert lines.product is not None
    amounts = line_weights(lines) if weighed else None
    return grow(keys, lines.customer, lines.product, n_customers, amounts)


def require_purchases(trees: PurchaseTrees) -> None:
    if not len(trees.leaves):
        raise InvalidInput("no_purchases", "The log has no purchase of a product to segment by.")


def products_in(trees: PurchaseTrees) -> Hashes:
    """Sorted."""
    held: NDArray[np.bool_] = np.zeros(len(trees.paths), np.bool_)
    held[trees.leaves] = True
    return np.sort(trees.paths[held, -1])


def novelties(trees: PurchaseTrees, fitted_products: Hashes) -> list[Notice]:
    """Counts of unseen products, and of customers who bought nothing."""
    products, notices = products_in(trees), []
    if unseen := int((find_keys(fitted_products, products) == len(fitted_products)).sum()):
        detail = (
            f"{unseen:,} of these {len(products):,} products were not in the fitted log. They "
            "count through the categories above them, where those are known."
        )
        notices.append(Notice(code="unseen_products", detail=detail, count=unseen))
    if empty := int((trees.sizes == 0).sum()):
        detail = (
            f"{empty:,} of the customers have no purchase of a product, only refunds for "
            "instance. Their segment says nothing of what they like."
        )
        notices.append(Notice(code="no_purchases", detail=detail, count=empty))
    return notices
