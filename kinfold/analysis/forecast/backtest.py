"""A forecast from a log's own past: churn is buying nothing for a whole horizon.

A model trained on earlier cut-offs is tested on the last complete horizon. If it passes, it is
trained again with that horizon too, and predicts the next one.
"""

from dataclasses import replace

import numpy as np

from kinfold.analysis.features import Values
from kinfold.analysis.forecast.contract import LEAST_AUC, LEAST_PER_CLASS, Forecast
from kinfold.analysis.forecast.learner.model import RiskModel, fit_risk
from kinfold.analysis.forecast.ranking import Ranked
from kinfold.analysis.results import Backtest, RiskKind, RiskQuality
from kinfold.analysis.timelines.orders.history import COLUMN, MEASURES, OrderHistory
from kinfold.cluster.landmarks import Floats, Indices
from kinfold.notices import Notice
from kinfold.tables.values.dates import to_date

HORIZONS = (7, 14, 30, 60, 90, 120, 180, 270, 365)
_MOST_CUT_OFFS = 8
_TRAINING_ROWS = 20_000
_RECENCY = COLUMN["recency"]

# Activity at a cut-off, who then stayed away, and their places in the sample.
Cases = tuple[Values, Floats, Indices]


def choose_horizon(history: OrderHistory, as_of: int) -> int:
    """The shortest round horizon that is longer than nine in ten gaps between purchases.

    It shrinks to a quarter of the log, to leave room for training, but not to the median gap.
    """
    gaps, weights = history.gaps()
    room = (as_of - history.days.min()) / 4
    median, long = 0, HORIZONS[-1]
    if len(gaps):
        # Rounded, so that the order of summation cannot decide a tie.
        reached = np.round(np.cumsum(np.bincount(gaps, weights)) / weights.sum(), 9)
        median, long = np.searchsorted(reached, [0.5, 0.9])
    allowed = [days for days in HORIZONS if days > median] or [HORIZONS[-1]]
    fitting = [days for days in allowed if days <= room] or allowed[:1]
    return next((days for days in fitting if days > long), fitting[-1])


def backtest(
    history: OrderHistory, sample: Indices, as_of: int, horizon: int, seed: int
) -> Forecast:
    """The model and its test, without the risks. `sample` is in random order."""
    first, last_cut = int(history.days.min()), as_of - horizon
    if last_cut - horizon < first:
        return _nothing(
            "short_history",
            f"The log covers {as_of - first:,} days, and testing a {horizon}-day horizon takes at "
            f"least {2 * horizon:,}. Send a longer history, or set a shorter churn.horizon_days.",
        )
    earlier = range(last_cut - horizon, first + horizon // 2, -max(horizon // 2, 1))
    cuts = list(earlier[:_MOST_CUT_OFFS]) or [last_cut - horizon]

    def cases(cut: int, most: int, turn: int = 0) -> Cases:
        # Each cut-off of a large log takes other customers, whose outcomes are independent.
        places = (np.arange(min(most, len(sample))) + turn * most) % len(sample)
        places = places[np.argsort(sample[places])]
        customers = sample[places]
        values = history.activity(cut, horizon, customers)
        seen = ~np.isnan(values[:, _RECENCY])
        return values[seen], history.stayed_away(cut, horizon, customers[seen]), places[seen]

    each = 2 * _TRAINING_ROWS // len(cuts)
    training = [cases(cut, each, turn) for turn, cut in enumerate(cuts, start=1)]
    values, left, _ = cases(last_cut, len(sample))
    if not _has_both(left) or not _has_both(np.concatenate([part for _, part, _ in training])):
        return _nothing(
            "too_few_outcomes",
            f"Too few customers both kept buying and stayed away for {horizon} days to learn who "
            "leaves. Send more customers or a longer history, or set another churn.horizon_days.",
        )

    risks = _fit(training, seed).predict(values)
    by_model, by_rule = Ranked(risks, left), Ranked(values[:, _RECENCY].astype(np.float64), left)
    quality = by_model.as_risks(by_rule.as_rule("recency"))
    lapsed = values[:, _RECENCY] >= horizon
    report = Backtest(
        horizon_days=horizon,
        cut_off=to_date(last_cut),
        training_cut_offs=len(cuts),
        active=_quality(risks[~lapsed], values[~lapsed], left[~lapsed]),
        lapsed=int(lapsed.sum()),
        return_rate=1 - left[lapsed].mean() if lapsed.any() else None,
    )
    gains = {"model": by_model.gains(), "simple_rule": by_rule.gains()}
    forecast = Forecast(RiskKind.WITHIN_HORIZON, quality=quality, backtest=report, gains=gains)
    if quality.auc_low > LEAST_AUC:
        return replace(forecast, model=_fit([cases(last_cut, each), *training], seed))
    notice = Notice(
        code="no_churn_signal",
        detail=f"Past purchases did not tell who would stay away for the last {horizon} days: the "
        f"AUC was {quality.auc:.2f} and could be {quality.auc_low:.2f}, where 0.50 is chance. So "
        "there are no risks or verdicts. Try another churn.horizon_days, or send a customer table "
        "with a column that says who churned.",
    )
    return replace(forecast, notices=[notice])


def _nothing(code: str, detail: str) -> Forecast:
    return Forecast(RiskKind.NONE, notices=[Notice(code=code, detail=detail)])


def _has_both(left: Floats) -> bool:
    return bool(LEAST_PER_CLASS <= left.sum() <= len(left) - LEAST_PER_CLASS)


def _fit(parts: list[Cases], seed: int) -> RiskModel:
    values, left, owners = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    categorical = np.zeros(len(MEASURES), bool)
    return fit_risk(values, categorical, left, seed, _TRAINING_ROWS, owners).model


def _quality(risks: Floats, values: Values, left: Floats) -> RiskQuality | None:
    if not _has_both(left):
        return None
    rule = Ranked(values[:, _RECENCY].astype(np.float64), left).as_rule("recency")
    return Ranked(risks, left).as_risks(rule)
