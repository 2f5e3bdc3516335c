"""A made-up business whose usage fades before customers leave, with its future known."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

FIRST_DAY, DAYS, HORIZON = date(2024, 1, 1), 730, 90
TODAY = FIRST_DAY + timedelta(DAYS)
TYPES = {"login": 0.55, "report": 0.25, "export": 0.15, "help_page": 0.05}


@dataclass(frozen=True)
class Business:
    """`people` has the `end` that each will have. Events and orders run to `TODAY`."""

    people: pl.DataFrame
    events: pl.DataFrame
    orders: pl.DataFrame  # as if it were a shop, at which nobody announces their leaving

    def subscribers(self, day=TODAY):
        return self.people.filter(pl.col("start") <= day).select(
            "customer_id",
            "plan",
            "mrr",
            signup_date="start",
            cancel_date=pl.when(pl.col("end") <= day).then("end"),
        )

    def accounts(self):
        return self.people.select("channel", "country", id="customer_id")

    def labelled(self):
        """A table that says who has left, but not when."""
        return self.people.select("customer_id", "plan", "mrr", churned=pl.col("end") <= TODAY)

    def fates(self):
        """Whether each of today's customers leaves within the horizon."""
        running = self.people.filter(pl.col("end") > TODAY)
        return running.select("customer_id", left=pl.col("end") <= TODAY + timedelta(HORIZON))


def business(size, seed=0, fading=0.75, rate=0.25):
    """A share `fading` of leavers use less and less first. `rate` is in events a day."""
    random = np.random.default_rng(seed)
    plan, channel = random.integers(3, size=size), random.integers(3, size=size)
    start = random.integers(DAYS + 1, size=size)
    life = random.exponential(900 * np.exp(0.4 * (plan - 1) - 0.7 * (channel == 0)))
    end = start + 20 + life.astype(int)
    fade = np.where(random.random(size) < fading, random.uniform(45, 200, size), 1e-9)
    dip = random.integers(2 * DAYS, size=size)  # a quiet spell that means nothing

    def happenings(daily):
        days = np.minimum(end, DAYS + 1) - start
        owner = np.repeat(np.arange(size, dtype=np.int32), random.poisson(daily * days))
        day = start[owner] + (random.random(len(owner)) * days[owner]).astype(int)
        return owner, day, np.clip((end[owner] - day) / fade[owner], 0, 1)

    def dates(days):
        return pl.Series(days + (FIRST_DAY - date(1970, 1, 1)).days, dtype=pl.Int32).cast(pl.Date)

    ids = pl.select(pl.format("C{}", pl.int_range(size) + 1000)).to_series()
    owner, day, health = happenings(rate * random.lognormal(-0.3, 0.8, size))
    kind = random.choice(len(TYPES), len(owner), p=list(TYPES.values()))
    chance = np.where(kind == 3, 1 - health / 2, 0.1 + 0.9 * health)
    kept = random.random(len(owner)) < chance * np.where(abs(day - dip[owner]) < 25, 0.3, 1)
    events = pl.DataFrame(
        {
            "user_id": ids.gather(owner[kept]),
            "event_date": dates(day[kept]),
            "event_type": pl.Series(list(TYPES)).gather(kind[kept]),
        }
    )
    owner, day, _ = happenings(rate / 6 * random.lognormal(0, 0.4, size))
    orders = pl.DataFrame(
        {
            "order_id": np.arange(len(owner)) + 500_000,
            "customer_id": ids.gather(owner),
            "order_date": dates(day),
            "amount": random.lognormal(3.5, 0.5, len(owner)).round(2),
        }
    )
    people = pl.DataFrame(
        {
            "customer_id": ids,
            "plan": pl.Series(["Solo", "Team", "Company"]).gather(plan),
            "mrr": np.array([12.0, 45.0, 190.0])[plan],
            "channel": pl.Series(["Advert", "Search", "Referral"]).gather(channel),
            "country": random.choice(["Spain", "Kenya", "Japan", "Chile"], size),
            "start": dates(start),
            "end": dates(end),
        }
    )
    return Business(people, events, orders)
