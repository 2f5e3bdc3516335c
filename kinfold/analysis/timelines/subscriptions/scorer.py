"""Scoring further subscribers."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np

from kinfold.analysis.assignments import Columns
from kinfold.analysis.features import Encoder, Values
from kinfold.analysis.forecast.contract import Explanation, Predictor
from kinfold.analysis.forecast.reasons import explain, in_words
from kinfold.analysis.options import Options
from kinfold.analysis.related.later import LaterRows
from kinfold.analysis.related.related import Related
from kinfold.analysis.related.sources import Sources
from kinfold.analysis.segments.contract import Segmenter, Subjects
from kinfold.analysis.timelines.contract import Scored
from kinfold.analysis.timelines.subscriptions import panel
from kinfold.analysis.timelines.subscriptions.forms import spans_of
from kinfold.analysis.timelines.subscriptions.history import SubscriptionHistory
from kinfold.analysis.timelines.subscriptions.measures import SIGNUP, Layout, measure
from kinfold.analysis.timelines.subscriptions.outlook import Adjustments, Outlook
from kinfold.analysis.timelines.subscriptions.spans import Billing
from kinfold.analysis.timelines.subscriptions.traits import row_ranks
from kinfold.cluster.landmarks import Floats
from kinfold.errors import InvalidInput
from kinfold.notices import Notice
from kinfold.tables.prepare.subscriptions import SubscriptionReader, SubscriptionRows
from kinfold.tables.schema import Column
from kinfold.tables.values.dates import day_number, to_date
from kinfold.tables.values.flow import flow_end


@dataclass(frozen=True)
class SubscriptionScorer:
    """A `Scorer` of rows like those of the fitted file."""

    encoder: Encoder
    timing: tuple[str, ...]
    segmenter: Segmenter
    risk: Predictor | None
    billing: Billing
    common_levels: Floats
    adjustments: Adjustments
    as_of: int
    first_day: int
    last_day: int
    horizon: int
    sources: Sources = ()

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self.encoder, self.timing, self.sources)

    def reader(self, fitted: dict[str, Column], options: Options) -> SubscriptionReader:
        traits = [one.name for one in self._layout.traits.features if one.name in fitted]
        traits += filter(None, [self.billing.tenure_column])
        return SubscriptionReader(fitted, options.columns, options.churn.label, traits)

    def score(
        self, rows: SubscriptionRows, options: Options, as_of: date | None, later: LaterRows
    ) -> Scored:
        """Unless told, as of the fit's day, or of the batch's last row if that is later."""
        layout, billing = self._layout, self.billing
        rows = panel.known_on(rows, billing)
        known, day = self._days(rows, as_of)
        related = later.of(rows.ids, day)
        traits, notices = layout.traits.encode(with_attributes(rows, related).traits)
        notices += related.notices
        if day > self.as_of and not as_of:
            detail = f"Scored as of {to_date(day)}, the last row sent, which is after the fit."
            notices.append(Notice(code="as_of_moved", detail=detail))
        history = history_of(rows, billing, known, traits, self.common_levels)
        outlook = outlook_of(history, known, day, self.horizon, options)
        values = layout.matrix(
            traits[history.order][outlook.state.main], measures_today(outlook, related)
        )
        subjects = Subjects(self.encoder, layout.subjects_of(values))
        labels, _ = self.segmenter.place(subjects)
        explanation = explain(self.risk, values, layout.themes)
        columns = subscriber_columns(outlook, layout, explanation, self.adjustments)
        columns = related.with_last_seen(columns)
        return Scored(rows.ids, labels, columns, watched_traits(subjects), rows.notices + notices)

    def _days(self, rows: SubscriptionRows, as_of: date | None) -> tuple[int, int]:
        """The day up to which the rows are known, and the day to score as of."""
        days = rows.begin.astype(np.int64)
        if as_of is None:
            last = flow_end(days)
            return max(self.last_day, last), max(self.as_of, last)
        day, last = day_number(as_of), int(days.max())
        if self.billing.form == "panel":  # this month's rows may be in before it is over
            return max(last, day - int(self.billing.step)), max(day, last)
        if self.billing.form == "periods" and last > day:
            raise InvalidInput(
                "as_of_too_early",
                f"A period begins on {to_date(last)}, after `as_of`. Leave it out, or give a "
                "later day.",
            )
        return day, day


def subscriber_columns(
    outlook: Outlook,
    layout: Layout,
    explanation: Explanation,
    adjustments: Adjustments,
) -> Columns:
    """The fields of an assignment, for fitted and scored customers alike."""
    modelled, reasons = explanation.risks, in_words(explanation.codes, layout.wording(outlook.day))
    risks = None if modelled is None else outlook.risks(modelled, adjustments)
    return {**outlook.columns(risks, adjustments), "reasons": outlook.reasons(reasons)}


def history_of(
    rows: SubscriptionRows, billing: Billing, day: int, traits: Values, common_levels: Floats
) -> SubscriptionHistory:
    spans = spans_of(rows, billing, day)
    ranks = row_ranks(traits, spans.monthly, common_levels)
    return SubscriptionHistory(rows.customer, len(rows.ids), spans, billing, ranks)


def outlook_of(
    history: SubscriptionHistory, known: int, day: int, horizon: int, options: Options
) -> Outlook:
    by_period = options.columns.value is None
    return Outlook(history, history.on(known), known, day, horizon, by_period)


def with_attributes(rows: SubscriptionRows, related: Related) -> SubscriptionRows:
    """Each row has its customer's attributes among its traits."""
    return replace(rows, traits=rows.traits.hstack(related.attributes(rows.customer)))


def measures_today(outlook: Outlook, related: Related) -> dict[str, Floats | Values]:
    """Everyone's. Related tables show those who have gone as they were on their last paid day."""
    state, everyone = outlook.state, np.arange(len(outlook.state.main))
    own = measure(outlook.history, state, everyone, outlook.day, outlook.horizon)
    if not related.measures:
        return {**own}
    has_ended = outlook.has_left & state.has_paid
    return own | related.by_name(np.where(has_ended, state.paid_until - 1, outlook.day))


def watched_traits(subjects: Subjects) -> dict[str, Values]:
    """Everyone grows older from run to run, which is no drift."""
    columns = subjects.encoder.sampled_columns(subjects.values)
    return {name: values for name, values in columns.items() if name != SIGNUP}
