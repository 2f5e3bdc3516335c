"""The words of billing systems: how long a period is, and how a subscription stands."""

import re
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from kinfold.tables.roles import names
from kinfold.tables.roles.glossary import in_english
from kinfold.tables.values.labels import says_left
from kinfold.tables.values.numbers import parse_number

MONTH, YEAR = 365.25 / 12, 365

# The usual billing cycles in days, and how far a payment may stray from its day and still show one.
CYCLES = np.array([7, 14, *(MONTH * months for months in (1, 2, 3, 6, 12, 24, 36))])
_LEEWAY = np.array([0, 0, 4.5, 4.5, 6, 8, 12, 12, 12])

_COUNTED = re.compile(r"\b(\d+|one|two|three|six|twelve) ?(day|week|month|mo|year|yr)s?\b")
_NUMBERS = {"one": 1, "two": 2, "three": 3, "six": 6, "twelve": 12}
_UNITS = {"day": 1, "week": 7, "month": MONTH, "mo": MONTH, "year": 12 * MONTH, "yr": 12 * MONTH}
_NAMED = (
    (r"\b(semi|half|bi) ?(ann|year)|\bhalbjahr|\bsemestr", 6 * MONTH),
    (r"\bbienn", 24 * MONTH),
    (r"\bquart|\bqtr|\btrimestr|\bvierteljahr", 3 * MONTH),
    (r"\bfortnight|\bbi ?weekly", 14),
    (r"\bann?u[ae]l|\byear|\byr\b|\bjahr|\bjaar", 12 * MONTH),
    (r"\bmonth|\bmthly|\bmo\b|\bmonat|\bmaand|\bmensu", MONTH),
    (r"\bweek|\bwoche|\bhebdo|\bsemana", 7),
)
_OPEN = re.compile(r"open|sent|issued|outstanding|awaiting payment|(payment )?(due|pending)")
_USUAL_TERMS = 30


class Standing(IntEnum):
    """What a status says of a subscription."""

    RUNNING = 0
    ENDED = 1
    CANCELLING = 2  # notice is given, and the paid period is not over
    TRIAL = 3
    NEVER_STARTED = 4
    OVERDUE = 5
    NOT_SAID = 6


_STANDINGS = (
    (
        r"incomplete|trial (expired|ended|cancel)|(expired|ended|cancell?ed) trial|\bnever\b"
        r"|^(draft|pending|future|prospect|lead|free)$",
        Standing.NEVER_STARTED,
    ),
    (r"trial", Standing.TRIAL),
    (
        r"pending cancel|cancell?ation pending|non renew|not renew|cancell?ing|will cancel"
        r"|cancel at period end|\bnotice\b",
        Standing.CANCELLING,
    ),
    (r"past due|overdue|unpaid|dunning|delinquent|arrears", Standing.OVERDUE),
)


def stated_standing(status: str) -> Standing:
    """From the word alone, such as `trialing` or `past_due`."""
    words = names.words(status)
    for pattern, standing in _STANDINGS:
        if re.search(pattern, words):
            return standing
    return Standing.ENDED if says_left(status) else Standing.RUNNING


def days_to_pay(status: str) -> float | None:
    """The days that an unpaid invoice may wait, by its status alone. None if it is not unpaid."""
    words = names.words(status)
    if stated_standing(status) is Standing.OVERDUE or words == "not paid":
        return 0
    return _USUAL_TERMS if _OPEN.fullmatch(words) else None


def unit_of(column_name: str, otherwise: float = MONTH) -> float:
    """The days in the unit that a name such as `tenure_months` gives."""
    found = re.search(r"\b(day|week|month|year)s?\b", in_english(names.words(column_name)))
    return _UNITS[found[1]] if found else otherwise


def stated_cycle(value: str, column_name: str) -> float | None:
    """The days in `year`, `3 months` or `Pro Monthly`; in a bare number of the column's unit."""
    if (count := parse_number(value, ".")) is not None:
        days = count * unit_of(column_name, MONTH if count < 28 or count == 36 else 1)
    elif match := _COUNTED.search(words := names.words(value)):
        days = int(_NUMBERS.get(match[1], match[1])) * _UNITS[match[2]]
    else:
        words = in_english(words)
        days = next((days for pattern, days in _NAMED if re.search(pattern, words)), 0)
    return days if 7 <= days <= 10 * 366 else None


def shown_cycles(gaps: NDArray[np.number]) -> NDArray[np.float64]:
    """The usual cycle that each number of days between payments stands for, or NaN."""
    nearest = np.searchsorted((CYCLES[1:] + CYCLES[:-1]) / 2, gaps)
    return np.where(np.abs(gaps - CYCLES[nearest]) <= _LEEWAY[nearest], CYCLES[nearest], np.nan)


def tenure_unit(ages: NDArray[np.number], tenures: NDArray[np.float64]) -> float | None:
    """The days in a unit of `tenures`, if they are these ages in days, weeks, months or years."""
    known = ~np.isnan(tenures) & ~np.isnan(ages)
    ages, tenures = ages[known], tenures[known]
    if len(ages) < 10 or not np.ptp(tenures):
        return None
    for unit in (1, 7, 30, MONTH, 12 * MONTH):
        # The two may have been counted a few days apart, and rounded either way.
        errors = ages - tenures * unit
        slack = max(unit, 3) if abs(np.median(errors)) <= max(unit, 31) else -1
        if np.ptp(ages) > 4 * unit and np.mean(np.abs(errors - np.median(errors)) <= slack) >= 0.9:
            return unit
    return None
