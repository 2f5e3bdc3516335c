"""What every form of subscription file comes down to: the days for which each row was paid."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from kinfold.analysis.timelines.subscriptions.calendar import Days
from kinfold.cluster.landmarks import Floats
from kinfold.tables.values.coded import Mask

Form = Literal["spells", "status", "periods", "panel"]

OPEN = 1_000_000  # the end of a spell that has none
LEAST_GRACE = 3


def _none() -> Floats:
    return np.empty(0)


@dataclass(frozen=True)
class Billing:
    """How a business bills, as its file showed. Scoring reads single customers by it."""

    form: Form
    grace: int = LEAST_GRACE  # a customer who pays again within so many days has not left
    # Periods. By days overdue, the share who then did not pay; and the usual cycle of each price.
    lapse_rates: Floats = field(default_factory=_none)
    prices: Floats = field(default_factory=_none)
    price_cycles: Floats = field(default_factory=_none)
    terms: int = 0  # the days for which invoices commonly stay unpaid
    # A panel: the days from one row to the next, and whether a row's date is its first day.
    step: float = 0
    dated_by_start: bool = False
    flags_every_row: bool = False  # of a leaver, rather than that of the leaving
    tenure_column: str | None = None  # tells when those on the first rows had signed up
    # Spells.
    ends_are_terms: bool = False  # an end that is still to come is a contract's, and no notice
    free_is_unpaid: bool = True  # or else the price is set to 0 on leaving

    @property
    def is_prepaid(self) -> bool:
        """Whether the end of a row is known when it begins."""
        return self.form in ("periods", "panel")

    @property
    def wait(self) -> int:
        """The days from the end of the last period until the customer is known to have left."""
        return self.grace + 1 if self.form == "periods" else 0


@dataclass(frozen=True)
class Spans:
    """For each row of the file. It covers the days from `begin` up to, but not on, `until`."""

    begin: Days
    until: Days
    is_paid: Mask  # false for trials, failed payments, and leavers whose day is not known
    signup: Days  # `begin`, or an earlier day on which the customer is known to have joined
    cycle: Floats  # in days; NaN where it is not known
    monthly: Floats  # revenue
    # As things stand today; these are never learnt from.
    notice_for: Floats  # the day on which it is known to end, or NaN
    is_trial: Mask
    is_free: Mask  # runs, and is neither paid nor a trial
    is_overdue: Mask
    left_undated: Mask
