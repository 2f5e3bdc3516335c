"""Dated tables beside a churn column or a status that does not say when customers left.

Events stop because a customer has left, so silence before today would give the outcome away. Each
customer is instead measured as of their own last row, over the same number of days.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from kinfold.analysis.forecast.contract import LEAST_PER_CLASS
from kinfold.analysis.related.gauge import LONG, SHORT
from kinfold.analysis.related.leaks import dropping, without_telling_tables
from kinfold.analysis.related.related import Related, RelatedTable
from kinfold.cluster.landmarks import Floats
from kinfold.cluster.purtree.trees import name_keys
from kinfold.notices import Notice
from kinfold.tables.prepare.log_source import NO_DAY
from kinfold.tables.values.coded import Codes, Mask

# Leavers' rows in a table's last days, as a share of what there would be had they stayed.
_STOPS, _RUNS_ON = 0.35, 0.7
_ENOUGH = 50  # leavers to tell that share by
_ONLY_LEAVERS = 20  # times as often as those who stayed
_BEYOND_CHANCE = 3.3  # standard errors


def without_hindsight(
    related: Related, left: Floats, ids: pl.Series, may_lose: float
) -> tuple[Related, Mask]:
    """The tables as they may be used, and the leavers from whom nothing should be learnt.

    `left` is 1, 0 or NaN. A table that would cost a greater share of the leavers than `may_lose`
    is not used.
    """
    related = without_telling_tables(related, np.where(left == 1, np.nan, np.inf))
    unseen, leavers = np.zeros(len(left), bool), np.count_nonzero(left == 1)
    if not (leavers and (left == 0).any()):
        return related, unseen
    for place, table in enumerate(related.tables):
        if not table.source.measures or (anchored := _anchored(table, left)) is table:
            continue
        gauge = anchored.source.gauge
        assert gauge
        lost = unseen | _left_before(anchored, np.where(unseen, np.nan, left), ids)
        if gauge.look_back < SHORT or lost.sum() > min(
            may_lose * leavers, leavers - LEAST_PER_CLASS
        ):
            related = dropping(
                related,
                table,
                "they stop when a customer leaves, many left before they begin, and nothing says "
                "when. Send older rows, or the days on which customers began and left "
                "(columns.start and columns.end).",
            )
            continue
        tables = [*related.tables[:place], anchored, *related.tables[place + 1 :]]
        related, unseen = replace(related, tables=tables).with_notices(_notices(anchored)), lost
    return related, unseen


def _anchored(table: RelatedTable, left: Floats) -> RelatedTable:
    """The table itself if leavers' rows run on to its end: then they left after that."""
    activity = table.activity
    assert activity
    gauge = activity.gauge
    span = gauge.last_day - gauge.first_day

    def share_running_on(last: Codes) -> float:
        gone, stayed = (
            np.sort(gauge.last_day - last[(left == it) & (last != NO_DAY)]) for it in (1, 0)
        )
        odds = np.count_nonzero(left == 1) / np.count_nonzero(left == 0)
        if len(gone) >= max(_ONLY_LEAVERS * odds * len(stayed), LEAST_PER_CLASS):
            return np.inf
        days = np.arange(span // 4 + 1)
        seen, due = gone.searchsorted(days, "right"), odds * stayed.searchsorted(days, "right")
        enough = np.flatnonzero(np.maximum(seen, due) >= min(_ENOUGH, np.sum(left == 1) / 3))
        return float(seen[enough[0]] / max(due[enough[0]], 1)) if len(enough) else np.nan

    shares = {it: share_running_on(activity.last_days_of(it)[table.owners]) for it in gauge.types}
    overall = share_running_on(activity.last_days[table.owners])
    if _RUNS_ON <= overall < np.inf and not any(it < _STOPS for it in shares.values()):
        return table
    # A farewell or a newsletter is no sign of life.
    ignored = tuple(name for name, share in shares.items() if share >= _RUNS_ON)
    gauge = replace(gauge, look_back=min(LONG, span // 2), ignored=ignored)
    anchored = replace(
        table, source=replace(table.source, gauge=gauge), activity=activity.gauged_by(gauge)
    )
    return anchored.without(gauge.pointless)


def _left_before(table: RelatedTable, left: Floats, ids: pl.Series) -> Mask:
    """Someone who left before a table begins has no rows in it, or only a few at its start.

    As many of those leavers are kept as make them no commoner than among those who stayed.
    """
    assert table.activity
    surplus, stayed, gone = np.zeros(len(left), bool), left == 0, left == 1
    last, gauge = table.activity.last_days[table.owners], table.activity.gauge
    has_none, is_seen = last == NO_DAY, last >= gauge.first_day + gauge.look_back
    odds = float(is_seen[gone].sum() / max(is_seen[stayed].sum(), 1))
    for group in (has_none, ~has_none & ~is_seen):
        leavers, due = np.flatnonzero(group & gone), odds * np.count_nonzero(group & stayed)
        if len(leavers) - due > _BEYOND_CHANCE * np.sqrt((due + 1) * (1 + odds)):
            surplus[leavers[np.argsort(name_keys(ids.gather(leavers)))[round(due) :]]] = True
    return surplus


def _notices(table: RelatedTable) -> list[Notice]:
    gauge = table.source.gauge
    assert gauge
    detail = (
        f"Nothing says when customers left, and their {gauge.name} stop when they do. So everyone "
        "is measured up to their own last row, and silence since then does not raise a risk. To "
        "use it, send the days on which customers began and left (columns.start and columns.end)."
    )
    if gauge.ignored:
        listed = ", ".join(map(repr, gauge.ignored))
        detail += f" These types come with leaving or go on after it, and were left out: {listed}."
    return [Notice(code="leaving_undated", detail=detail)]
