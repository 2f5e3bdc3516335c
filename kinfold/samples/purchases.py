"""A made-up grocer's log, with planted tastes and churn."""

from datetime import date

import numpy as np
import polars as pl

from kinfold.samples.drawing import draw, numbered_ids

_AISLES = {
    "Baby": ("Formula", "Nappies", "Wipes"),
    "Drinks": ("Coffee", "Juice", "Tea", "Wine"),
    "Fresh": ("Bread", "Dairy", "Fruit", "Vegetables"),
    "Garden": ("Plants", "Seeds", "Tools"),
    "Home": ("Cleaning", "Kitchen", "Laundry"),
    "Pets": ("Cat food", "Dog food", "Toys"),
}
_PRODUCTS_PER_AISLE = 40
_LOG_DAYS = 540


def purchase_log(n_customers: int, seed: int = 0) -> pl.DataFrame:
    """Eighteen months of a grocer's lines, about 27 a customer. Some groups leave sooner."""
    rng = np.random.default_rng(seed)
    aisles = [(top, aisle) for top, names in _AISLES.items() for aisle in names]
    tastes = np.array([[14.0 if top == own else 1.0 for own in _AISLES] for top, _ in aisles])
    groups = rng.integers(len(_AISLES), size=n_customers)

    first = np.maximum(0, rng.uniform(-0.6, 0.9, n_customers) * _LOG_DAYS)
    lifetime = rng.exponential(np.take((220, 900, 3000, 300, 900, 2500), groups))
    span = np.minimum(lifetime, _LOG_DAYS - first)
    orders = 1 + rng.poisson(span * rng.gamma(4, 1 / 124, n_customers))
    buyer = np.repeat(np.arange(n_customers), orders)
    day = (first[buyer] + rng.random(len(buyer)) * span[buyer]).astype(np.int32)

    by_day = np.argsort(day, kind="stable")
    order = np.repeat(np.arange(len(day)), 1 + rng.poisson(1.7, len(day)))
    buyer, day = buyer[by_day][order], day[by_day][order]
    aisle = draw(tastes, groups[buyer], rng)
    product = aisle * _PRODUCTS_PER_AISLE + (rng.random(len(order)) ** 2 * _PRODUCTS_PER_AISLE)
    product = product.astype(np.uint32)
    catalogue = range(len(aisles) * _PRODUCTS_PER_AISLE)
    prices = np.random.default_rng(0).lognormal(1.7, 0.6, len(catalogue))
    quantity = 1 + rng.poisson(0.5, len(order))
    return pl.DataFrame(
        {
            "order_id": order + 100_001,
            "order_date": pl.Series(day + (date(2025, 1, 1) - date(1970, 1, 1)).days).cast(pl.Date),
            "customer_id": numbered_ids(buyer),
            "department": pl.Series([top for top, _ in aisles]).gather(aisle),
            "category": pl.Series([name for _, name in aisles]).gather(aisle),
            "product_id": pl.Series([f"P{number:04}" for number in catalogue]).gather(product),
            "quantity": quantity,
            "amount": np.round(prices[product] * quantity, 2),
        }
    )
