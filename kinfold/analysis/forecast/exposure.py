"""A risk from a status alone, which says who has left but not when.

Older customers have had longer to leave, so the share who have, by age, traces the survival curve.
That curve is taken to be Weibull's: the log of the cumulative hazard rises in a line with the log
of age, and the traits shift it. The traits are summed up in one out-of-fold score.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from kinfold.analysis.features import Feature, Values
from kinfold.analysis.forecast.contract import LEAST_AUC, LEAST_PER_CLASS, Forecast
from kinfold.analysis.forecast.learner.model import RiskModel, fit_risk
from kinfold.analysis.forecast.ranking import Ranked
from kinfold.analysis.results import RiskKind
from kinfold.cluster.landmarks import Floats
from kinfold.notices import Notice

_LEAST_SHAPE = 0.2  # below it, the share who have left hardly grows with age
_ASK = "Send the day on which each customer left (columns.end)."


@dataclass(frozen=True)
class ExposureModel:
    """A `Predictor` of leaving within the horizon, for customers who are still there."""

    traits: RiskModel  # the chance of having left, from the other columns
    age_column: int
    weights: Floats  # of 1, the log of age, and the traits' score
    horizon: int
    gives_probabilities: ClassVar[bool] = True
    peers: ClassVar[None] = None

    def predict(self, values: Values) -> Floats:
        return self._risk(values, self.traits.predict(self._others(values)))

    def explain(self, values: Values) -> tuple[Floats, NDArray[np.float32]]:
        ever, effects = self.traits.explain(self._others(values))
        return self._risk(values, ever), np.insert(effects, self.age_column, 0, axis=1)

    def _others(self, values: Values) -> Values:
        return np.delete(values, self.age_column, axis=1)

    def _risk(self, values: Values, ever: Floats) -> Floats:
        age = values[:, self.age_column].astype(np.float64)
        now, then = (
            np.exp(_design(days, ever) @ self.weights) for days in (age, age + self.horizon)
        )
        return np.asarray(np.round(-np.expm1(now - then), 4))


def allow_for_exposure(
    features: tuple[Feature, ...],
    values: Values,
    age_column: int,
    left: Floats,
    horizon: int,
    seed: int,
) -> Forecast:
    """The model, if leaving grows with age and the traits tell who leaves. `left` is 1 or 0."""
    others, age = np.delete(values, age_column, axis=1), values[:, age_column].astype(np.float64)
    if not others.shape[1] or min(left.sum(), (1 - left).sum()) < LEAST_PER_CLASS:
        return _no_risk("there are too few leavers or traits to allow for that")
    categorical = np.delete([feature.kind == "category" for feature in features], age_column)
    fit = fit_risk(others, categorical, left, seed)
    ever = fit.model.predict(others)
    if Ranked(fit.held_out, left[fit.rows]).ranking().auc_low <= LEAST_AUC:
        return _no_risk("the other columns do not tell who leaves")
    weights = _fit(_design(age, ever), left)
    if weights[1] < _LEAST_SHAPE or weights[2] <= 0:
        return _no_risk("older customers have hardly left more often, as if some were missing")
    notice = Notice(
        code="no_end_dates",
        detail="The status says who has left, but not when. Risks and rates are estimated from how "
        f"the share who have left grows with age, and could not be tested on the past. {_ASK}",
    )
    model = ExposureModel(fit.model, age_column, weights, horizon)
    return Forecast(RiskKind.FROM_EXPOSURE, model=model, notices=[notice])


def _design(age: Floats, ever: Floats) -> Floats:
    score = np.log(-np.log1p(-np.clip(ever, 1e-3, 1 - 1e-3)))
    return np.column_stack([np.ones(len(age)), np.log((np.maximum(age, 0) + 1) / 365), score])


def _fit(design: Floats, left: Floats) -> Floats:
    """Maximum likelihood under the complementary log-log link."""

    def loss(weights: Floats) -> tuple[float, Floats]:
        hazard = np.exp(np.clip(design @ weights, -20, 5))
        likelihood = np.where(left > 0, np.log(-np.expm1(-hazard)), -hazard)
        slope = np.where(left > 0, hazard / np.expm1(hazard), -hazard)
        return -float(likelihood.mean()), -(slope @ design) / len(left)

    return np.asarray(minimize(loss, np.array([0, 1.0, 1.0]), jac=True).x).round(5)


def _no_risk(reason: str) -> Forecast:
    detail = (
        "The status says who has left, but not when, and older customers have had longer to leave. "
        f"Here {reason}, so there are no risks or verdicts. {_ASK}"
    )
    return Forecast(RiskKind.NONE, notices=[Notice(code="end_date_needed", detail=detail)])
