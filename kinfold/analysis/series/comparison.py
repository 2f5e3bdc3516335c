"""Earlier runs as a job sees them, and what setting the job against them gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any

import polars as pl

from kinfold.analysis.campaigns.measure import DrawnCampaign
from kinfold.analysis.campaigns.results import CampaignResult
from kinfold.analysis.model import Model
from kinfold.analysis.options import Options
from kinfold.analysis.results import Flows, Metrics, Overview, Shape
from kinfold.notices import Notice
from kinfold.tables.table import Table


@dataclass(frozen=True)
class EarlierRun:
    """A job of the series that succeeded. Its rows are read only if they are needed."""

    id: str
    options: Options
    overview: Overview
    metrics: Metrics
    made_on: date
    read_assignments: Callable[[], pl.DataFrame]
    read_table: Callable[[], Table | None]  # None once its upload has been deleted

    @property
    def shape(self) -> Shape:
        """The first release did not record it, and knew only these two."""
        return self.metrics.shape or ("orders" if self.options.columns.date else "snapshot")

    @property
    def had_risks(self) -> bool:
        """Subscriptions have them even where they rank too poorly for verdicts."""
        return self.overview.has_verdicts or bool(self.options.kind and self.metrics.risk)

    @cached_property
    def assignments(self) -> pl.DataFrame:
        return self.read_assignments()


@dataclass(frozen=True)
class SeriesState:
    """What a series has stored when a job begins."""

    model: Model | None = None  # of the latest run
    runs: Sequence[EarlierRun] = ()  # newest first
    first_key: int = 1  # no new key is numbered below this, since deleted runs used those
    today: date = field(default_factory=date.today)  # the day on which the job was sent
    campaigns: Sequence[DrawnCampaign] = ()


@dataclass(frozen=True)
class Comparison:
    assignments: pl.DataFrame  # with `previous_segment`, if there is a run before
    transitions: Flows | None = None
    metrics: dict[str, Any] = field(default_factory=dict)  # fields of `Metrics`
    notices: list[Notice] = field(default_factory=list)
    handed_down: Options | None = None  # what the next run inherits, if more than was used
    campaigns: dict[str, CampaignResult] = field(default_factory=dict)  # those decided, by id
