"""The back-test of spend: learnt at the risk's cut-offs, and tested on the same last horizon."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kinfold.analysis.features import Values
from kinfold.analysis.forecast.backtest import Cases, Rehearsal
from kinfold.analysis.forecast.contract import LEAST_PER_CLASS
from kinfold.analysis.forecast.learner.spend import Projection, SpendModel, fit_spend
from kinfold.analysis.results import SpendError, SpendQuality
from kinfold.cluster.landmarks import Floats


def backtest_spend(
    rehearsal: Rehearsal, project: Callable[[Values], Projection], simple_rule: int, seed: int
) -> tuple[SpendModel, SpendQuality] | None:
    """None if too few customers spent anything. The column `simple_rule` holds an amount."""
    if not rehearsal.earlier:
        return None

    def fit(parts: list[Cases]) -> SpendModel | None:
        projection = project(parts[0].values)
        cases, owners = rehearsal.in_order(parts)
        if (
            np.count_nonzero(cases.spent > 0) < LEAST_PER_CLASS
            or not projection(cases.values).all()
        ):
            return None
        most_rows = rehearsal.timelines.design.training_rows
        return fit_spend(cases.values, projection, cases.spent, owners, most_rows, seed)

    tested = rehearsal.tested(rehearsal.last)
    spent = tested.spent.clip(min=0)
    if not spent.any() or not (model := fit(rehearsal.before_last)):
        return None
    by_rule = tested.values[:, simple_rule].astype(np.float64).clip(min=0)
    quality = SpendQuality(
        **dict(spend_error(model.predict(tested.values), spent)),
        customers=len(spent),
        spent=round(float(spent.sum()), 2),
        simple_rule=spend_error(by_rule, spent),
    )
    return replace(fit(rehearsal.with_last) or model, carry_over=_carry_over(rehearsal)), quality


def spend_error(expected: Floats, spent: Floats) -> SpendError:
    return SpendError(
        expected=round(float(expected.sum()), 2),
        rmse=round(float(np.sqrt(np.mean((expected - spent) ** 2))), 2),
        mae=round(float(np.abs(expected - spent).mean()), 2),
        gini=round(_gini(expected, spent) / (_gini(spent, spent) or 1), 4),
    )


def _gini(scores: Floats, amounts: Floats) -> float:
    """How early the amounts come when customers are taken by score. Ties share their places."""
    _, tie, sizes = np.unique(scores, return_inverse=True, return_counts=True)
    places = (np.cumsum(sizes) - sizes / 2)[tie] / len(scores)
    return float(2 * np.average(places, weights=amounts) - 1)


def _carry_over(rehearsal: Rehearsal) -> float:
    """From the earliest cut-off's customers: their spend then, and in the last horizon."""
    then, now = rehearsal.before_last[-1], rehearsal.tested(rehearsal.last)
    first, last = then.spent.sum(), now.spent[np.isin(now.customers, then.customers)].sum()
    horizons = (rehearsal.last - rehearsal.earlier[-1]) / rehearsal.timelines.horizon
    # Growth is not carried forward: over so short a past it is as likely to be the season.
    return round(float(np.clip(last / first, 0, 1) ** (1 / horizons)), 4) if first > 0 else 1.0
