"""How recently, how often and for how much each customer had bought, as of any day."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.features import Values
from kinfold.cluster.landmarks import Floats, Indices
from kinfold.tables.prepared import Lines

Integers = NDArray[np.int64]

_DAY_BITS = 24
_DAY_ZERO = 1 << (_DAY_BITS - 1)
_PARTS = 1000  # amounts are summed as whole thousandths, so that the order of lines cannot matter
_CHUNK = 1 << 18

# The columns of `History.activity`, each with the one that speaks for it in a customer's reasons.
MEASURES = {
    "recency": "recency",
    "age": "age",
    "purchase_days": "purchase_days",
    "frequency": "purchase_days",
    "usual_gap": "purchase_days",
    "overdue": "recency",
    "days_in_half": "days_in_horizon",
    "days_in_horizon": "days_in_horizon",
    "days_in_triple": "purchase_days",
    "spend": "total_spend",
    "total_spend": "total_spend",
    "recent_spend": "days_in_horizon",
    "basket_lines": "total_spend",
    "lines": "total_spend",
}
COLUMN = {name: place for place, name in enumerate(MEASURES)}


@dataclass(frozen=True)
class History:
    """Every day on which a customer bought or returned something, with running totals.

    A key is a customer and a day in one integer, so one binary search finds any customer's totals
    at the end of any day. The running totals have one entry more than `keys`, and start at 0.
    """

    customers: int
    keys: Integers
    purchase_keys: Integers
    purchase_days: Integers
    lines: Integers
    spend: Integers

    @property
    def days(self) -> Integers:
        """The day of each purchase key."""
        return _day(self.purchase_keys)

    def activity(self, day: int, horizon: int, customers: Indices | None = None) -> Values:
        """The `MEASURES`, from lines up to and on `day`; NaN for those who had not yet bought."""
        customers = np.arange(self.customers) if customers is None else customers
        values = np.empty((len(customers), len(MEASURES)), np.float32)
        for start in range(0, len(customers), _CHUNK):
            rows = slice(start, start + _CHUNK)
            values[rows] = self._activity(day, horizon, customers[rows])
        return values

    def stayed_away(self, day: int, horizon: int, customers: Indices) -> Floats:
        """1 for those who bought nothing in the `horizon` days after `day`, otherwise 0."""
        before, after = (self._position(customers, end) for end in (day, day + horizon))
        return np.asarray(self.purchase_days[before] == self.purchase_days[after], np.float64)

    def last_line_amount(self) -> Floats:
        """Each customer's mean amount per line on their last day of purchase."""
        owners = self.purchase_keys >> _DAY_BITS
        last = np.flatnonzero(np.diff(owners, append=-1))
        at = np.searchsorted(self.keys, self.purchase_keys[last])
        amounts = np.full(self.customers, np.nan)
        spent, lines = (total[at + 1] - total[at] for total in (self.spend, self.lines))
        amounts[owners[last]] = spent / lines / _PARTS
        return amounts

    def gaps(self) -> tuple[Integers, Floats]:
        """The days between purchases, and weights that make every repeat buyer count once."""
        owners = self.purchase_keys >> _DAY_BITS
        repeated = owners[1:] == owners[:-1]
        owners = owners[1:][repeated]
        return np.diff(self.purchase_keys)[repeated], 1 / np.bincount(owners)[owners]

    def _position(self, customers: Indices, day: int) -> Indices:
        return np.searchsorted(self.keys, _key(customers, day), side="right")

    def _activity(self, day: int, horizon: int, customers: Indices) -> Values:
        start, end = self._position(customers, -_DAY_ZERO), self._position(customers, day)
        half, whole, triple = (
            self._position(customers, day - days) for days in (horizon // 2, horizon, 3 * horizon)
        )
        earlier, until_now = self.purchase_days[start], self.purchase_days[end]
        count = until_now - earlier
        known = self.purchase_keys if len(self.purchase_keys) else np.zeros(1, np.int64)
        age = day - _day(known.take(earlier, mode="clip"))
        recency = day - _day(known.take(until_now - 1, mode="clip"))
        horizons = np.maximum(age / horizon, 1)
        spend = (self.spend[end] - self.spend[start]) / _PARTS
        lines = self.lines[end] - self.lines[start]
        gap = np.divide(age - recency, count - 1, np.full(len(count), np.nan), where=count > 1)
        measures = {
            "recency": recency,
            "age": age,
            "purchase_days": count,
            "frequency": count / horizons,
            "usual_gap": gap,
            "overdue": recency / gap,
            "days_in_half": until_now - self.purchase_days[half],
            "days_in_horizon": until_now - self.purchase_days[whole],
            "days_in_triple": until_now - self.purchase_days[triple],
            "spend": spend / horizons,
            "total_spend": spend,
            "recent_spend": (self.spend[end] - self.spend[whole]) / _PARTS,
            "basket_lines": lines / np.maximum(count, 1),
            "lines": lines,
        }
        values = np.array([measures[name] for name in MEASURES], np.float32)
        values[:, count == 0] = np.nan
        return values.T


def read_history(lines: Lines, customers: int) -> History:
    """A log without days is read as one day, and one without amounts as free of charge."""
    keys = _key(lines.customer, 0 if lines.day is None else lines.day)
    order = np.argsort(keys)
    keys = keys[order]
    ends = np.flatnonzero(np.diff(keys, append=-1))
    keys = keys[ends]

    def running_total(column: NDArray[Any]) -> Integers:
        total = column[order].astype(np.int64, copy=False)
        return np.concatenate([[0], np.cumsum(total, out=total)[ends]])

    bought = running_total(lines.is_purchase)
    spend = np.zeros_like(bought)
    if lines.amount is not None:
        countable = np.abs(lines.amount) < 2**63 / _PARTS
        spend = running_total(np.rint(np.where(countable, lines.amount, 0) * _PARTS))
    purchased = np.diff(bought) > 0
    purchase_days = np.concatenate([[0], np.cumsum(purchased)])
    return History(customers, keys, keys[purchased], purchase_days, bought, spend)


def _key(customers: NDArray[np.integer], days: NDArray[np.integer] | int) -> Integers:
    keys = customers.astype(np.int64)
    keys <<= _DAY_BITS
    keys += days + _DAY_ZERO
    return keys


def _day(keys: Integers) -> Integers:
    return (keys & ((1 << _DAY_BITS) - 1)) - _DAY_ZERO
