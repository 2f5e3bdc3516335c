"""Earlier runs as a job sees them, and what setting the job against them gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from kinfold.analysis.options import Options
from kinfold.analysis.results import Flows, Overview
from kinfold.notices import Notice


@dataclass(frozen=True)
class EarlierRun:
    """A job of the series that succeeded. Its assignments are read only if they are needed."""

    id: str
    options: Options
    overview: Overview
    read_assignments: Callable[[], pl.DataFrame]

    @cached_property
    def assignments(self) -> pl.DataFrame:
        return self.read_assignments()


@dataclass(frozen=True)
class Comparison:
    assignments: pl.DataFrame  # with `previous_segment`, if there is a run before
    transitions: Flows | None = None
    metrics: dict[str, Any] = field(default_factory=dict)  # fields of `Metrics`
    notices: list[Notice] = field(default_factory=list)
    handed_down: Options | None = None  # what the next run inherits, if more than was used
