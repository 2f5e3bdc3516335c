"""What every shape of data gives to the later steps of a job, and to scoring."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Protocol, Self

import polars as pl

from kinfold.analysis.assignments import Columns
from kinfold.analysis.describe.baskets import Baskets
from kinfold.analysis.describe.conditions import Condition, Mask, Sample, Scale
from kinfold.analysis.describe.retention import Durations
from kinfold.analysis.features import Encoder, Values
from kinfold.analysis.forecast.contract import Forecast, Predictor
from kinfold.analysis.options import Options
from kinfold.analysis.related.later import LaterRows
from kinfold.analysis.related.sources import Sources
from kinfold.analysis.results import Shape
from kinfold.analysis.segments.contract import Segmenter, Subjects
from kinfold.cluster.landmarks import Floats, Indices, Labels
from kinfold.notices import Notice
from kinfold.tables.prepare.records import Record
from kinfold.tables.schema import Column
from kinfold.tables.table import Table


@dataclass(frozen=True)
class Vocabulary:
    """Codes and spellings that the categories of new data should keep."""

    encoder: Encoder | None = None
    paths: pl.DataFrame | None = None  # of products
    sources: Sources = ()


@dataclass(frozen=True)
class TraitCandidates:
    """What might be said of a segment, measured on a sample of customers."""

    sample: Sample
    conditions: list[Condition]
    always: tuple[Scale, ...] = ()  # the traits that every segment states
    baskets: Baskets | None = None


@dataclass(frozen=True)
class Scored:
    """Customers who were placed by a saved model."""

    ids: pl.Series
    labels: Labels
    columns: Columns
    watched: dict[str, Values]  # the columns that are checked for drift
    notices: list[Notice]


class Reader(Protocol):
    """Brings later input into the shape that a scorer was fitted on."""

    @property
    def needed(self) -> Sequence[str]:
        """The columns that the input must have."""

    def from_records(self, records: Sequence[Record]) -> Any: ...
    def from_table(self, table: Table) -> Any: ...


class Scorer(Protocol):
    """Gives further customers a segment, a risk and its reasons. A frozen dataclass."""

    @property
    def segmenter(self) -> Segmenter: ...

    @property
    def risk(self) -> Predictor | None: ...

    @property
    def sources(self) -> Sources:
        """The related tables that it reads."""

    def reader(self, fitted: dict[str, Column], options: Options) -> Reader:
        """`fitted` holds the fitted table's columns by name."""

    def score(self, rows: Any, options: Options, as_of: date | None, later: LaterRows) -> Scored:
        """`rows` come from this scorer's own `reader`."""


class CustomerBase(Protocol):
    """A job's customers as they stand on its day."""

    @property
    def options(self) -> Options:
        """As resolved, and completed with what only the data shows, such as a horizon."""

    @property
    def shape(self) -> Shape: ...

    @property
    def ids(self) -> pl.Series: ...

    @property
    def notices(self) -> list[Notice]: ...

    @property
    def subjects(self) -> Subjects:
        """What the customers are segmented by."""

    @property
    def watched(self) -> dict[str, Values]:
        """The columns that are checked for drift."""

    @property
    def undecided(self) -> Mask | None:
        """Those of whom the data does not say whether they have left."""

    def with_notices(self, notices: list[Notice]) -> Self:
        """The same, with these notices after its own."""

    def forecast(self) -> Forecast:
        """Learn who leaves, test it, and give each customer a risk."""

    def steering(self, forecast: Forecast, rows: Indices) -> Floats | None:
        """The risks of these customers that should shape the segments, if any."""

    def scorer(self, segmenter: Segmenter, forecast: Forecast) -> Scorer: ...

    def columns(self, forecast: Forecast) -> Columns:
        """Each customer's fields of an assignment."""

    def outcomes(
        self, segmenter: Segmenter, labels: Labels, forecast: Forecast
    ) -> tuple[Labels, Floats]:
        """The cases behind the segments' rates: each one's label, and 1 if it left or 0 if not."""

    def durations(self) -> Durations | None:
        """How long customers have stayed, where the data has dates for that."""

    def left_within(self, day: int, horizon: int) -> pl.DataFrame | None:
        """`customer_id` and `left` for the horizon after an earlier day, if the data shows it."""

    def fates_within(self, day: int, horizon: int) -> pl.DataFrame | None:
        """The same with `revenue`, and with an answer for everyone who was a customer that day."""

    def trait_candidates(self, labels: Labels) -> TraitCandidates: ...
