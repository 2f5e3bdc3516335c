"""How an earlier run's risks fared, once a later run shows who left."""

from datetime import date, timedelta
from math import sqrt

import polars as pl

from kinfold.analysis.forecast.ranking import Ranked
from kinfold.analysis.results import Hindsight, RiskKind
from kinfold.analysis.series.comparison import EarlierRun, SeriesState
from kinfold.analysis.timelines.contract import CustomerBase
from kinfold.notices import Notice
from kinfold.tables.values.dates import day_number
from kinfold.tables.values.ids import BY_KEY

_FAR_OFF = 1.5  # times as many leavers as expected, or as few
_BEYOND_CHANCE = 3  # standard errors
_NOBODY = pl.Series("key", [], pl.String)


def look_back_on_risks(
    series: SeriesState, customers: CustomerBase, assignments: pl.DataFrame
) -> tuple[Hindsight | None, list[Notice]]:
    """For the latest run whose risks have come due; with a warning if they failed.

    A snapshot's risks are for no period, so only their order is checked, and they get no report.
    """
    for run in series.runs:
        churn, kind = run.options.churn, run.overview.risk_kind
        if run.options.kind != customers.options.kind or not run.had_risks:
            continue
        if kind.has_horizon and churn.as_of and churn.horizon_days:
            fates = customers.left_within(day_number(churn.as_of), churn.horizon_days)
            if fates is None:
                continue
            last = churn.as_of + timedelta(churn.horizon_days - 1)
            if found := hindsight(run.assignments, fates, _contacted(series, churn.as_of, last)):
                return found, _failures(run, found, counts=True)
        elif kind is RiskKind.NO_PERIOD and customers.undecided is not None:
            left = (pl.col("status") != "active").cast(pl.Float64)
            fates = assignments.filter(~customers.undecided).select("customer_id", left=left)
            found = hindsight(run.assignments, fates, _contacted(series, run.made_on, date.max))
            return None, _failures(run, found, counts=False) if found else []
    return None, []


def _contacted(series: SeriesState, first: date, last: date) -> pl.Series:
    """The keys of those whom a campaign listed. A risk is that of a customer who is left alone."""
    members = (it.read_members() for it in series.campaigns if it.overlaps(first, last))
    keys = [it.filter(~pl.col("is_control"))["key"] for it in members]
    return pl.concat([_NOBODY, *keys])


def hindsight(
    earlier: pl.DataFrame, fates: pl.DataFrame, contacted: pl.Series = _NOBODY
) -> Hindsight | None:
    """`fates` has `customer_id` and `left`: 1, 0 or NaN. None if it has nobody who had a risk."""
    scored = earlier.filter(pl.col("status") == "active", pl.col("churn_risk").is_not_null())
    alone = scored.select(BY_KEY, "segment", "churn_risk").join(contacted.to_frame(), "key", "anti")
    joined = alone.join(fates.select(BY_KEY, "left").filter(pl.col("left").is_not_nan()), on="key")
    if joined.is_empty():
        return None
    risks, left = joined["churn_risk"].to_numpy(), joined["left"].to_numpy()
    rates = joined.group_by(pl.col("segment").cast(pl.String)).agg(pl.col("left").mean())
    return Hindsight(
        customers=joined.height,
        absent=alone.height - joined.height,
        contacted=scored.height - alone.height,
        left=int(left.sum()),
        expected=round(float(risks.sum()), 1),
        risk=Ranked(risks, left).as_risks() if 0 < left.sum() < len(left) else None,
        segment_rates=dict(sorted(rates.rows())),
    )


def _failures(run: EarlierRun, found: Hindsight, counts: bool) -> list[Notice]:
    faults, backtest = [], run.metrics.backtest
    promised = backtest.active if backtest else run.metrics.risk
    if found.risk and promised and run.overview.has_verdicts and found.left >= 10:
        at_best = 2 * found.risk.auc - found.risk.auc_low
        if at_best < promised.auc_low and found.risk.auc - 0.5 < (promised.auc - 0.5) / 2:
            faults.append(
                f"they ranked those who left with an AUC of {found.risk.auc:.2f}, where "
                f"{promised.auc:.2f} was reported and 0.50 is chance"
            )
    fewer, more = sorted((found.left, found.expected))
    if (
        counts
        and more > _FAR_OFF * fewer
        and more - fewer > _BEYOND_CHANCE * sqrt(found.expected + 1)
    ):
        faults.append(f"{found.expected:,.0f} were expected to leave, and {found.left:,} did")
    if not faults:
        return []
    detail = (
        f"The risks of an earlier run ({run.id}) failed: {'; and '.join(faults)}. This run's may "
        "too. Look for a column that is filled in after customers leave, or for a change in the "
        "business or the season."
    )
    return [Notice(code="risks_failed", detail=detail)]
