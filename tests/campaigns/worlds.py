"""Made-up businesses in which a campaign keeps half of the listed customers who would leave."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from kinfold.samples import Business

START = date(2026, 9, 30)


def half_of(ids):
    return ids.sort().sample(fraction=0.5, seed=0).implode()


def with_half_kept(business, treated, horizon):
    """The kept renew for years."""
    leavers = business.future(START, horizon).filter("left")["customer_id"]
    is_kept = pl.col("customer_id").is_in(half_of(leavers.filter(leavers.is_in(treated.implode()))))
    changes = {"end": date(2031, 1, 1), "notice": date(2031, 1, 1), "periods": 100}
    return Business(
        business.spells.with_columns(
            pl.when(is_kept).then(value).otherwise(name).alias(name)
            for name, value in changes.items()
        )
    )


class Shop:
    """Orders up to 200 days after `START`. Customers stop for good at some time."""

    def __init__(self, customers):
        rng = np.random.default_rng(0)
        first = rng.uniform(-500, 0, customers)
        last = first + rng.exponential(400, customers)
        orders = 1 + rng.poisson((200 - first) / rng.uniform(10, 30, customers))
        buyer = np.repeat(np.arange(customers), orders)
        day = np.ceil(rng.uniform(first[buyer], 200)).astype(int)
        amount = rng.lognormal(3.5, 0.8, customers)[buyer] * rng.lognormal(0, 0.4, len(buyer))
        self._lines = pl.DataFrame(
            {
                "customer_id": [f"Ann{number}@example.com" for number in buyer],
                "order_date": [START + timedelta(int(it)) for it in day],
                "amount": amount.round(2),
                "happens": day < last[buyer],
            }
        ).sort("order_date")

    def orders(self, days):
        wanted = pl.col("happens") & (pl.col("order_date") <= START + timedelta(days))
        return self._lines.filter(wanted).drop("happens")

    def spent(self, horizon):
        """By those who bought within the horizon."""
        later = self.orders(horizon).filter(pl.col("order_date") > START)
        return later.group_by("customer_id").agg(pl.col("amount").sum())

    def keep_half(self, treated, horizon):
        leavers = treated.filter(~treated.is_in(self.spent(horizon)["customer_id"].implode()))
        goes_on = pl.col("customer_id").is_in(half_of(leavers)) & (pl.col("order_date") > START)
        self._lines = self._lines.with_columns(happens=pl.col("happens") | goes_on)
