"""Scoring further customers of a snapshot."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from kinfold.analysis.assignments import Columns, choice, money
from kinfold.analysis.features import Encoder
from kinfold.analysis.forecast.contract import Predictor
from kinfold.analysis.forecast.loss import payments_missed
from kinfold.analysis.forecast.reasons import explained, feature_wording
from kinfold.analysis.options import Options
from kinfold.analysis.segments.contract import Segmenter, Subjects
from kinfold.analysis.timelines.contract import Scored
from kinfold.cluster.landmarks import Floats
from kinfold.notices import Notice
from kinfold.tables.prepare.prepared import Customers
from kinfold.tables.prepare.readers import CustomerReader
from kinfold.tables.schema import Column
from kinfold.tables.values.billing import MONTH
from kinfold.tables.values.dates import day_number, to_date


@dataclass(frozen=True)
class SnapshotScorer:
    """A `Scorer` of one row per customer."""

    encoder: Encoder
    segmenter: Segmenter
    risk: Predictor | None
    day: int | None = None  # the encoder's `own_day` at the time of the fit
    horizon: int | None = None  # where the risk was learnt from a series of exports

    def reader(self, fitted: dict[str, Column], options: Options) -> CustomerReader:
        features = [one.name for one in self.encoder.features]
        return CustomerReader(fitted, options.columns, options.churn.label, features)

    def score(self, rows: Customers, options: Options, as_of: date | None) -> Scored:
        """Dates count back from `as_of`, or else from the latest one fitted or sent."""
        if as_of:
            encoder = self.encoder.later_by(
                day_number(as_of) - (self.day or self.encoder.own_day())
            )
        else:
            encoder = self.encoder.caught_up_with(rows.features)
        values, notices = encoder.encode(rows.features)
        if not as_of and encoder is not self.encoder:
            notices.append(_dates_moved(self.encoder, encoder))
        risk, reasons = explained(self.risk, values, feature_wording(encoder.features))
        labels, _ = self.segmenter.place(Subjects(encoder, values))
        is_chance = self.risk is not None and self.risk.gives_probabilities
        columns = {**snapshot_columns(rows, risk, is_chance, self.horizon), "reasons": reasons}
        watched = encoder.sampled_columns(values)
        return Scored(rows.ids, labels, columns, watched, rows.notices + notices)


def snapshot_columns(
    rows: Customers, risk: Floats | None, is_probability: bool, horizon: int | None = None
) -> Columns:
    """The fields of an assignment, for fitted and scored customers alike."""
    churned, at_risk = rows.churned, None
    gone = np.zeros(len(rows.ids), bool) if churned is None else churned.to_numpy().astype(bool)
    value = None if rows.value is None else money(rows.value.to_numpy())
    if value is not None and risk is not None and is_probability:
        # Without a period, it is the value weighted by the risk, and no loss to expect.
        lost = payments_missed(risk, np.full(len(risk), horizon / MONTH)) if horizon else risk
        at_risk = money(value * lost * ~gone)
    return {
        "churn_risk": risk,
        "status": choice("status", {"churned": gone}, "active"),
        "value": value,
        "value_at_risk": at_risk,
    }


def _dates_moved(fitted: Encoder, moved: Encoder) -> Notice:
    pairs = zip(fitted.features, moved.features, strict=True)
    days = {now.name: to_date(now.origin) for then, now in pairs if now.origin > then.origin}
    listed = ", ".join(f"{name!r} from {day}" for name, day in days.items())
    detail = f"Dates count back from the latest sent: {listed}. To name the day, send `as_of`."
    return Notice(code="as_of_moved", detail=detail, columns=list(days))
