"""A made-up snapshot of customers, with planted groups and churn."""

import numpy as np
import polars as pl

from kinfold.samples.drawing import draw, numbered_ids

# Per planted group: share, mean months, monthly fee, support calls, and odds of each category.
_SHARES = (0.22, 0.18, 0.25, 0.2, 0.15)
_MONTHS = (5, 14, 52, 34, 24)
_FEES = (88, 42, 96, 24, 61)
_CALLS = (1.4, 4.6, 0.6, 0.4, 1.1)
_CATEGORIES = {
    "contract": {
        "Monthly": (0.95, 0.8, 0.05, 0.15, 0.4),
        "One year": (0.04, 0.17, 0.2, 0.25, 0.55),
        "Two years": (0.01, 0.03, 0.75, 0.6, 0.05),
    },
    "plan": {
        "Basic": (0.02, 0.75, 0.02, 0.93, 0.08),
        "Plus": (0.13, 0.22, 0.1, 0.06, 0.86),
        "Premium": (0.85, 0.03, 0.88, 0.01, 0.06),
    },
    "payment": {
        "Card": (0.25, 0.3, 0.55, 0.2, 0.7),
        "Direct debit": (0.1, 0.15, 0.4, 0.7, 0.2),
        "Invoice": (0.65, 0.55, 0.05, 0.1, 0.1),
    },
    "region": dict.fromkeys(("East", "North", "South", "West"), (0.25,) * 5),
}


def customer_table(n: int, seed: int = 0) -> pl.DataFrame:
    """Subscribers in five groups, of which the new and the troubled tend to leave."""
    rng = np.random.default_rng(seed)
    groups = rng.choice(len(_SHARES), n, p=_SHARES)
    months = np.ceil(rng.gamma(5, np.take(_MONTHS, groups) / 5)).astype(np.int64)
    fee = np.round(np.take(_FEES, groups) * rng.lognormal(0, 0.13, n), 2)
    calls = rng.poisson(np.take(_CALLS, groups))
    table = pl.DataFrame(
        {
            "customer_id": numbered_ids(np.arange(n)),
            "tenure_months": months,
            "monthly_fee": fee,
            "support_calls": calls,
            "age": rng.integers(18, 80, n),
        }
        | {
            column: pl.Series(list(odds)).gather(draw(np.array(list(odds.values())), groups, rng))
            for column, odds in _CATEGORIES.items()
        }
    )
    monthly = (table["contract"] == "Monthly").to_numpy()
    logit = -1.7 + 1.2 * monthly + 0.3 * calls + 0.012 * fee - 0.55 * np.log(months)
    left = rng.logistic(size=n) < logit
    return table.with_columns(churn=pl.Series(["No", "Yes"]).gather(left.astype(np.uint32)))
