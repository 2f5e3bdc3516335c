"""How an earlier run's risks fared, once a later run shows who left."""

from collections.abc import Sequence

import polars as pl

from kinfold.analysis.forecast.ranking import Ranked
from kinfold.analysis.options import Options
from kinfold.analysis.results import Hindsight
from kinfold.analysis.series.comparison import EarlierRun


def look_back_on_risks(
    runs: Sequence[EarlierRun], options: Options, assignments: pl.DataFrame
) -> Hindsight | None:
    """How the latest risks that have come due fared. `assignments` are this run's."""
    due = (run for run in runs if run.overview.has_verdicts and can_judge(run.options, options))
    return hindsight(run.assignments, assignments) if (run := next(due, None)) else None


def can_judge(earlier: Options, later: Options) -> bool:
    """Whether the later run shows the outcome that the earlier one predicted.

    A table needs its churn column. A log needs a whole horizon to have passed: any sooner, and
    whether a customer has lapsed follows in part from what the earlier run already knew.
    """
    then, now, horizon = earlier.churn.as_of, later.churn.as_of, earlier.churn.horizon_days
    if then is None or now is None or horizon is None:
        return later.columns.churn is not None
    return horizon == later.churn.horizon_days and (now - then).days >= horizon


def hindsight(earlier: pl.DataFrame, later: pl.DataFrame) -> Hindsight | None:
    """From two runs' assignments. None when nobody who was active and had a risk has since left."""
    scored = earlier.filter(pl.col("status") == "active", pl.col("churn_risk").is_not_null())
    fates = later.select("customer_id", left=pl.col("status") != "active")
    joined = scored.select("customer_id", "segment", "churn_risk").join(fates, on="customer_id")
    risks, left = joined["churn_risk"].to_numpy(), joined["left"].cast(pl.Float64).to_numpy()
    if not left.any():
        return None
    rates = joined.group_by(pl.col("segment").cast(pl.String)).agg(pl.col("left").mean())
    return Hindsight(
        customers=joined.height,
        absent=scored.height - joined.height,
        left=int(left.sum()),
        expected=round(float(risks.sum()), 1),
        risk=None if left.all() else Ranked(risks, left).as_risks(),
        segment_rates=dict(sorted(rates.rows())),
    )
