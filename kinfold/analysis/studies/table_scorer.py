"""What places further customers of a feature table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np

from kinfold.analysis.drift import thinned
from kinfold.analysis.evidence.signals import SignalModel
from kinfold.analysis.features import Encoder, Values, slot
from kinfold.analysis.reasons import Reasons, explained, table_wording
from kinfold.analysis.risk.model import RiskModel
from kinfold.analysis.segmenting.table_segmenter import TableSegmenter
from kinfold.analysis.studies.contract import Placed, money
from kinfold.cluster.landmarks import Floats, Labels
from kinfold.notices import Notice
from kinfold.tables.dates import day_number, to_date
from kinfold.tables.prepared import Customers


@dataclass(frozen=True)
class TableScorer:
    """Places further customers."""

    encoder: Encoder
    segmenter: TableSegmenter
    risk: RiskModel | SignalModel | None
    day: int | None = None  # the encoder's `own_day` at the time of the fit

    def score(self, customers: Customers[Any], as_of: date | None) -> tuple[Placed, Reasons]:
        """The customers, and the reasons for their risks."""
        if as_of:
            encoder = self.encoder.later_by(
                day_number(as_of) - (self.day or self.encoder.own_day())
            )
        else:
            encoder = self.encoder.caught_up_with(customers.features)
        values, notices = encoder.encode(customers.features)
        if not as_of and encoder is not self.encoder:
            notices.append(_dates_moved(self.encoder, encoder))
        risk, reasons = explained(self.risk, values, table_wording(encoder.features))
        labels = self.segmenter.assign(values)
        return place_customers(customers, encoder, values, labels, risk, notices), reasons

    def renamed(self, new_name: Callable[[str], str]) -> "TableScorer":
        features, absent = (
            tuple(replace(one, name=new_name(one.name)) for one in part)
            for part in (self.encoder.features, self.encoder.absent)
        )
        first_fitted = tuple((new_name(name), kind) for name, kind in self.segmenter.features)
        segmenter = replace(self.segmenter, features=first_fitted)
        return replace(self, encoder=Encoder(features, absent), segmenter=segmenter)

    def assign_encoded(self, encoder: Encoder, values: Values) -> Labels:
        """The segments of a later run's matrix. A column that it lacks, or retyped, is blank."""
        wanted = [slot(feature.name, feature.kind) for feature in self.encoder.features]
        given = [slot(feature.name, feature.kind) for feature in encoder.features]
        if wanted != given:
            blank = np.full(len(values), np.nan, np.float32)
            columns = [values[:, given.index(one)] if one in given else blank for one in wanted]
            values = np.column_stack(columns)
        return self.segmenter.assign(values)


def place_customers(
    customers: Customers[Any],
    encoder: Encoder,
    values: Values,
    labels: Labels,
    risk: Floats | None,
    notices: list[Notice],
) -> Placed:
    churned, value = customers.churned, customers.value
    return Placed(
        customers.ids,
        labels,
        risk,
        np.zeros(len(values), bool) if churned is None else churned.to_numpy().astype(bool),
        "churned",
        None if value is None else money(value.to_numpy()),
        dict(zip((one.name for one in encoder.features), thinned(values).T, strict=True)),
        customers.notices + notices,
    )


def _dates_moved(fitted: Encoder, moved: Encoder) -> Notice:
    pairs = zip(fitted.features, moved.features, strict=True)
    days = {now.name: to_date(now.origin) for then, now in pairs if now.origin > then.origin}
    listed = ", ".join(f"{name!r} from {day}" for name, day in days.items())
    detail = f"Dates count back from the latest sent: {listed}. To name the day, send `as_of`."
    return Notice(code="as_of_moved", detail=detail, columns=list(days))
