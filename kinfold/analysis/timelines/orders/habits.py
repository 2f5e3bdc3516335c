"""Each buyer against their own past: their rhythm, whether their spend has fallen, and its level.

The kernels take one customer's days with a purchase or a refund, the earliest first: `ago` counts
back from the day of the reading.
"""

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.features import Values
from kinfold.cluster.kernel import kernel
from kinfold.cluster.landmarks import Floats, Indices
from kinfold.tables.values.billing import YEAR

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

# The columns that `measure_habits` fills, each with the one that speaks for it in a reason.
HABITS = {
    "cycle": "cycle",  # days; NaN unless the customer buys punctually, and seldom for this shop
    "patience": "cycle",  # the days of silence after which the customer has lapsed
    "due_in": "cycle",  # days until the next occasion, by that rhythm
    "fall": "fall",  # spend now over spend before, where it has clearly fallen; otherwise 1
    "proof": "fall",  # purchases made since the fall; or a third of those missed, if more
    "usual_spend": "total_spend",  # per horizon
    "stake": "days_in_horizon",  # what the last horizon brought, or the last cycle
    "fading_spend": "total_spend",  # per horizon, the recent counting most
    "year_ago": "total_spend",  # spend in the coming horizon's days of last year
    "due": "total_spend",  # spend in the next horizon, by the rhythm; NaN without one
}

_COUNT = len(HABITS)
_MOST_SLACK = 91.0  # days past a cycle's end
_CYCLES = 8  # the latest ones, in which a rhythm is sought
_MONTH, _MONTHS = 30, 21
FALLEN = 0.5  # of the earlier spend
_BEYOND_CHANCE = -2.3  # standard errors


@kernel
def measure_habits(
    starts: Indices,
    days: Integers,
    bought: Mask,
    spend: Floats,
    customers: Indices,
    day: int,
    horizon: int,
    values: Values,
) -> None:
    """Fill the last columns of `values` with the `HABITS`."""
    intervals, months = np.empty(_CYCLES), np.empty((_MONTHS, 3))
    for row in range(len(customers)):
        first = stop = starts[customers[row]]
        age = recency = -1
        while stop < starts[customers[row] + 1] and days[stop] <= day:
            if bought[stop]:
                recency = day - days[stop]
                age = max(age, recency)
            stop += 1
        if age < 0:
            for column in range(values.shape[1] - _COUNT, values.shape[1]):
                values[row, column] = np.nan
            continue
        cycle, began = _cycle(days, bought, first, stop, horizon, intervals)
        due_in = began + cycle - day
        has_rhythm = cycle == cycle
        reach = max(horizon, recency + cycle / 2) if has_rhythm else horizon
        memory = 2.0 * horizon
        total = in_year = stake = occasion = fading = year_ago = 0.0
        for month in range(_MONTHS):
            months[month, 0] = months[month, 1] = months[month, 2] = 0.0
        for entry in range(first, stop):
            ago, amount = day - days[entry], spend[entry]
            total += amount
            in_year += amount * (ago < YEAR)
            stake += amount * (ago < reach)
            occasion += amount * (ago < recency + cycle / 2)
            year_ago += amount * (YEAR - horizon <= ago < YEAR)
            fading += amount * np.exp(-ago / memory)
            if ago < _MONTH * _MONTHS:
                months[ago // _MONTH, 0] += amount
                months[ago // _MONTH, 1] += bought[entry]
                months[ago // _MONTH, 2] += amount * amount * bought[entry]

        observed = max(age, horizon)
        fading *= horizon / (memory * (1 - np.exp(-observed / memory)))
        if has_rhythm:
            usual = total * horizon / (age - recency + cycle)
        elif recency < YEAR:
            usual = in_year * horizon / min(observed, max(YEAR, horizon))
        else:
            usual = total * horizon / observed
        fall, per_day, proof = _fall(months, age, 2 * cycle if has_rhythm else 0.0)
        if fall < 1:
            usual = fading = per_day * horizon
        patience, due = float(horizon), np.nan
        if has_rhythm:
            patience = np.ceil(cycle + min(cycle / 2, _MOST_SLACK))
            if recency < patience:
                slack = min(cycle / 5, _MONTH)
                chance = min(0.5 + (horizon - due_in) / slack / 2, 1.0)
                hope = min((patience - recency) / (patience - cycle), 1.0)
                due = occasion * hope * max(chance, horizon / cycle if horizon > cycle else 0.0)
        measures = (  # in the order of HABITS
            cycle,
            patience,
            due_in,
            fall,
            proof,
            usual,
            stake,
            fading,
            year_ago if age >= YEAR - horizon else np.nan,
            due,
        )
        for column in range(len(measures)):
            values[row, values.shape[1] - len(measures) + column] = measures[column]


@kernel
def _cycle(
    days: Integers, bought: Mask, first: int, stop: int, horizon: int, intervals: Floats
) -> tuple[float, int]:
    """The days from one occasion to the next, if they are regular and the horizon is too short.

    Purchases close together are one occasion, such as a December's presents. Also gives the day on
    which the last one began.
    """
    last, span, squares = -1, 0.0, 0.0
    for entry in range(first, stop):
        if bought[entry]:
            if last >= 0:
                span += days[entry] - days[last]
                squares += (days[entry] - days[last]) ** 2
            last = entry
    # The gap in which a random day falls. Unlike the mean, it overlooks the gaps within occasions.
    long_gap = squares / span if span else 0.0
    if 2 * long_gap < horizon:
        return np.nan, 0
    last, began, count, silent = -1, 0, 0, 0.0
    for entry in range(first, stop):
        if bought[entry]:
            if last < 0:
                began = days[entry]
            elif days[entry] - days[last] > long_gap / 2:
                intervals[count % _CYCLES] = days[entry] - began
                silent += days[entry] - days[last]
                began, count = days[entry], count + 1
            last = entry
    count, support, cycle = min(count, _CYCLES), 0, 0.0
    for one in range(count):
        near, summed = 0, 0.0
        for other in range(count):
            if (
                abs(intervals[other] - intervals[one])
                <= (0.15 if count > 2 else 0.1) * intervals[one]
            ):
                near, summed = near + 1, summed + intervals[other]
        if near > support:
            support, cycle = near, summed / near
    is_regular = support >= max(0.75 * count, 2) or (count == 1 and abs(cycle - YEAR) <= _MONTH)
    is_rhythm = is_regular and silent >= 0.75 * span and 1.5 * cycle > horizon
    return cycle if is_rhythm else np.nan, began


@kernel
def _fall(months: Floats, age: int, shortest: float) -> tuple[float, float, float]:
    """The clearest fall within nine months: its ratio, the daily spend since, and its proof.

    `months` holds the spend, the purchases and their squared amounts, the latest month first. Spend
    over a period is taken to follow a gamma distribution, whose cube root is nearly normal.
    """
    clearest, found = _BEYOND_CHANCE, (1.0, 0.0, 0.0)
    since, orders_since = months[0, 0], months[0, 1]
    for turn in range(2, 10):
        since += months[turn - 1, 0]
        orders_since += months[turn - 1, 1]
        window = turn * _MONTH
        if age < window + 2 * _MONTH:
            break
        before = orders = squares = 0.0
        for month in range(turn, turn + 12):
            before += months[month, 0]
            orders += months[month, 1]
            squares += months[month, 2]
        if window < shortest or not orders_since or orders < 3 or before <= 0:
            continue
        earlier = min(age - window, 12 * _MONTH)
        ratio = max(since, 0.0) / window / (before / earlier)
        if ratio >= FALLEN:
            continue
        # Squared coefficient of variation of one purchase, drawn towards a half while they are few.
        spread = (orders * max(squares * orders / before**2 - 1, 0.0) + 1) / (orders + 2)
        expected = (orders - 1) * window / earlier
        smaller = max(since, 0.0) / orders_since / (before / orders)
        score = min(
            _gamma_score(ratio, (1 + spread) * (1 / expected + 1 / orders)),
            _gamma_score(smaller, spread * (1 / orders_since + 1 / orders)),
        )
        if score < clearest:
            proof = max(orders_since, (expected - orders_since) / 3)
            clearest, found = score, (ratio, max(since, 0.0) / window, proof)
    return found


@kernel
def _gamma_score(ratio: float, variance: float) -> float:
    """By Wilson and Hilferty: how many standard errors `ratio` lies above its mean of 1."""
    return float((ratio ** (1 / 3) - 1 + variance / 9) * 3 / np.sqrt(variance))
