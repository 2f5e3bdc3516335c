"""What one analysis hands back."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from kinfold.analysis.campaigns.results import CampaignResult
from kinfold.analysis.describe.describe import Description
from kinfold.analysis.describe.pictures import Pictures
from kinfold.analysis.forecast.contract import Forecast
from kinfold.analysis.model import Model
from kinfold.analysis.options import Options
from kinfold.analysis.results import Flows, Metrics, Overview
from kinfold.analysis.segments.contract import Segmentation
from kinfold.analysis.series.comparison import Comparison
from kinfold.analysis.timelines.contract import CustomerBase
from kinfold.analysis.totals import job_totals
from kinfold.notices import Notice
from kinfold.tables.inputs import Inputs
from kinfold.tables.roles.doubts import still_true


@dataclass(frozen=True)
class Result:
    """`assignments` has a row for each customer, in the file's order."""

    options: Options
    overview: Overview
    metrics: Metrics
    warnings: list[Notice]
    model: Model
    pictures: Pictures
    assignments: pl.DataFrame
    transitions: Flows | None
    campaigns: dict[str, CampaignResult]  # those that this job decided, by id


def put_together(
    inputs: Inputs,
    customers: CustomerBase,
    forecast: Forecast,
    found: Segmentation[Any],
    described: Description,
    compared: Comparison,
    model: Model,
) -> Result:
    """The findings of every step, with their warnings in the order of the steps."""
    is_cut = any(notice.code == "after_as_of" for notice in customers.notices)
    totals = job_totals(inputs, customers.options, len(customers.ids), is_cut)
    of_files = still_true(inputs.warnings, inputs.main, customers.options.columns, totals)
    return Result(
        customers.options,
        described.overview,
        described.metrics.model_copy(update={**compared.metrics, "totals": totals}),
        of_files + customers.notices + forecast.notices + found.notices + compared.notices,
        model,
        described.pictures,
        compared.assignments,
        compared.transitions,
        compared.campaigns,
    )
