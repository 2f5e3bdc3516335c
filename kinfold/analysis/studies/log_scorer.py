"""What places further customers of a transaction log."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from kinfold.analysis.drift import LEAST_CUSTOMERS, thinned, unseen_categories
from kinfold.analysis.evidence.activity import COLUMN, History, read_history
from kinfold.analysis.features import Values
from kinfold.analysis.reasons import LOG_THEMES, Reasons, explained, log_wording
from kinfold.analysis.risk.model import RiskModel
from kinfold.analysis.segmenting.log import LogSegmenter
from kinfold.analysis.segmenting.log_filing import Filing
from kinfold.analysis.segmenting.table_segmenter import TableSegmenter
from kinfold.analysis.studies.contract import Placed, money
from kinfold.analysis.studies.periods import scoring_day
from kinfold.cluster.landmarks import Floats, Labels
from kinfold.notices import Notice
from kinfold.tables.dates import to_date
from kinfold.tables.prepared import Purchases
from kinfold.tables.schema import ColumnChoices


@dataclass(frozen=True)
class LogScorer:
    """Places further customers. A log without dates has day 0 and a horizon of one day."""

    segmenter: LogSegmenter | TableSegmenter
    measures: tuple[str, ...]  # those of recency, frequency and spend that the log can give
    as_of: int
    horizon: int
    risk: RiskModel | None
    paths: pl.DataFrame | None  # so that lines to score need only name their product
    suited_horizon: int | None = None  # what the fitted log by itself would have been given
    filed: pl.DataFrame | None = None  # `paths` as the segmenter knows them, if that is otherwise

    @cached_property
    def filing(self) -> Filing | None:
        """None where no category has a say in the segments."""
        if isinstance(self.segmenter, TableSegmenter) or self.paths is None:
            return None
        return Filing(self.paths, self.filed) if self.paths.width > 1 else None

    def score(
        self, purchases: Purchases, columns: ColumnChoices, as_of: date | None
    ) -> tuple[Placed, Reasons]:
        """Unless told, as of the fit's day, or of the batch's last purchase if that is later."""
        history = read_history(purchases.lines, len(purchases.ids))
        day = scoring_day(history, self.as_of, columns.date, as_of)
        activity = history.activity(day, self.horizon)
        if self.filing:
            purchases = self.filing.for_scoring(purchases)
        if isinstance(self.segmenter, LogSegmenter):
            labels, notices = self.segmenter.assign_with_notices(purchases)
        else:
            labels, notices = self.assign(purchases, activity), []
        if day > self.as_of and not as_of:
            detail = f"Scored as of {to_date(day)}, the last purchase sent, which is after the fit."
            notices.append(Notice(code="as_of_moved", detail=detail))
        wording = log_wording(self.horizon, has_amounts="spend" in self.measures)
        risk, reasons = explained(self.risk, activity, wording, LOG_THEMES)
        watched = {}
        if len(labels) >= LEAST_CUSTOMERS:
            watched = self.watched(history, activity, columns)
            notices += unseen_categories(purchases, self.filing.filed) if self.filing else []
        return self.placed(purchases, activity, labels, risk, watched, notices), reasons

    def assign(self, purchases: Purchases, activity: Values) -> Labels:
        """The paths of `purchases` must be filed already."""
        if isinstance(self.segmenter, LogSegmenter):
            return self.segmenter.assign(purchases)
        return self.segmenter.assign(habits(activity, self.measures))

    def watched(
        self, history: History, activity: Values, columns: ColumnChoices
    ) -> dict[str, Values]:
        """What is checked for drift, under the name of the column that it comes from."""
        watched = {}
        if columns.date:
            watched[columns.date] = thinned(activity[:, COLUMN["frequency"]])
        if "spend" in self.measures:
            amounts = history.last_line_amount().astype(np.float32)
            watched[columns.amount or columns.unit_price or "amount"] = thinned(amounts)
        return watched

    def placed(
        self,
        purchases: Purchases,
        activity: Values,
        labels: Labels,
        risk: Floats | None,
        watched: dict[str, Values],
        notices: list[Notice],
    ) -> Placed:
        """Someone with refunds alone has never bought: they are lapsed, and have no risk."""
        recency, value = activity[:, COLUMN["recency"]], None
        if "spend" in self.measures:
            value = money(np.maximum(activity[:, COLUMN["spend"]], 0, dtype=np.float64))
        return Placed(
            purchases.ids,
            labels,
            None if risk is None else np.where(np.isnan(recency), np.nan, risk),
            ~(recency < self.horizon),
            "lapsed",
            value,
            watched,
            purchases.notices + notices,
        )


def habits(activity: Values, measures: tuple[str, ...]) -> Values:
    return activity.take([COLUMN[name] for name in measures], axis=1)
