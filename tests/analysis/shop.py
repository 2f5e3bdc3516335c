"""A made-up shop with planted kinds of customer, and what each did after the export."""

from datetime import date, timedelta

import numpy as np
import polars as pl

TODAY = date(2026, 11, 15)
_PAST, _FUTURE = 1000, 365


def shop(seed=0, ordinary=1200, each=80):
    """Lines from 1,000 days before `TODAY` to a year after. An id begins with its kind."""
    rng, lines = np.random.default_rng(seed), []

    def buys(kind, number, days, amounts):
        noise = rng.lognormal(-0.08, 0.4, len(days))
        for day, amount in zip(days, np.round(amounts * noise, 2), strict=True):
            if -_PAST <= day <= _FUTURE:
                lines.append((f"{kind}-{number}", TODAY + timedelta(int(day)), float(amount)))

    def at_random(first, last, gap):
        return np.append(first, rng.uniform(first, last, rng.poisson((last - first) / gap)))

    for number in range(ordinary):
        first = rng.uniform(-_PAST - 400, 0)
        days = at_random(first, first + rng.exponential(700), rng.uniform(8, 35))
        buys("ordinary", number, days, rng.lognormal(3.8, 0.5))
    for number in range(each):
        days = np.arange(-_PAST + rng.integers(91), _FUTURE, 91)
        buys("wholesaler", number, days + rng.integers(-4, 5, len(days)), rng.lognormal(7.5, 0.3))
        visits = [
            20 + 365 * year + rng.integers(-8, 15, rng.integers(1, 3)) for year in (-2, -1, 0)
        ]
        buys("yearly", number, np.concatenate(visits), rng.lognormal(4.5, 0.4))
        days = at_random(-_PAST, _FUTURE, rng.uniform(8, 25))
        buys("steady", number, days, rng.lognormal(4.5, 0.5))
        days = at_random(-_PAST, _FUTURE, rng.uniform(6, 20))
        buys("shrinking", number, days, rng.lognormal(5.5, 0.5) * np.where(days > -150, 0.1, 1))
    return pl.DataFrame(lines, ["customer_id", "order_date", "amount"], orient="row")


def exported(lines):
    return lines.filter(pl.col("order_date") <= TODAY).sort("order_date")


def with_what_followed(result, lines):
    """The assignments with each customer's `kind`, and what they `spent` next and `in_a_year`."""
    ahead = (pl.col("order_date") - TODAY).dt.total_days()
    spent = lines.group_by("customer_id").agg(
        spent=pl.col("amount").filter(ahead.is_between(1, result.options.churn.horizon_days)).sum(),
        in_a_year=pl.col("amount").filter(ahead > 0).sum(),
    )
    kind = pl.col("customer_id").str.split("-").list.first()
    return result.assignments.join(spent, on="customer_id").with_columns(kind=kind)
