"""The customers of a shop's log. Their risk is back-tested on its own past."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from kinfold.analysis.assignments import Columns
from kinfold.analysis.describe.baskets import Baskets
from kinfold.analysis.describe.conditions import draw_sample
from kinfold.analysis.describe.habits import habit_conditions, habit_scales
from kinfold.analysis.describe.retention import Durations
from kinfold.analysis.features import Values
from kinfold.analysis.forecast.backtest import backtest, tested_customers
from kinfold.analysis.forecast.contract import Forecast
from kinfold.analysis.options import Options
from kinfold.analysis.plan import check_as_of
from kinfold.analysis.results import RiskKind, Shape
from kinfold.analysis.segments.contract import Segmenter, Subjects
from kinfold.analysis.timelines.contract import CustomerBase, TraitCandidates, Vocabulary
from kinfold.analysis.timelines.orders.as_of import bought_by, until
from kinfold.analysis.timelines.orders.history import COLUMN, OrderHistory, read_history
from kinfold.analysis.timelines.orders.scorer import (
    OrderScorer,
    order_columns,
    order_subjects,
    watched_habits,
)
from kinfold.analysis.timelines.orders.timelines import OrderTimelines, choose_horizon
from kinfold.cluster.landmarks import Floats, Hashes, Indices, Labels
from kinfold.cluster.purtree.trees import name_keys
from kinfold.notices import Notice
from kinfold.tables.inputs import Inputs
from kinfold.tables.prepare.prepared import Purchases
from kinfold.tables.prepare.purchases import prepare_purchases
from kinfold.tables.values.dates import day_number, to_date

_NO_DATES = Notice(
    code="no_churn_evidence",
    detail="This log has no dates, so nothing shows who has stopped buying: there are no risks "
    "and every verdict is unknown. Send the date of each purchase (columns.date).",
)


@dataclass(frozen=True)
class Shoppers:
    """A `CustomerBase` of purchase lines. A log without dates has day 0 and a horizon of 1."""

    options: Options
    purchases: Purchases
    history: OrderHistory
    as_of: int
    last_day: int  # that the log covers: days past it would pass for days without purchases
    horizon: int
    suited_horizon: int  # what this log by itself would be given
    activity: Values
    hashes: Hashes  # of the ids
    measures: tuple[str, ...]  # those of recency, frequency and spend that the segments go by
    notices: list[Notice]
    mapped: Purchases | None = None  # under the categories that the segments go by, if others
    undecided: None = None

    @property
    def shape(self) -> Shape:
        return "orders"

    @property
    def ids(self) -> pl.Series:
        return self.purchases.ids

    @property
    def subjects(self) -> Subjects:
        return order_subjects(self.mapped or self.purchases, self.activity, self.measures)

    @cached_property
    def watched(self) -> dict[str, Values]:
        return watched_habits(self.history, self.activity, self.measures, self.options.columns)

    def with_notices(self, notices: list[Notice]) -> Self:
        return replace(self, notices=self.notices + notices)

    def forecast(self) -> Forecast:
        if self.options.columns.date is None:
            return Forecast(RiskKind.NONE, notices=[_NO_DATES])
        learnt = backtest(self._timelines, self._tested, self.options.seed)
        return replace(learnt, risk=learnt.model.predict(self.activity) if learnt.model else None)

    def steering(self, forecast: Callable[[], Forecast]) -> None:
        return None

    def scorer(self, segmenter: Segmenter, forecast: Forecast) -> OrderScorer:
        return OrderScorer(
            segmenter,
            self.measures,
            self.as_of,
            self.horizon,
            forecast.model,
            self.purchases.paths,
            self.suited_horizon,
            self.mapped.paths if self.mapped else None,
        )

    def columns(self, forecast: Forecast) -> Columns:
        return order_columns(self.activity, self.measures, self.horizon, forecast.risk)

    def outcomes(
        self, segmenter: Segmenter, labels: Labels, forecast: Forecast
    ) -> tuple[Labels, Floats]:
        """Those active at the tested cut-off, placed by what they had bought until then."""
        if forecast.backtest:
            cut, customers = day_number(forecast.backtest.cut_off), np.sort(self._tested)
            earlier = self.history.activity(cut, self.horizon, customers)
            if (active := earlier[:, COLUMN["recency"]] < self.horizon).any():
                bought = bought_by(self.mapped or self.purchases, customers[active], cut)
                then, _ = segmenter.place(order_subjects(bought, earlier[active], self.measures))
                return then, self.history.stayed_away(cut, self.horizon, customers[active])
        return labels[:0], np.empty(0)

    def durations(self) -> Durations | None:
        """From the first purchase until the first silence has lasted a whole horizon."""
        if self.options.columns.date is None:
            return None
        customers, first, lapsed_on = self.history.first_lapses(self.horizon)
        durations = np.minimum(lapsed_on, self.last_day) - first
        return Durations(customers, durations, lapsed_on <= self.last_day, 0 * durations)

    def left_within(self, day: int, horizon: int) -> pl.DataFrame | None:
        if not self._timelines.first_day <= day <= self.last_day - horizon:
            return None
        left = self.history.stayed_away(day, horizon, np.arange(len(self.ids)))
        return pl.DataFrame({"customer_id": self.ids, "left": left})

    def trait_candidates(self, labels: Labels) -> TraitCandidates:
        sample, purchases = draw_sample(labels, self.hashes), self.purchases
        scales = habit_scales(self.measures, self.activity[sample.rows])
        conditions = habit_conditions(scales, sample, self.horizon)
        baskets = None if purchases.paths is None else Baskets(purchases, purchases.paths, sample)
        if baskets and self.options.algorithm == "snn-purtree":
            conditions += baskets.conditions()
        return TraitCandidates(sample, conditions, tuple(scales), baskets)

    @cached_property
    def _tested(self) -> Indices:
        return tested_customers(self.hashes)

    @cached_property
    def _timelines(self) -> OrderTimelines:
        return OrderTimelines(
            self.history, int(self.history.days.min()), self.last_day, self.horizon
        )


def read_shoppers(inputs: Inputs, options: Options, known: Vocabulary) -> CustomerBase:
    """Read the lines up to the job's day, and settle that day and the horizon."""
    purchases = prepare_purchases(inputs.main, options.columns, inputs.products, known.paths)
    days, churn = purchases.lines.day, options.churn
    if churn.as_of:
        check_as_of(churn, days)
        purchases = until(purchases, churn.as_of)
    history = read_history(purchases.lines, len(purchases.ids))

    as_of, last_day, horizon, suited = 0, 0, 1, 1
    if days is not None:
        as_of = day_number(churn.as_of) if churn.as_of else int(days.max())
        last_day = min(as_of, int(days.max()))
        suited = choose_horizon(history, last_day)
        horizon = churn.horizon_days or suited
        options = options.dated(to_date(as_of), horizon)
    measures: tuple[str, ...] = ("lines",) if days is None else ("recency", "frequency")
    measures += () if purchases.lines.amount is None else ("spend",)
    return Shoppers(
        options=options,
        purchases=purchases,
        history=history,
        as_of=as_of,
        last_day=last_day,
        horizon=horizon,
        suited_horizon=suited,
        activity=history.activity(as_of, horizon),
        hashes=name_keys(purchases.ids),
        measures=measures,
        notices=purchases.notices,
    )
