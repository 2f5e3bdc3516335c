"""The back-test, for any data that has a history.

At earlier days, the cut-offs, it is known both how each customer stood and whether they then left
within the horizon. A model learnt from older cut-offs is tested on the last complete horizon. It
is then learnt again with that horizon too, to predict the next one.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.features import Feature, Values
from kinfold.analysis.forecast.contract import (
    LEAST_AUC,
    LEAST_PER_CLASS,
    TESTED_CUSTOMERS,
    Forecast,
)
from kinfold.analysis.forecast.leaks import column_rules
from kinfold.analysis.forecast.learner.model import RiskModel, fit_risk
from kinfold.analysis.forecast.ranking import Ranked
from kinfold.analysis.results import Backtest, RiskKind, RiskQuality
from kinfold.cluster.landmarks import Floats, Hashes, Indices
from kinfold.notices import Notice
from kinfold.tables.values.dates import to_date

Mask = NDArray[np.bool_]

_MOST_TESTS = 6


@dataclass(frozen=True)
class Cases:
    """Customers as they stood on a cut-off, and what they did within the horizon after it."""

    customers: Indices
    values: Values
    left: Floats  # 1 or 0
    lapsed: Mask  # already silent on the cut-off, though they may yet come back
    can_leave: Mask  # false for those who have paid, or are not due, until after the horizon
    spent: Floats  # 0 where spend is not forecast

    def where(self, wanted: Mask | Indices) -> Cases:
        return Cases(*(array[wanted] for array in vars(self).values()))


@dataclass(frozen=True)
class Design:
    """How much a shape of data needs to be learnt and judged."""

    training_rows: int
    tested_leavers: int  # earlier horizons are tested too, until so many have left in them
    simple_rule: str | None  # the column whose high values warn; None takes the best one
    keeps_weak_risks: bool  # whether risks that rank poorly are still given, for their level
    advice: str  # when the risks rank poorly


class Timelines(Protocol):
    """What was known of each customer on a day, and whether they left in the horizon after it."""

    @property
    def horizon(self) -> int: ...

    @property
    def features(self) -> tuple[Feature, ...]:
        """The columns of `Cases.values`."""

    @property
    def design(self) -> Design: ...

    @property
    def days_covered(self) -> int: ...

    @property
    def last_cut_off(self) -> int:
        """The latest day whose whole horizon the data shows."""

    def cut_offs_before(self, day: int) -> list[int]:
        """The days to learn from whose outcomes were known on `day`, the latest first."""

    def cases(self, day: int, customers: Indices) -> Cases:
        """Those of `customers`, in rising order, who were customers on `day`."""


def tested_customers(hashes: Hashes) -> Indices:
    """The customers whom a back-test follows, in random order, from the hashes of their ids."""
    return np.argsort(hashes)[:TESTED_CUSTOMERS]


class Rehearsal:
    """The cases to learn from and to test on. `sample` holds customers in random order."""

    def __init__(self, timelines: Timelines, sample: Indices) -> None:
        self.timelines, self.last = timelines, timelines.last_cut_off
        self.earlier = timelines.cut_offs_before(self.last)
        self._sample, self._tested = sample, dict[int, Cases]()
        self._place_of = np.empty(int(sample.max()) + 1, np.intp)
        self._place_of[sample] = np.arange(len(sample))

    @cached_property
    def before_last(self) -> list[Cases]:
        return self.training(self.earlier, 1, len(self.earlier))

    @cached_property
    def with_last(self) -> list[Cases]:
        return [*self.training([self.last], 0, len(self.earlier)), *self.before_last]

    def gather(self) -> None:
        """The cases that every back-test needs, so that two at once do not both work them out."""
        if self.earlier and self.with_last:
            self.tested(self.last)

    def training(self, cut_offs: list[int], first_turn: int, share: int) -> list[Cases]:
        """Each cut-off of a large file takes other customers, whose outcomes are independent."""
        most, sample = 2 * self.timelines.design.training_rows // share, self._sample
        places = np.arange(min(most, len(sample)))
        return [
            self.timelines.cases(day, np.sort(sample[(places + turn * most) % len(sample)]))
            for turn, day in enumerate(cut_offs, start=first_turn)
        ]

    def tested(self, day: int) -> Cases:
        if day not in self._tested:
            self._tested[day] = self.timelines.cases(day, np.sort(self._sample))
        return self._tested[day]

    def in_order(self, parts: list[Cases]) -> tuple[Cases, Indices]:
        """In the sample's order, so that the file's decides nothing; with their places in it."""
        cases = _joined([it.where(np.argsort(self._place_of[it.customers])) for it in parts])
        return cases, self._place_of[cases.customers]


def backtest(rehearsal: Rehearsal, seed: int) -> Forecast:
    """The model and its test, without the risks."""
    timelines, last, earlier = rehearsal.timelines, rehearsal.last, rehearsal.earlier
    horizon, design = timelines.horizon, timelines.design
    if not earlier:
        return _nothing(
            "short_history",
            f"The data covers {timelines.days_covered:,} days, and testing a {horizon}-day horizon "
            f"takes at least {2 * horizon:,}. Send a longer history, or set a shorter "
            "churn.horizon_days.",
        )

    def fit(parts: list[Cases]) -> RiskModel:
        cases, owners = rehearsal.in_order([part.where(part.can_leave) for part in parts])
        categorical = np.array([feature.kind == "category" for feature in timelines.features])
        return fit_risk(
            cases.values, categorical, cases.left, seed, design.training_rows, owners
        ).model

    def learn() -> RiskModel:
        peers, _ = rehearsal.in_order([part.where(~part.lapsed) for part in rehearsal.with_last])
        return fit(rehearsal.with_last).among(peers.values)

    tested: dict[int, Cases] = {}
    risks, day, cut_offs, parts = [], last, earlier, rehearsal.before_last
    with ThreadPoolExecutor(1) as beside:
        # Seldom in vain, and one fit alone leaves cores idle.
        learning = beside.submit(learn) if _has_both(_joined(parts)) else None
        while len(tested) < _MOST_TESTS and cut_offs and _has_both(_joined(parts)):
            tested[day] = cases = rehearsal.tested(day)
            risks.append(fit(parts).predict(cases.values) * cases.can_leave)
            if sum(part.left.sum() for part in tested.values()) >= design.tested_leavers:
                break
            day, cut_offs = cut_offs[0], timelines.cut_offs_before(cut_offs[0])
            parts = rehearsal.training(cut_offs, 1, max(len(cut_offs), 1))
    if not learning or not _has_both(cases := _joined(list(tested.values()))):
        return _nothing(
            "too_few_outcomes",
            f"Too few customers both stayed and left within {horizon} days to learn who leaves. "
            "Send more customers or a longer history, or set another churn.horizon_days.",
        )

    forecast = _judge(timelines, cases, np.concatenate(risks), list(tested), len(earlier))
    if forecast.is_weak and not design.keeps_weak_risks:
        return forecast
    return replace(forecast, model=learning.result())


def _judge(
    timelines: Timelines, cases: Cases, risks: Floats, cut_offs: list[int], learnt_at: int
) -> Forecast:
    """Set the risks against what happened, and against the simple rule."""
    column, by_rule = _simple_rule(timelines, cases)

    def quality(among: Mask) -> RiskQuality | None:
        if not _has_both(cases.where(among)):
            return None
        rule = Ranked(by_rule[among], cases.left[among]).as_rule(column)
        return Ranked(risks[among], cases.left[among]).as_risks(rule)

    overall, lapsed = quality(np.ones(len(risks), bool)), cases.lapsed
    assert overall
    report = Backtest(
        horizon_days=timelines.horizon,
        cut_off=to_date(cut_offs[0]),
        tested_cut_offs=[to_date(day) for day in cut_offs],
        training_cut_offs=learnt_at,
        active=quality(~lapsed),
        lapsed=int(lapsed.sum()),
        return_rate=1 - cases.left[lapsed].mean() if lapsed.any() else None,
    )
    gains = {
        name: Ranked(scores[~lapsed], cases.left[~lapsed]).gains()
        for name, scores in (("model", risks), ("simple_rule", by_rule))
        if report.active
    }
    forecast = Forecast(RiskKind.WITHIN_HORIZON, quality=overall, backtest=report, gains=gains)
    if overall.auc_low > LEAST_AUC:
        return forecast
    notice = Notice(
        code="no_churn_signal",
        detail=f"The past did not tell who would leave within {timelines.horizon} days: the AUC "
        f"was {overall.auc:.2f} and could be {overall.auc_low:.2f}, where 0.50 is chance. "
        f"{timelines.design.advice}",
    )
    return replace(forecast, is_weak=True, notices=[notice])


def _simple_rule(timelines: Timelines, cases: Cases) -> tuple[str, Floats]:
    """Its column, and its scores."""
    names = [feature.name for feature in timelines.features]
    if named := timelines.design.simple_rule:
        return named, cases.values[:, names.index(named)].astype(np.float64)
    rules = column_rules(timelines.features, cases.values, cases.left)
    best = max(range(len(rules)), key=lambda column: rules[column].auc)
    return names[best], rules[best].score(cases.values[:, best])


def _joined(parts: list[Cases]) -> Cases:
    return Cases(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def _nothing(code: str, detail: str) -> Forecast:
    return Forecast(RiskKind.NONE, notices=[Notice(code=code, detail=detail)])


def _has_both(cases: Cases) -> bool:
    left = cases.left[cases.can_leave]
    return bool(LEAST_PER_CLASS <= left.sum() <= len(left) - LEAST_PER_CLASS)
