"""What every way of forecasting gives."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.features import Values
from kinfold.analysis.results import Backtest, RiskKind, RiskQuality
from kinfold.cluster.landmarks import Floats
from kinfold.notices import Notice

LEAST_AUC = 0.55  # there is signal when the whole 95% interval of the held-out AUC is above this
LEAST_PER_CLASS = 10


class Predictor(Protocol):
    """Gives each row of features a risk."""

    def predict(self, values: Values) -> Floats: ...

    def explain(self, values: Values) -> tuple[Floats, NDArray[np.float32]]:
        """The risks, and how far each column moves each row's."""


@dataclass(frozen=True)
class Forecast:
    """The risks, and how far they can be trusted. Without `risk`, every verdict is `unknown`."""

    kind: RiskKind
    risk: Floats | None = None
    model: Predictor | None = None
    quality: RiskQuality | None = None
    backtest: Backtest | None = None
    gains: dict[str, list[float]] = field(default_factory=dict)  # of "model" and "simple_rule"
    notices: list[Notice] = field(default_factory=list)
