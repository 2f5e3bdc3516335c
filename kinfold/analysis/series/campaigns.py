"""Which of a series' campaigns a job can decide, and what became of their members."""

from datetime import date

import polars as pl

from kinfold.analysis.campaigns.measure import DrawnCampaign, measure
from kinfold.analysis.campaigns.results import CampaignResult
from kinfold.analysis.series.comparison import SeriesState
from kinfold.analysis.series.exports import days_since
from kinfold.analysis.timelines.contract import CustomerBase
from kinfold.analysis.timelines.snapshot.customers import Snapshot
from kinfold.tables.table import Table
from kinfold.tables.values.billing import MONTH
from kinfold.tables.values.dates import day_number
from kinfold.tables.values.ids import BY_KEY

_IS_ACTIVE = pl.col("status") == "active"
_SHORT_MONTH = 3  # days by which monthly or quarterly tables may come closer than their horizon


def decide_campaigns(
    series: SeriesState,
    customers: CustomerBase,
    assignments: pl.DataFrame,
    table: Table,
    asked_day: date | None,
) -> dict[str, CampaignResult]:
    """By id, the results of those running campaigns whose horizon this job's data covers."""

    def days_passed(campaign: DrawnCampaign) -> int:
        if not isinstance(customers, Snapshot):
            return ((customers.options.churn.as_of or series.today) - campaign.starts_on).days
        start = next((it for it in series.runs if it.id == campaign.start_run_id), None)
        if start is None:
            return ((asked_day or series.today) - campaign.starts_on).days
        if _active(start.assignments).equals(_active(assignments)):  # the old table, sent again
            return 0
        return days_since(start, customers, table, asked_day, series.today)

    def result_of(campaign: DrawnCampaign) -> CampaignResult | None:
        days = campaign.horizon
        if customers.shape not in ("snapshot", "exports", "status"):
            fates = customers.fates_within(day_number(campaign.starts_on), days)
            return None if fates is None else measure(campaign.read_members(), fates, days)
        # Nothing says when customers left, so the first table after the horizon decides.
        is_partial = any(notice.code == "partial_export" for notice in customers.notices)
        if is_partial or (passed := days_passed(campaign)) < days - min(_SHORT_MONTH, days // 10):
            return None
        payments = 1 if customers.shape == "snapshot" else passed / MONTH
        revenue = pl.col("value") * _IS_ACTIVE * payments
        fates = assignments.select("customer_id", left=~_IS_ACTIVE, revenue=revenue)
        return measure(campaign.read_members(), fates, passed)

    results = {it.id: result_of(it) for it in series.campaigns if it.is_running}
    return {id: result for id, result in results.items() if result}


def _active(assignments: pl.DataFrame) -> pl.Series:
    return assignments.filter(_IS_ACTIVE).select(BY_KEY).to_series().sort()
