"""The usual forecast of spend: BG/NBD for purchases, times gamma-gamma for their size.

From Fader, Hardie and Lee (2005), "Counting Your Customers the Easy Way" and "RFM and CLV".
"""

from collections.abc import Callable
from datetime import date

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import betaln, gammaln, hyp2f1


def expected_spend(orders: pl.DataFrame, day: date, horizon: int) -> pl.DataFrame:
    """`orders` has `customer_id`, `day` and `amount`, a row for each day with a purchase."""
    weeks = (pl.lit(day) - pl.col("day")).dt.total_days() / 7
    customers = orders.group_by("customer_id").agg(
        repeats=pl.len() - 1.0,
        last=weeks.max() - weeks.min(),
        age=weeks.max(),
        mean=pl.mean("amount"),
    )
    x, last, age, mean = (customers[name].to_numpy() for name in ("repeats", "last", "age", "mean"))

    def gone_odds(r: float, alpha: float, a: float, b: float) -> np.ndarray:
        odds = np.log(a / (b + np.maximum(x, 1) - 1)) + (r + x) * np.log(
            (alpha + age) / (alpha + last)
        )
        return np.where(x > 0, odds, -np.inf)

    def purchases(r: float, alpha: float, a: float, b: float) -> np.ndarray:
        staying = gammaln(r + x) - gammaln(r) + r * np.log(alpha) - (r + x) * np.log(alpha + age)
        staying += betaln(a, b + x) - betaln(a, b)
        return staying + np.logaddexp(0, gone_odds(r, alpha, a, b))

    def sizes(p: float, q: float, scale: float) -> np.ndarray:
        shape = p * (x + 1)
        total = mean * (x + 1)
        return (
            shape * np.log(total)
            + q * np.log(scale)
            - (shape + q) * np.log(scale + total)
            - betaln(shape, q)
        )

    r, alpha, a, b = _likeliest(purchases, [1, 5, 0.5, 5])
    p, q, scale = _likeliest(sizes, [2, 3, float(np.median(mean))])
    ahead = horizon / 7
    share = ahead / (alpha + age + ahead)
    # Euler's transformation, because the plain series overflows for frequent buyers.
    rest = (1 - share) ** (a - 1) * hyp2f1(a + b - 1 - r, a - 1, a + b + x - 1, share)
    count = (
        (a + b + x - 1) / (a - 1) * (1 - rest) * np.exp(-np.logaddexp(0, gone_odds(r, alpha, a, b)))
    )
    size = p * (scale + mean * (x + 1)) / (p * (x + 1) + q - 1)
    return customers.select("customer_id", peer=count * size)


def _likeliest(log_likelihood: Callable[..., np.ndarray], start: list[float]) -> np.ndarray:
    found = minimize(
        lambda logs: -log_likelihood(*np.exp(logs)).mean(),
        np.log(start),
        bounds=[(-9, 12)] * len(start),
    )
    return np.exp(found.x)
