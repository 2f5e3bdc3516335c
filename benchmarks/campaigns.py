"""How often campaigns' verdicts and intervals are right, on made-up members and on a real trial."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.stats import ttest_ind

from benchmarks.reporting import DATA, print_table
from kinfold.analysis.campaigns.estimate import estimate
from kinfold.analysis.campaigns.measure import measure
from kinfold.analysis.campaigns.plan import plan_campaign


@dataclass(frozen=True)
class Trials:
    """Shares of many campaigns."""

    found: float  # `worked` or `harmed`
    found_in_a_segment: float
    churn_covered: float
    revenue_covered: float


def _trial(seed: int, size: int, kept: float | None, is_shop: bool) -> list[bool]:
    """`kept` is the share of the treated leavers who stay; None plants the smallest effect."""
    rng = np.random.default_rng(seed)
    risk, value = rng.beta(2, 8, size), rng.lognormal(4, 1.2, size)
    ids = pl.int_range(size, eager=True).cast(pl.String)
    members = pl.DataFrame({"key": ids, "churn_risk": risk, "value": value}).with_columns(
        segment=pl.Series(rng.integers(5, size=size)).cast(pl.String),
        expected_value=pl.lit(None, pl.Float64),
    )
    plan = plan_campaign(members, 0.2, risk.mean(), seed)
    kept = min(plan.smallest_effect / plan.expected_churn, 1) if kept is None else kept
    is_treated = ~plan.is_control.to_numpy()
    left = rng.random(size) < risk * (1 - kept * is_treated)
    # A shopper's spend varies, and a leaver's is nothing. A subscriber leaves at one of 3 renewals.
    spend = value * (rng.lognormal(-0.32, 0.8, size) if is_shop else 1)
    lost = 1 if is_shop else rng.integers(1, 4, size) / 3
    fates = pl.DataFrame({"customer_id": ids, "left": left, "revenue": spend * (1 - left * lost)})
    result = measure(members.with_columns(plan.is_control), fates, 90)
    gained = (value * risk * kept * np.mean(lost))[is_treated].sum()
    return [
        result.verdict != "no_clear_effect",
        any(it.verdict != "no_clear_effect" for it in result.segments),
        result.churn.low <= -kept * risk.mean() <= result.churn.high,
        result.value.low <= gained <= result.value.high,
    ]


def trials(count: int, size: int, kept: float | None, is_shop: bool = True) -> Trials:
    return Trials(*np.mean([_trial(seed, size, kept, is_shop) for seed in range(count)], axis=0))


def mens_email(path=DATA / "experiments/hillstrom.csv.gz") -> dict[str, tuple[float, ...]]:
    """The change in the share who visited, and its interval, by kinfold and by SciPy."""
    rows = pl.read_csv(path).filter(pl.col("segment") != "Womens E-Mail")
    visited, is_control = (
        rows["visit"].to_numpy() + 0.0,
        (rows["segment"] == "No E-Mail").to_numpy(),
    )
    known = rows.select("recency", "history").to_numpy()
    treated, control = visited[~is_control], visited[is_control]
    welch = ttest_ind(treated, control, equal_var=False).confidence_interval()
    return {
        "kinfold": tuple(vars(estimate(visited, is_control, known)).values()),
        "SciPy": (treated.mean() - control.mean(), *welch),
    }


def main() -> None:
    effects = {"None": 0, "Halves churn": 0.5, "The smallest stated": None}
    print_table(
        "1,000 made-up campaigns each, with a fifth held out",
        ["Members", "Effect", "Found", "In any segment", "Churn", "Shop", "Subscription"],
        (
            (size, name, *vars(trials(1000, size, kept)).values(), subscription.revenue_covered)
            for size in (500, 2000)
            for name, kept in effects.items()
            for subscription in [trials(1000, size, kept, is_shop=False)]
        ),
    )
    print_table(
        "Hillstrom's men's e-mail, in points of visits",
        ["By", "Effect", "Low", "High"],
        ((name, *(100 * it for it in found)) for name, found in mens_email().items()),
    )
