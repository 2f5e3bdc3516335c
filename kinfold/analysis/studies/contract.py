"""What the study of a table and the study of a log both give."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isnan
from typing import Any

import numpy as np
import polars as pl

from kinfold.analysis.drift import Spread
from kinfold.analysis.evidence.contract import Evidence
from kinfold.analysis.features import Values
from kinfold.analysis.options import Options
from kinfold.analysis.results import Status
from kinfold.analysis.segmenting.contract import Segmentation
from kinfold.analysis.traits.baskets import Baskets
from kinfold.analysis.traits.conditions import Condition, Mask, Sample, Scale
from kinfold.analysis.verdicts import Outcomes
from kinfold.cluster.landmarks import Floats, Labels
from kinfold.notices import Notice

Progress = Callable[[str, float], None]  # the stage that begins, and the share of the job done

_STATUSES: tuple[Status, ...] = ("active", "churned", "lapsed")


def money(amounts: Floats) -> Floats:
    """To two places. An amount whose sums could overflow counts as not known."""
    return np.where(np.abs(amounts) < 1e100, amounts, np.nan).round(2)


@dataclass(frozen=True)
class Placed:
    """Customers with their segments and risks, whether fitted or scored."""

    ids: pl.Series
    labels: Labels
    risk: Floats | None
    gone: Mask
    gone_as: Status
    value: Floats | None  # from `money`
    watched: dict[str, Values]  # the columns that are checked for drift
    notices: list[Notice]

    def assignments(self, keys: tuple[str, ...]) -> pl.DataFrame:
        """The public columns. `keys` holds each label's key."""
        statuses = self.gone * np.uint32(_STATUSES.index(self.gone_as))
        return pl.DataFrame(
            {
                "customer_id": self.ids,
                "segment": pl.Series(keys, dtype=pl.Enum(keys))[self.labels.astype(np.uint32)],
                "churn_risk": pl.Series(self._or_nan(self.risk), nan_to_null=True),
                "status": pl.Series(_STATUSES, dtype=pl.Enum(_STATUSES))[statuses],
                "value": pl.Series(self._or_nan(self.value), nan_to_null=True),
            }
        )

    def rows(self, keys: tuple[str, ...]) -> list[dict[str, Any]]:
        """The same as Python values: for one customer, the frame costs more than the score."""
        arrays = self.labels, self._or_nan(self.risk), self.gone, self._or_nan(self.value)
        return [
            {
                "customer_id": customer,
                "segment": keys[label],
                "churn_risk": None if isnan(risk) else risk,
                "status": self.gone_as if gone else "active",
                "value": None if isnan(value) else value,
            }
            for customer, label, risk, gone, value in zip(
                self.ids.to_list(), *(array.tolist() for array in arrays), strict=True
            )
        ]

    def _or_nan(self, numbers: Floats | None) -> Floats:
        return np.full(len(self.labels), np.nan) if numbers is None else numbers


@dataclass(frozen=True)
class Study:
    """A fit, before its segments have keys, names or verdicts."""

    options: Options
    placed: Placed
    segmentation: Segmentation[Any]
    earlier: Labels | None  # where the series' previous model puts these customers
    evidence: Evidence
    outcomes: Outcomes
    spreads: tuple[Spread, ...]
    sample: Sample
    conditions: list[Condition]
    always: tuple[Scale, ...] = ()  # the traits that every segment states
    baskets: Baskets | None = None
    unlabelled: Mask | None = None  # whose churn label is blank
