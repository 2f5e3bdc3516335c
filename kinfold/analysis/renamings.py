"""Columns and categories that the next table of a series calls otherwise.

The landmarks who are in both tables are the witnesses: a new name stands for an old one if the
same customers have the same values under it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kinfold.analysis.features import OTHER, Encoder, Feature, Values, fit_encoder, slot
from kinfold.analysis.model import Model
from kinfold.analysis.studies.table_scorer import TableScorer
from kinfold.cluster.landmarks import Indices
from kinfold.notices import Notice
from kinfold.tables.names import comparable
from kinfold.tables.prepared import Customers
from kinfold.tables.schema import Profile

_LEAST_FOR_A_COLUMN = 20
_LEAST_FOR_A_CATEGORY = 3
_MOST_MISFIT = 0.2  # of the error of a guess that knows nothing of the customer
_SAME_CUSTOMERS = 0.8
_LISTED = 5


@dataclass(frozen=True)
class _Witnessed:
    feature: Feature
    values: Values

    @property
    def numbers(self) -> Values:
        """With dates as days since 1970, since each table counts back from its own."""
        is_date = self.feature.kind == "date"
        return np.float32(self.feature.origin) - self.values if is_date else self.values

    @property
    def codes(self) -> Indices:
        """With one more for blanks."""
        return np.nan_to_num(self.values, nan=len(self.feature.levels) + 1).astype(np.intp)


def follow_renamings(
    previous: Model, customers: Customers[pl.DataFrame], profile: Profile
) -> tuple[Model, list[Notice]]:
    """`previous` in today's words."""
    scorer = previous.scorer
    assert isinstance(scorer, TableScorer)
    places, rows = previous.returned(customers.ids)
    if len(rows) < _LEAST_FOR_A_CATEGORY:
        return previous, []
    held = scorer.segmenter.landmarks.values[places]
    then = [
        _Witnessed(scorer.encoder.features[at], held[:, place])
        for place, at in enumerate(scorer.segmenter.columns)
        if at >= 0
    ]
    encoder = fit_encoder(today := customers.features[rows])
    values = encoder.encode(today)[0].T
    now = {one.name: _Witnessed(one, it) for one, it in zip(encoder.features, values, strict=True)}

    earlier = {comparable(column.name) for column in previous.profile.columns}
    present = {column.name for column in profile.columns}
    columns = _renamed_columns(
        [one for one in then if one.feature.name not in present],
        [one for name, one in now.items() if comparable(name) not in earlier],
    )
    changes, levels = [(new, f"{old!r} is now {new!r}") for old, new in columns.items()], {}
    for one in then:
        name = columns.get(one.feature.name, one.feature.name)
        if name in now and (renamed := dict(_renamed_levels(one, now[name]))):
            levels[name] = tuple(renamed.get(level, level) for level in one.feature.levels)
            changes += [(name, f"{old!r} in {name!r} is now {renamed[old]!r}") for old in renamed]
    if not changes:
        return previous, []
    previous = previous.renamed(lambda name: columns.get(name, name))
    return _with_levels(previous, levels), [_notice(changes)]


def _renamed_columns(gone: list[_Witnessed], new: list[_Witnessed]) -> dict[str, str]:
    """The closest pairs first."""
    pairs = sorted((_misfit(a, b), a.feature.name, b.feature.name) for a in gone for b in new)
    names: dict[str, str] = {}
    for misfit, old, name in pairs:
        if misfit <= _MOST_MISFIT and old not in names and name not in names.values():
            names[old] = name
    return names


def _misfit(then: _Witnessed, now: _Witnessed) -> float:
    both = ~np.isnan(then.values + now.values)
    if slot("", then.feature.kind) != slot("", now.feature.kind):
        return np.inf
    if both.sum() < _LEAST_FOR_A_COLUMN:
        return np.inf
    if then.feature.kind == "category":
        counts = _cross_count(then, now)
        errors = [counts.sum() - it.max(axis=1).sum() for it in (counts, counts.T)]
        blind = [counts.sum() - it.sum(axis=0).max() for it in (counts, counts.T)]
    else:
        before, after = (it.numbers[both].astype(np.float64) for it in (then, now))
        errors, blind = [abs(after - before).sum()], [abs(before - np.median(before)).sum()]
    return float(max(np.divide(errors, blind))) if all(blind) else np.inf


def _renamed_levels(then: _Witnessed, now: _Witnessed) -> Iterator[tuple[str, str]]:
    """A new category that has the customers of an old one, and few others."""
    if not then.feature.kind == now.feature.kind == "category":
        return
    counts = _cross_count(then, now)
    for code, level in enumerate(now.feature.levels, start=1):
        old = int(counts[:, code].argmax())
        if then.feature.code(level) == OTHER and 1 <= old <= len(then.feature.levels):
            either = max(counts[old].sum(), counts[:, code].sum())
            if counts[old, code] >= max(_SAME_CUSTOMERS * either, _LEAST_FOR_A_CATEGORY):
                yield then.feature.levels[old - 1], level


def _cross_count(then: _Witnessed, now: _Witnessed) -> Indices:
    height, width = len(then.feature.levels) + 2, len(now.feature.levels) + 2
    cells = then.codes * width + now.codes
    return np.bincount(cells, minlength=height * width).reshape(height, width)


def _with_levels(model: Model, levels: dict[str, tuple[str, ...]]) -> Model:
    scorer = model.scorer
    assert isinstance(scorer, TableScorer)
    features = (
        replace(it, levels=levels.get(it.name, it.levels)) for it in scorer.encoder.features
    )
    encoder = Encoder(tuple(features), scorer.encoder.absent)
    return replace(model, scorer=replace(scorer, encoder=encoder))


def _notice(changes: list[tuple[str, str]]) -> Notice:
    listed = "; ".join(words for _, words in changes[:_LISTED])
    more = f"; and {len(changes) - _LISTED:,} more" if len(changes) > _LISTED else ""
    detail = (
        f"The same customers have the same values under new names, so the segments go on: {listed}"
        f"{more}. Use the new names when you score."
    )
    columns = list(dict.fromkeys(column for column, _ in changes))
    return Notice(code="renamed", detail=detail, columns=columns, count=len(changes))
