"""A made-up online grocer's log, with planted tastes and churn."""

from datetime import date

import numpy as np
import polars as pl

from kinfold.samples.drawing import draw, numbered_ids

# Each department's aisles, with the usual price in each.
_AISLES = {
    "Baby": {"Formula": 32, "Nappies": 24, "Wipes": 9},
    "Drinks": {"Coffee": 14, "Juice": 6, "Tea": 7, "Wine": 19},
    "Fresh": {"Bread": 5, "Dairy": 7, "Fruit": 8, "Vegetables": 8},
    "Garden": {"Plants": 16, "Seeds": 5, "Tools": 24},
    "Home": {"Cleaning": 9, "Kitchen": 18, "Laundry": 13},
    "Pets": {"Cat food": 21, "Dog food": 27, "Toys": 10},
}
# Per planted group, each of which favours one department in the order above: its share, its mean
# days as a customer and between orders, and the part of the log in which it began to come.
_SHARES = (0.22, 0.16, 0.16, 0.14, 0.15, 0.17)
_LIFETIMES = (150, 1500, 4000, 260, 900, 4000)
_GAPS = (16, 36, 22, 42, 48, 30)
_FIRST_CAME = (0.15, -0.6, -0.6, -0.3, -0.6, -0.6)
_ALSO_BUY = ("Laundry", "Kitchen", "Juice", "Vegetables", "Coffee", "Cleaning")
_PRODUCTS_PER_AISLE = 40
_LOG_DAYS = 540


def purchase_log(n_customers: int, seed: int = 0) -> pl.DataFrame:
    """Eighteen months of an online grocer's lines, about 27 a customer.

    The shop has been winning young families, who spend the most and leave the soonest.
    """
    rng = np.random.default_rng(seed)
    aisles = [(top, aisle) for top, names in _AISLES.items() for aisle in names]
    likes = list(zip(_AISLES, _ALSO_BUY, strict=True))
    tastes = np.array(
        [
            [1 + 15 * (top == own) + 5 * (name == also) for own, also in likes]
            for top, name in aisles
        ]
    )
    groups = rng.choice(len(_SHARES), n_customers, p=_SHARES)

    first = np.maximum(0, rng.uniform(np.take(_FIRST_CAME, groups), 0.98) * _LOG_DAYS)
    span = np.minimum(rng.exponential(np.take(_LIFETIMES, groups)), _LOG_DAYS - first)
    orders = 1 + rng.poisson(span * rng.gamma(6, 1 / (6 * np.take(_GAPS, groups))))
    buyer = np.repeat(np.arange(n_customers), orders)
    day = (first[buyer] + rng.random(len(buyer)) * span[buyer]).astype(np.int32)

    by_day = np.argsort(day, kind="stable")
    order = np.repeat(np.arange(len(day)), 1 + rng.poisson(1.7, len(day)))
    buyer, day = buyer[by_day][order], day[by_day][order]
    aisle = draw(tastes, groups[buyer], rng)
    product = aisle * _PRODUCTS_PER_AISLE + (rng.random(len(order)) ** 2 * _PRODUCTS_PER_AISLE)
    product = product.astype(np.uint32)
    catalogue = range(len(aisles) * _PRODUCTS_PER_AISLE)
    usual = np.repeat([_AISLES[top][name] for top, name in aisles], _PRODUCTS_PER_AISLE)
    prices = np.ceil(usual * np.random.default_rng(0).lognormal(0, 0.3, len(catalogue))) - 0.01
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
