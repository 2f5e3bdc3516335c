"""The customers of a subscription business. Their risk is back-tested on the file's own past."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from kinfold.analysis.assignments import Columns
from kinfold.analysis.describe.conditions import draw_sample
from kinfold.analysis.describe.retention import Durations
from kinfold.analysis.features import Values
from kinfold.analysis.forecast.backtest import Rehearsal, backtest, tested_customers
from kinfold.analysis.forecast.contract import Forecast, Predictor
from kinfold.analysis.forecast.exposure import allow_for_exposure
from kinfold.analysis.forecast.reasons import explain
from kinfold.analysis.options import Options
from kinfold.analysis.related.sources import related_conditions
from kinfold.analysis.results import RiskKind, Shape
from kinfold.analysis.segments.contract import Segmenter, Subjects
from kinfold.analysis.timelines.contract import TraitCandidates
from kinfold.analysis.timelines.subscriptions.fates import left_between, revenue_between
from kinfold.analysis.timelines.subscriptions.measures import SIGNUP, Renewals
from kinfold.analysis.timelines.subscriptions.outlook import Adjustments, Outlook
from kinfold.analysis.timelines.subscriptions.scorer import (
    SubscriptionScorer,
    subscriber_columns,
    watched_traits,
)
from kinfold.analysis.timelines.subscriptions.timelines import SubscriptionTimelines
from kinfold.cluster.landmarks import Floats, Hashes, Indices, Labels
from kinfold.notices import Notice
from kinfold.tables.values.dates import day_number
from kinfold.tables.values.flow import flow_start


@dataclass(frozen=True)
class Subscribers:
    """A `CustomerBase` of spells, periods or a panel."""

    options: Options
    ids: pl.Series
    hashes: Hashes  # of the ids
    timelines: SubscriptionTimelines
    outlook: Outlook
    values: Values  # for the risk, on the job's day
    subjects: Subjects
    common_levels: Floats
    notices: list[Notice]
    undecided: None = None

    @property
    def shape(self) -> Shape:
        return self.outlook.history.billing.form

    @cached_property
    def watched(self) -> dict[str, Values]:
        return watched_traits(self.subjects)

    def with_notices(self, notices: list[Notice]) -> Self:
        return replace(self, notices=self.notices + notices)

    def forecast(self) -> Forecast:
        outlook, layout, seed = self.outlook, self.timelines.layout, self.options.seed
        if self.shape == "status":
            known = outlook.is_paying | outlook.has_left
            learnt = allow_for_exposure(
                layout.features,
                self.values[known],
                layout.column[SIGNUP],
                outlook.has_left[known].astype(np.float64),
                outlook.horizon,
                seed,
            )
        else:
            learnt = backtest(Rehearsal(self.timelines, tested_customers(self.hashes)), seed)
        explanation = explain(learnt.model, self.values, layout.themes)
        learnt = replace(learnt, explanation=explanation)
        if (modelled := explanation.risks) is None:
            return learnt
        adjustments = outlook.learn_adjustments(modelled)
        return replace(learnt, risk=outlook.risks(modelled, adjustments), adjustments=adjustments)

    def steering(self, forecast: Forecast, rows: Indices) -> Floats | None:
        model = forecast.model if forecast.has_signal else None
        return self._usual_risk(model, rows) if model else None

    def scorer(self, segmenter: Segmenter, forecast: Forecast) -> SubscriptionScorer:
        outlook = self.outlook
        return SubscriptionScorer(
            encoder=self.subjects.encoder,
            timing=self.timelines.layout.timing,
            segmenter=segmenter,
            risk=forecast.model,
            billing=outlook.history.billing,
            common_levels=self.common_levels,
            adjustments=forecast.adjustments or Adjustments(),
            as_of=outlook.day,
            first_day=flow_start(outlook.history.spans.begin),
            last_day=outlook.known,
            horizon=outlook.horizon,
            sources=self.timelines.layout.sources,
        )

    def columns(self, forecast: Forecast) -> Columns:
        layout, adjustments = self.timelines.layout, forecast.adjustments or Adjustments()
        assert forecast.explanation
        columns = subscriber_columns(self.outlook, layout, forecast.explanation, adjustments)
        return self.timelines.related.with_last_seen(columns)

    def outcomes(
        self, segmenter: Segmenter, labels: Labels, forecast: Forecast
    ) -> tuple[Labels, Floats]:
        """Those who were paying on the tested cut-offs, placed as they stood then."""
        if forecast.kind is RiskKind.FROM_EXPOSURE and forecast.risk is not None:
            return labels, np.where(self.outlook.is_paying, forecast.risk, np.nan)
        placed, left = [labels[:0]], [np.empty(0)]
        customers, layout = np.sort(tested_customers(self.hashes)), self.timelines.layout
        for day in forecast.backtest.tested_cut_offs if forecast.backtest else ():
            cases = self.timelines.cases(day_number(day), customers)
            then = Subjects(self.subjects.encoder, layout.subjects_of(cases.values))
            placed.append(segmenter.place(then)[0])
            left.append(cases.left)
        return np.concatenate(placed), np.concatenate(left)

    def durations(self) -> Durations | None:
        return None if self.shape == "status" else self.timelines.window.durations()

    def left_within(self, day: int, horizon: int) -> pl.DataFrame | None:
        if self.shape == "status":
            return None
        left = self.timelines.window.left(day, horizon, np.arange(len(self.ids)))
        return None if left is None else pl.DataFrame({"customer_id": self.ids, "left": left})

    def fates_within(self, day: int, horizon: int) -> pl.DataFrame | None:
        window, billing = self.timelines.window, self.outlook.history.billing
        end = window.end_of(day, horizon)
        if self.shape == "status" or end + billing.wait > window.last_day:
            return None
        left, revenue = (it(self.outlook, day, end) for it in (left_between, revenue_between))
        return pl.DataFrame({"customer_id": self.ids, "left": left, "revenue": revenue})

    def trait_candidates(self, labels: Labels) -> TraitCandidates:
        sample, subjects = draw_sample(labels, self.hashes), self.subjects
        sources = self.timelines.layout.sources
        conditions = related_conditions(
            subjects.encoder.features, subjects.values, sample, sources, self.outlook.day
        )
        return TraitCandidates(sample, conditions)

    def _usual_risk(self, model: Predictor, rows: Indices) -> Floats:
        """Over the whole billing cycle: a segment should not hang on when a renewal falls."""
        outlook, column = self.outlook, self.timelines.layout.column
        if "days to renewal" not in column:
            return model.predict(self.values[rows])
        cycle, horizon = Renewals.of(outlook.history, outlook.state).cycle[rows], outlook.horizon

        def risk_with(days: Floats, renewals: Floats) -> Floats:
            values = self.values[rows]
            for name, given in (("days to renewal", days), ("renewals in the horizon", renewals)):
                if name in column:
                    values[:, column[name]] = given + 0 * values[:, column[name]]
            return model.predict(values)

        due = np.minimum(horizon / cycle, 1)
        risks = due * risk_with(
            np.minimum(cycle, horizon) / 2, np.rint(horizon / cycle).clip(min=1)
        )
        if self.shape == "spells" and (due < 1).any():
            risks += (1 - due) * risk_with((cycle + horizon) / 2, 0 * cycle)
        return risks
