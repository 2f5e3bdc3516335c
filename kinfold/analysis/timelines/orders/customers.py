"""The customers of a shop's log. Their risk is back-tested on its own past."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import polars as pl

from kinfold.analysis.assignments import Columns
from kinfold.analysis.describe.baskets import Baskets
from kinfold.analysis.describe.conditions import draw_sample
from kinfold.analysis.describe.habits import habit_conditions, habit_scales
from kinfold.analysis.describe.retention import Durations
from kinfold.analysis.features import Feature, Values
from kinfold.analysis.forecast.backtest import Rehearsal, backtest, tested_customers
from kinfold.analysis.forecast.contract import Forecast
from kinfold.analysis.forecast.spend import backtest_spend
from kinfold.analysis.options import Options
from kinfold.analysis.plan import check_as_of
from kinfold.analysis.related.extras import Extras
from kinfold.analysis.results import RiskKind, Shape
from kinfold.analysis.segments.contract import Segmenter, Subjects
from kinfold.analysis.timelines.contract import CustomerBase, TraitCandidates, Vocabulary
from kinfold.analysis.timelines.orders.as_of import bought_by, end_of_orders, ending_on, until
from kinfold.analysis.timelines.orders.attributes import extras_of
from kinfold.analysis.timelines.orders.history import COLUMN, OrderHistory, read_history
from kinfold.analysis.timelines.orders.outlook import BuyerOutlook
from kinfold.analysis.timelines.orders.projection import HabitProjection
from kinfold.analysis.timelines.orders.scorer import (
    OrderScorer,
    order_subjects,
    subject_columns,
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
from kinfold.tables.values.flow import flow_start
from kinfold.tables.values.ids import id_keys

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
    activity: Values  # the `MEASURES`, and then the `extras`
    extras: Extras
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
        return order_subjects(self.mapped or self.purchases, self.activity, self._subject_columns)

    @cached_property
    def watched(self) -> dict[str, Values]:
        return watched_habits(self.history, self.activity, self.measures, self.options.columns)

    def with_notices(self, notices: list[Notice]) -> Self:
        return replace(self, notices=self.notices + notices)

    def forecast(self) -> Forecast:
        if self.options.columns.date is None:
            return Forecast(RiskKind.NONE, notices=[_NO_DATES])
        rehearsal, seed = self._rehearsal, self.options.seed
        if "spend" not in self.measures:
            return backtest(rehearsal, seed)
        rehearsal.gather()
        project = partial(HabitProjection.of, horizon=self.horizon)
        with ThreadPoolExecutor(1) as beside:
            spending = beside.submit(
                backtest_spend, rehearsal, project, COLUMN["recent_spend"], seed
            )
            learnt, spend = backtest(rehearsal, seed), spending.result()
        return replace(learnt, spend=spend[0], spend_quality=spend[1]) if spend else learnt

    def steering(self, forecast: Forecast, rows: Indices) -> Floats | None:
        model = forecast.model if forecast.has_signal else None
        return model.predict(self.activity[rows]) if model else None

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
            forecast.spend,
            flow_start(self.history.days),
            self.purchases.prices,
            self.extras.related.sources,
            self.extras.encoder,
        )

    def columns(self, forecast: Forecast) -> Columns:
        outlook = BuyerOutlook(self.activity, self.measures, self.as_of, self.horizon, self.extras)
        return outlook.columns(forecast.model, forecast.spend, habits=True)

    def outcomes(
        self, segmenter: Segmenter, labels: Labels, forecast: Forecast
    ) -> tuple[Labels, Floats]:
        """Those active at the tested cut-off, placed by what they had bought until then."""
        if forecast.backtest:
            cases = self._rehearsal.tested(cut := day_number(forecast.backtest.cut_off))
            if len((cases := cases.where(~cases.lapsed)).left):
                bought = bought_by(self.mapped or self.purchases, cases.customers, cut)
                then, _ = segmenter.place(
                    order_subjects(bought, cases.values, self._subject_columns)
                )
                return then, cases.left
        return labels[:0], np.empty(0)

    def durations(self) -> Durations | None:
        """From the first purchase until the first silence that counts as lapsing."""
        if self.options.columns.date is None:
            return None
        patience = np.nan_to_num(self.activity[:, COLUMN["patience"]]).astype(np.int64)
        customers, first, lapsed_on = self.history.first_lapses(patience)
        durations = np.minimum(lapsed_on, self.last_day) - first
        return Durations(customers, durations, lapsed_on <= self.last_day, 0 * durations)

    def left_within(self, day: int, horizon: int) -> pl.DataFrame | None:
        if not self.first_day <= day <= self.last_day - horizon:
            return None
        timelines = OrderTimelines(self.history, self.first_day, self.last_day, horizon)
        cases = timelines.cases(day, np.arange(len(self.ids)))
        ids, revenue = self.ids.gather(cases.customers), cases.spent
        revenue = revenue if "spend" in self.measures else np.full(len(ids), np.nan)
        return pl.DataFrame({"customer_id": ids, "left": cases.left, "revenue": revenue})

    fates_within = left_within

    def trait_candidates(self, labels: Labels) -> TraitCandidates:
        sample, purchases = draw_sample(labels, self.hashes), self.purchases
        scales = habit_scales(self.measures, self.activity[sample.rows])
        conditions = habit_conditions(scales, self.activity[sample.rows], sample, self.horizon)
        conditions += self.extras.conditions(self.activity, sample, self.as_of)
        baskets = None if purchases.paths is None else Baskets(purchases, purchases.paths, sample)
        return TraitCandidates(sample, conditions, tuple(scales), baskets)

    @cached_property
    def first_day(self) -> int:
        return int(self.history.days.min())

    @property
    def _subject_columns(self) -> dict[int, Feature]:
        return subject_columns(self.measures, self.extras.encoder, self.extras.related.sources)

    @cached_property
    def _rehearsal(self) -> Rehearsal:
        timelines = OrderTimelines(
            self.history, self.first_day, self.last_day, self.horizon, self.extras
        )
        return Rehearsal(timelines, tested_customers(self.hashes))


def read_shoppers(inputs: Inputs, options: Options, known: Vocabulary) -> CustomerBase:
    """Read the lines up to the job's day, and settle that day and the horizon."""
    purchases = prepare_purchases(inputs.main, options.columns, inputs.products, known.paths)
    days, churn, last_day = purchases.lines.day, options.churn, 0
    if churn.as_of:
        check_as_of(churn, days)
        last_day = min(end_of_orders(purchases.lines), day_number(churn.as_of))
        purchases = until(purchases, churn.as_of)
    elif days is not None:
        purchases = ending_on(purchases, last_day := end_of_orders(purchases.lines))
    history = read_history(purchases.lines, len(purchases.ids))

    as_of, horizon, suited = 0, 1, 1
    if days is not None:
        as_of = day_number(churn.as_of) if churn.as_of else last_day
        suited = choose_horizon(history, last_day)
        horizon = churn.horizon_days or suited
        options = options.dated(to_date(as_of), horizon)
    measures: tuple[str, ...] = ("lines",) if days is None else ("recency", "frequency")
    measures += () if purchases.lines.amount is None else ("spend",)
    activity = history.activity(as_of, horizon)
    extras, options = extras_of(inputs, options, known, purchases.ids, history, activity, last_day)
    return Shoppers(
        options=options,
        purchases=purchases,
        history=history,
        as_of=as_of,
        last_day=last_day,
        horizon=horizon,
        suited_horizon=suited,
        hashes=name_keys(id_keys(purchases.ids)),
        activity=extras.after(activity, as_of),
        extras=extras,
        measures=measures,
        notices=purchases.notices + extras.related.notices,
    )
