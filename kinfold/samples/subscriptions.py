"""A made-up subscription business whose future is known, and its exports on any day."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from kinfold.samples.drawing import draw, numbered_ids

FIRST_DAY, TODAY, LAST_DAY = date(2023, 1, 1), date(2026, 12, 31), date(2028, 12, 31)

_PLANS = {"Solo": 12.0, "Team": 45.0, "Company": 190.0}
_YEARLY_MONTHS = 10  # are paid for a year
_TRAITS = ("plan", "billing_interval", "channel", "payment", "onboarded", "seats", "country")


@dataclass(frozen=True)
class Business:
    """`spells` has a row per subscription, with the `end` that it will have, even years ahead."""

    spells: pl.DataFrame

    def subscribers(self, day: date = TODAY) -> pl.DataFrame:
        """Everyone who had signed up by `day`, as a billing system exports them."""
        ended, last = pl.col("end") <= day, pl.min_horizontal("end", day)
        paid = pl.min_horizontal(pl.col("periods"), _months("start", day) // pl.col("months") + 1)
        return self.spells.filter(pl.col("start") <= day).select(
            "customer_id",
            *_TRAITS,
            "mrr",
            signup_date="start",
            cancel_date=pl.when(pl.col("notice") <= day).then("end"),
            status=pl.when(ended).then(pl.lit("Cancelled")).otherwise(pl.lit("Active")),
            last_login=pl.max_horizontal("start", last - pl.duration(days="idle")),
            total_paid=paid * pl.col("price"),
        )

    def invoices(self, day: date = TODAY) -> pl.DataFrame:
        """A row for each period billed by `day`."""
        periods = self.spells.with_columns(period=pl.int_ranges("periods")).explode("period")
        begins, ends = (
            _after("start", (pl.col("period") + it) * pl.col("months")) for it in (0, 1)
        )
        billed = periods.with_columns(invoice_date=begins, period_end=ends)
        billed = billed.filter(pl.col("invoice_date") <= day).sort("invoice_date", "customer_id")
        return billed.select(
            pl.format("INV-{}", pl.int_range(pl.len()) + 10_001).alias("invoice_id"),
            "customer_id",
            "invoice_date",
            "period_end",
            *_TRAITS,
            amount="price",
        )

    def current(self, day: date = TODAY) -> pl.DataFrame:
        """Only those who are paying on `day`."""
        paying = self.spells.filter(pl.col("start") <= day, pl.col("end") > day)
        return paying.select("customer_id", *_TRAITS, "mrr", tenure_months=_months("start", day))

    def months(self, day: date = TODAY, count: int = 18) -> pl.DataFrame:
        """A row per customer for each of the `count` months up to `day`, the last of a month."""
        first = pl.select(pl.lit(day).dt.month_start().dt.offset_by(f"-{count - 1}mo")).item()
        months = pl.date_range(first, day, "1mo", eager=True).to_frame("month")
        month_end = pl.col("month").dt.month_end()
        rows = self.spells.join(months, how="cross")
        return rows.filter(pl.col("start") <= month_end, pl.col("end") >= pl.col("month")).select(
            "customer_id",
            "month",
            *_TRAITS,
            "mrr",
            tenure_months=_months("start", month_end),
            churned=(pl.col("end") <= month_end).cast(pl.Int8),
        )

    def events(self, day: date = TODAY, seed: int = 0) -> pl.DataFrame:
        """What customers did by `day`. Most do less and less for some months before they leave."""
        rng, size = np.random.default_rng(seed), self.spells.height
        start, end = (self.spells[it].cast(pl.Int32).to_numpy() for it in ("start", "end"))
        length = np.minimum(end, (LAST_DAY - date(1970, 1, 1)).days + 1) - start
        counts = rng.poisson(0.15 * rng.lognormal(0, 0.6, size) * length.clip(min=0))
        owner = np.repeat(np.arange(size), counts)
        days = start[owner] + (rng.random(len(owner)) * length[owner]).astype(np.int32)
        fading = np.where(rng.random(size) < 0.75, rng.uniform(60, 200, size), 1)
        happens = rng.random(len(owner)) < 0.1 + (end[owner] - days) / fading[owner]
        kinds = rng.choice(3, len(owner), p=(0.6, 0.3, 0.1))
        events = pl.DataFrame(
            {
                "user_id": self.spells["customer_id"].gather(owner),
                "event_date": pl.Series(days).cast(pl.Date),
                "event_type": pl.Series(["login", "report", "export"]).gather(kinds),
            }
        )
        return events.filter(happens, pl.col("event_date") <= day).sort(pl.nth(1, 0, 2))

    def future(self, day: date = TODAY, horizon_days: int = 90) -> pl.DataFrame:
        """Those who are paying on `day`, and whether they `left` within the horizon."""
        paying = self.spells.filter(pl.col("start") <= day, pl.col("end") > day)
        return paying.select(
            "customer_id", left=(pl.col("end") - day).dt.total_days() <= horizon_days
        )


def subscription_business(
    n: int, seed: int = 0, *, same_hazard: bool = False, come_back: float = 0
) -> Business:
    """`n` customers sign up by `TODAY`, and more after it. A share of the leavers `come_back`.

    The new, the badly onboarded and those from paid ads leave soonest, and yearly payers only at
    their renewal. With `same_hazard`, everyone pays monthly and leaves at 4% a month.
    """
    rng = np.random.default_rng(seed)
    past, whole = (TODAY - FIRST_DAY).days + 1, (LAST_DAY - FIRST_DAY).days + 1
    days = np.r_[rng.random(n) * past, past + rng.random(n // 2) * (whole - past)].astype(np.int64)
    size = len(days)
    plan = rng.choice(3, size, p=(0.5, 0.37, 0.13))
    channel = draw(np.array([[4, 4, 2], [4, 2, 0.3], [2, 3, 2], [0.1, 1, 6]]), plan, rng)
    yearly = (rng.random(size) < np.take((0.12, 0.25, 0.55), plan)) & (not same_hazard)
    onboarded = rng.random(size) < np.take((0.5, 0.35, 0.7, 0.85), channel)
    payment = rng.choice(3, size, p=(0.6, 0.25, 0.15))
    fee = np.take(list(_PLANS.values()), plan)
    odds = np.take((0.25, 0, -0.4), plan) + np.take((0, 0.6, -0.45, -0.2), channel)
    odds += 0.35 * (payment == 1) - 1.0 * onboarded + rng.normal(0, 0.4, size)
    customers = pl.DataFrame(
        {
            "customer_id": numbered_ids(np.arange(size)),
            "plan": pl.Series(list(_PLANS)).gather(plan),
            "billing_interval": pl.Series(["month", "year"]).gather(yearly.astype(np.uint32)),
            "channel": pl.Series(["Search", "Paid ads", "Referral", "Sales"]).gather(channel),
            "payment": pl.Series(["Card", "PayPal", "Direct debit"]).gather(payment),
            "onboarded": pl.Series(["No", "Yes"]).gather(onboarded.astype(np.uint32)),
            "seats": 1 + rng.poisson(np.take((0.0, 4.0, 25.0), plan)),
            "country": pl.Series(["DE", "FR", "UK", "US"]).gather(rng.integers(4, size=size)),
            "months": np.where(yearly, 12, 1),
            "price": fee * np.where(yearly, _YEARLY_MONTHS, 1),
            "mrr": (fee * np.where(yearly, _YEARLY_MONTHS / 12, 1)).round(2),
            "idle": rng.geometric(0.12, size) - 1,
            "odds": odds,
            "start": pl.Series(days + (FIRST_DAY - date(1970, 1, 1)).days).cast(pl.Date),
        }
    )
    first = _with_ends(customers, same_hazard, rng)
    away = pl.duration(days=pl.lit(rng.integers(60, 400, size)))
    again = first.with_columns(start=pl.col("end") + away).filter(rng.random(size) < come_back)
    return Business(pl.concat([first, _with_ends(again, same_hazard, rng)]))


def _with_ends(spells: pl.DataFrame, same_hazard: bool, rng: np.random.Generator) -> pl.DataFrame:
    """Each renewal is a chance to leave. Notice comes up to two weeks before it."""
    odds, yearly = spells["odds"].to_numpy(), spells["months"].to_numpy() == 12
    periods, staying = np.ones(spells.height, np.int64), np.ones(spells.height, bool)
    for renewal in range(90):
        logit = odds + np.where(yearly, -1.0, -3.1 + 1.3 * 0.7**renewal)
        staying &= rng.random(spells.height) >= (0.04 if same_hazard else 1 / (1 + np.exp(-logit)))
        periods += staying & ~(yearly & (renewal >= 8))
    spells = spells.with_columns(periods=periods)
    end = _after("start", pl.col("periods") * pl.col("months"))
    notice = pl.duration(days=pl.lit(rng.integers(0, 15, spells.height)))
    return spells.with_columns(end=end, notice=end - notice)


def _after(day: str, months: pl.Expr) -> pl.Expr:
    return pl.col(day).dt.offset_by(pl.format("{}mo", months))


def _months(since: str, day: date | pl.Expr) -> pl.Expr:
    """The whole months from one day to another."""
    first, last = pl.col(since).dt, (day if isinstance(day, pl.Expr) else pl.lit(day)).dt
    months = 12 * (last.year() - first.year()) + last.month().cast(pl.Int32) - first.month()
    return months - (last.day() < first.day())
