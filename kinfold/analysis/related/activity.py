"""A dated table's rows by customer, and their counts, recency and trend as of any day."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.features import Values
from kinfold.analysis.related.gauge import Days, Gauge
from kinfold.cluster.kernel import in_slices, kernel
from kinfold.cluster.landmarks import Indices
from kinfold.tables.prepare.log_source import NO_DAY
from kinfold.tables.related.dated import Amounts, DatedRows
from kinfold.tables.values.cells import fold
from kinfold.tables.values.coded import BLANK, Codes

_USUAL_MONTHS = 6  # before the last one, which is set against them
_NEVER = np.iinfo(np.int32).max


@dataclass(frozen=True)
class Activity:
    """Owner i has the rows from starts[i] to starts[i + 1]. An empty array says nothing."""

    gauge: Gauge
    starts: Indices
    day: Codes
    end: Codes
    channel: NDArray[np.int8]  # 1 + the place of the row's type in the gauge, or 0
    count: Amounts
    count_of_type: Amounts
    numbers: Amounts  # (column, row): the gauge's flows, and then its levels

    @classmethod
    def of(cls, rows: DatedRows, gauge: Gauge) -> Activity:
        """Of the rows that were known on the gauge's `as_of`."""
        is_dated = rows.day != NO_DAY
        day = gauge.known_on(np.where(is_dated, rows.day, np.int32(0))).astype(np.int32, copy=False)
        starts, order = _by_owner(rows.owner, is_dated & (day <= gauge.as_of), len(rows.ids))
        channel = np.empty(0, np.int8)
        if rows.type and gauge.types:
            known = {fold(name): code for code, name in enumerate(gauge.types, start=1)}
            codes = [known.get(fold(name), 0) for name in rows.type.texts]
            channel = np.array([*codes, 0], np.int8)[rows.type.codes][order]
        count = np.empty(0, np.float32) if rows.count is None else rows.count[order]
        of_type = rows.count_of_type
        numbers = np.empty((len(gauge.flows) + len(gauge.levels), len(order)), np.float32)
        for place, name in enumerate((*gauge.flows, *gauge.levels)):
            numbers[place] = rows.numbers[name][order]
        return cls(
            gauge,
            starts,
            day[order],
            np.empty(0, np.int32) if rows.end is None else rows.end[order],
            channel,
            count,
            count if of_type is None or of_type is rows.count else of_type[order],
            numbers,
        ).gauged_by(gauge)

    def gauged_by(self, gauge: Gauge) -> Activity:
        """The same rows, less those that this gauge ignores."""
        if not gauge.ignored:
            return replace(self, gauge=gauge)
        kept = ~np.isin(self.channel, [1 + gauge.types.index(it) for it in gauge.ignored])
        by_row: tuple[NDArray[Any], ...] = (
            self.day,
            self.end,
            self.channel,
            self.count,
            self.count_of_type,
        )
        day, end, channel, count, of_type = (it[kept] if len(it) else it for it in by_row)
        starts = np.r_[0, np.cumsum(kept)][self.starts]
        return Activity(
            gauge, starts, day, end, channel, count, of_type, self.numbers[:, kept].copy()
        )

    @cached_property
    def last_days(self) -> Codes:
        """Of each owner, and then of nobody. `NO_DAY` for those without rows."""
        return self._latest(self.day)

    def last_days_of(self, kind: str) -> Codes:
        is_of_type = self.channel == 1 + self.gauge.types.index(kind)
        return self._latest(np.where(is_of_type, self.day, np.int32(NO_DAY)))

    def _latest(self, by_row: Codes) -> Codes:
        has_rows = np.flatnonzero(np.diff(self.starts))
        days = np.full(len(self.starts), NO_DAY, np.int32)
        if len(has_rows):
            days[has_rows] = np.maximum.reduceat(by_row, self.starts[has_rows])
        return days

    def measure(self, owners: Codes, days: Days) -> Values:
        """The gauge's `measures` for each owner on their day. A `BLANK` owner has no rows."""
        gauge = self.gauge
        days = gauge.latest_complete(days)
        if gauge.look_back:
            own = self.last_days[owners]
            days = np.where(own == NO_DAY, days, own)
        days, values = (
            days.astype(np.int64),
            np.empty((len(owners), len(gauge.measures)), np.float32),
        )
        rows = self.starts, self.day, self.end, self.channel, self.count, self.count_of_type
        layout = (
            len(gauge.types),
            len(gauge.flows),
            *gauge.windows,
            gauge.first_day,
            gauge.look_back or _NEVER,
        )

        def fill(start: int, stop: int) -> None:
            part = slice(start, stop)
            _measure(*rows, self.numbers, *layout, owners[part], days[part], values[part])

        in_slices(fill, len(owners), at_least=20_000)
        return values


@kernel
def _by_owner(owner: Codes, wanted: NDArray[np.bool_], owners: int) -> tuple[Indices, Codes]:
    """A counting sort: where each owner's rows start, and the rows in that order."""
    starts = np.zeros(owners + 1, np.int64)
    for row in range(len(owner)):
        starts[owner[row] + 1] += wanted[row]
    for one in range(owners):
        starts[one + 1] += starts[one]
    order, free = np.empty(starts[owners], np.int32), starts.copy()
    for row in range(len(owner)):
        if wanted[row]:
            order[free[owner[row]]] = row
            free[owner[row]] += 1
    return starts, order


@kernel
def _measure(
    starts: Indices,
    day: Codes,
    end: Codes,
    channel: NDArray[np.int8],
    count: Amounts,
    count_of_type: Amounts,
    numbers: Amounts,
    types: int,
    flows: int,
    short: int,
    long: int,
    first_day: int,
    look_back: int,
    owners: Codes,
    days: NDArray[np.int64],
    values: Values,
) -> None:
    channels, levels = 1 + types + flows, len(numbers) - flows
    reach = min(short + _USUAL_MONTHS * 30, look_back)
    sums, level_ages = np.empty((channels, 4)), np.empty(levels)
    for at in range(len(owners)):
        out, now, owner = values[at], days[at], owners[at]
        for one in range(channels):
            sums[one, 0], sums[one, 1], sums[one, 2], sums[one, 3] = 0.0, 0.0, 0.0, _NEVER
        for one in range(levels):
            level_ages[one], out[4 * channels + one] = _NEVER, np.nan
        age = running = ran = 0
        for row in range(starts[owner], starts[owner + 1] if owner != BLANK else 0):
            ago = now - day[row]
            if ago < 0:
                continue
            if len(end):
                running += end[row] == NO_DAY or end[row] > now
                ran += ago >= long and (end[row] == NO_DAY or end[row] > now - long)
            age = max(age, ago)
            if ago >= look_back:
                continue
            _add(sums, 0, count[row] if len(count) else 1.0, ago, short, long, reach)
            if len(channel) and channel[row]:
                weight = count_of_type[row] if len(count) else 1.0
                _add(sums, channel[row], weight, ago, short, long, reach)
            for one in range(flows):
                _add(sums, 1 + types + one, numbers[one, row], ago, short, long, reach)
            for one in range(levels):
                level, place = numbers[flows + one, row], 4 * channels + one
                is_later = ago < level_ages[one] or (ago == level_ages[one] and level > out[place])
                if np.isfinite(level) and is_later:
                    level_ages[one], out[place] = ago, level
        covered, earlier = now - first_day + 1, min(age + 1, reach) - short
        for one in range(channels):
            recent, usual = sums[one, 0], sums[one, 2] * 30 / max(earlier, 1)
            # One typical row's worth on each side, so that a few rows make no steep trend.
            slack = 1.0 if one <= types else usual / 10
            has_trend = earlier >= short and usual > 0 and covered >= 2 * short
            out[4 * one] = recent if covered >= short else np.nan
            out[4 * one + 1] = sums[one, 1] if covered >= long else np.nan
            out[4 * one + 2] = sums[one, 3] if sums[one, 3] < _NEVER else np.nan
            out[4 * one + 3] = (
                np.rint(100 * (max(recent, 0.0) + slack) / (usual + slack)) if has_trend else np.nan
            )
        if len(out) > 4 * channels + levels:
            out[len(out) - 2], out[len(out) - 1] = running, running - ran


@kernel
def _add(
    sums: NDArray[np.float64], one: int, amount: float, ago: int, short: int, long: int, reach: int
) -> None:
    """To the two windows, to the months before the short one, and to the days of silence."""
    if amount != 0 and np.isfinite(amount):
        if ago < max(long, reach):
            sums[one, 0] += amount * (ago < short)
            sums[one, 1] += amount * (ago < long)
            sums[one, 2] += amount * (short <= ago < reach)
        if amount > 0 and ago < sums[one, 3]:
            sums[one, 3] = ago
