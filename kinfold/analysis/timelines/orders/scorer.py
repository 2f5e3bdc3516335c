"""Scoring further customers of a shop's log."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from kinfold.analysis.features import Encoder, Feature, Values, thinned
from kinfold.analysis.forecast.contract import Predictor
from kinfold.analysis.forecast.learner.spend import SpendModel
from kinfold.analysis.options import Options
from kinfold.analysis.related.extras import Extras, extra_features
from kinfold.analysis.related.later import LaterRows
from kinfold.analysis.related.sources import Sources, summaries
from kinfold.analysis.segments.contract import Segmenter, Subjects
from kinfold.analysis.segments.log.catalogue import CatalogueMap
from kinfold.analysis.series.drift import LEAST_CUSTOMERS
from kinfold.analysis.timelines.contract import Scored
from kinfold.analysis.timelines.orders.as_of import ending_on, scoring_day
from kinfold.analysis.timelines.orders.history import COLUMN, OrderHistory, read_history
from kinfold.analysis.timelines.orders.outlook import BuyerOutlook
from kinfold.notices import Notice
from kinfold.tables.prepare.log_source import Numbers
from kinfold.tables.prepare.prepared import Purchases
from kinfold.tables.prepare.readers import PurchaseReader
from kinfold.tables.schema import Column, ColumnChoices
from kinfold.tables.values.dates import to_date


@dataclass(frozen=True)
class OrderScorer:
    """A `Scorer` of purchase lines. A log without dates has day 0 and a horizon of one day."""

    segmenter: Segmenter
    measures: tuple[str, ...]  # those of recency, frequency and spend that the log can give
    as_of: int
    horizon: int
    risk: Predictor | None
    paths: pl.DataFrame | None  # so that lines to score need only name their product
    suited_horizon: int | None = None  # what the fitted log by itself would have been given
    mapped_paths: pl.DataFrame | None = None  # `paths` as the segmenter knows them, if otherwise
    spend: SpendModel | None = None
    first_day: int | None = None  # of the fitted log. Format 1 lacks it, and knows no `HABITS`
    prices: Numbers | None = None  # of each of the `paths`, if they came from a product file
    sources: Sources = ()
    attributes: Encoder | None = None

    @cached_property
    def catalogue(self) -> CatalogueMap | None:
        """None where no category has a say in the segments."""
        if not self.segmenter.reads_products or self.paths is None or self.paths.width < 2:
            return None
        return CatalogueMap(self.paths, self.mapped_paths)

    @cached_property
    def subject_columns(self) -> dict[int, Feature]:
        return subject_columns(self.measures, self.attributes or Encoder(()), self.sources)

    def reader(self, fitted: dict[str, Column], options: Options) -> PurchaseReader:
        return PurchaseReader(fitted, options.columns, self.paths, self.prices)

    def score(
        self, rows: Purchases, options: Options, as_of: date | None, later: LaterRows
    ) -> Scored:
        """Unless told, as of the fit's day, or of the batch's last purchase if that is later."""
        day = scoring_day(rows, self.as_of, options.columns.date, as_of)
        rows = rows if as_of else ending_on(rows, day)
        history = read_history(rows.lines, len(rows.ids))
        extras = Extras.of(
            later.of(rows.ids, day if options.columns.date else None), self.attributes
        )
        activity = extras.after(history.activity(day, self.horizon), day)
        if self.first_day is None:
            activity[:, COLUMN["patience"]] = self.horizon
            activity[:, [COLUMN["usual_spend"], COLUMN["stake"]]] = activity[:, [COLUMN["spend"]]]
        if self.catalogue:
            rows = self.catalogue.map_each(rows)
        labels, notices = self.segmenter.place(order_subjects(rows, activity, self.subject_columns))
        if day > self.as_of and not as_of:
            detail = f"Scored as of {to_date(day)}, the last purchase sent, which is after the fit."
            notices.append(Notice(code="as_of_moved", detail=detail))
        watched = {}
        if len(labels) >= LEAST_CUSTOMERS:
            watched = watched_habits(history, activity, self.measures, options.columns)
            notices += self.catalogue.unseen_categories(rows) if self.catalogue else []
        outlook = BuyerOutlook(activity, self.measures, day, self.horizon, extras)
        notices += extras.related.notices
        columns = outlook.columns(self.risk, self.spend, habits=self.first_day is not None)
        return Scored(rows.ids, labels, columns, watched, rows.notices + notices)


def subject_columns(
    measures: tuple[str, ...], attributes: Encoder, sources: Sources
) -> dict[int, Feature]:
    """What shapes the segments, by its place in the activity: habits, and the related tables."""
    further = summaries(extra_features(attributes, sources), sources)
    barred = {*measures, *(name for it in sources for name in it.idle)}
    return {COLUMN[name]: Feature(name, "number") for name in measures} | {
        len(COLUMN) + at: it for at, it in further.items() if it.name not in barred
    }


def order_subjects(purchases: Purchases, activity: Values, columns: dict[int, Feature]) -> Subjects:
    """What customers bought, and these `subject_columns`."""
    return Subjects(
        Encoder(tuple(columns.values())), activity.take(list(columns), axis=1), purchases
    )


def watched_habits(
    history: OrderHistory, activity: Values, measures: tuple[str, ...], columns: ColumnChoices
) -> dict[str, Values]:
    """What is checked for drift, under the name of the column that it comes from."""
    watched = {}
    if columns.date:
        watched[columns.date] = thinned(activity[:, COLUMN["frequency"]])
    if "spend" in measures:
        amounts = history.last_line_amount().astype(np.float32)
        watched[columns.amount or columns.unit_price or "amount"] = thinned(amounts)
    return watched
