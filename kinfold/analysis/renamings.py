"""Columns and categories that the next table of a series calls otherwise.

The landmarks who are in both tables are the witnesses: a new name stands for an old one if the
same customers have the same values under it.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from kinfold.analysis.features import OTHER, Feature, Values, fit_encoder, slot
from kinfold.analysis.inheritance import with_new_names
from kinfold.analysis.model import Model
from kinfold.analysis.segmenting.table_segmenter import LOST
from kinfold.analysis.studies.table_scorer import TableScorer
from kinfold.cluster.landmarks import Floats, Indices
from kinfold.notices import Notice
from kinfold.tables.cells import fold, tally
from kinfold.tables.prepared import Customers

_LEAST_FOR_A_COLUMN = 20
_LEAST_FOR_A_CATEGORY = 3
_MOST_MISFIT = 0.2  # of the error of a guess that knows nothing of the customer
_SAME_CUSTOMERS = 0.8
_STRAGGLERS = 0.25  # under the old name, for each customer under the new
_LISTED = 5


@dataclass(frozen=True)
class _Witnessed:
    feature: Feature
    values: Values

    @cached_property
    def numbers(self) -> Floats:
        """With dates as days since 1970, since each table counts back from its own."""
        numbers = self.values.astype(np.float64)
        return self.feature.origin - numbers if self.feature.kind == "date" else numbers

    @cached_property
    def codes(self) -> Indices:
        """With one more for blanks."""
        return np.nan_to_num(self.values, nan=len(self.feature.levels) + 1).astype(np.intp)

    @cached_property
    def blind_error(self) -> float:
        """The mean error of guessing the commonest category, or the median."""
        if self.feature.kind == "category":
            return float(1 - np.bincount(self.codes).max() / len(self.codes))
        return float(np.nanmean(abs(self.numbers - np.nanmedian(self.numbers))))


def follow_renamings(
    previous: Model, customers: Customers[pl.DataFrame]
) -> tuple[Model, list[Notice]]:
    """`previous` in today's words."""
    scorer = previous.scorer
    assert isinstance(scorer, TableScorer)
    places, rows = previous.returned(customers.ids)
    if len(rows) < _LEAST_FOR_A_CATEGORY:
        return previous, []
    held = scorer.segmenter.landmarks.values[places]
    then = {
        scorer.encoder.features[at].name: _Witnessed(scorer.encoder.features[at], held[:, place])
        for place, at in enumerate(scorer.segmenter.columns)
        if at != LOST
    }
    encoder = fit_encoder(today := customers.features[rows])
    values = encoder.encode(today)[0].T
    now = {one.name: _Witnessed(one, it) for one, it in zip(encoder.features, values, strict=True)}

    shaping = dict(scorer.segmenter.features)
    columns = _renamed_columns(
        [one for name, one in then.items() if name not in now],
        [one for name, one in now.items() if name not in shaping],
    )
    changes = [(new, f"{old!r} is now {new!r}") for old, new in columns.items()]
    features = {one.name: one for one in scorer.encoder.features}
    for old, one in then.items():
        if (name := columns.get(old, old)) in now:
            renamed = _renamed_levels(one, now[name])
            features[old] = _with_levels(one.feature, renamed, customers.features.get_column(name))
            pairs = zip(one.feature.levels, features[old].levels, strict=True)
            changes += [(name, f"{a!r} in {name!r} is now {b!r}") for a, b in pairs if a != b]

    scorer = replace(scorer, encoder=replace(scorer.encoder, features=tuple(features.values())))
    options = with_new_names(previous.series_options, columns)
    # Both ways round, since the last file may have had the column under both names.
    swapped = {new: old for old, new in columns.items()} | columns
    previous = replace(previous, scorer=scorer, handed_down=options)
    return previous.renamed(lambda name: swapped.get(name, name)), _notices(changes)


def _renamed_columns(gone: list[_Witnessed], new: list[_Witnessed]) -> dict[str, str]:
    """The closest pairs first."""
    pairs = sorted((_misfit(a, b), a.feature.name, b.feature.name) for a in gone for b in new)
    names: dict[str, str] = {}
    for misfit, old, name in pairs:
        if misfit <= _MOST_MISFIT and old not in names and name not in names.values():
            names[old] = name
    return names


def _misfit(then: _Witnessed, now: _Witnessed) -> float:
    if slot("", then.feature.kind) != slot("", now.feature.kind):
        return np.inf
    both = ~np.isnan(then.values) & ~np.isnan(now.values)
    if both.sum() < _LEAST_FOR_A_COLUMN or not then.blind_error:
        return np.inf
    if then.feature.kind == "category":
        renamed = {level: code for code, level in _renamed_levels(then, now).items()}
        codes = [renamed.get(level) or then.feature.code(level) for level in now.feature.levels]
        errors = np.array([OTHER, *codes, len(then.feature.levels) + 1])[now.codes] != then.codes
    else:
        errors = abs(now.numbers - then.numbers)[both]
    return float(errors.mean() / then.blind_error)


def _renamed_levels(then: _Witnessed, now: _Witnessed) -> dict[int, str]:
    """By old code, the new category that has its customers, and few others."""
    if not then.feature.kind == now.feature.kind == "category":
        return {}
    height, width = len(then.feature.levels) + 2, len(now.feature.levels) + 2
    counts = np.bincount(then.codes * width + now.codes, minlength=height * width)
    counts, renamed = counts.reshape(height, width), {}
    present = replace(then.feature, former=()) if then.feature.former else then.feature
    for code, level in enumerate(now.feature.levels, start=1):
        old = int(counts[:, code].argmax())
        if present.code(level) == OTHER and 1 <= old <= len(present.levels):
            either = max(counts[old].sum(), counts[:, code].sum())
            if counts[old, code] >= max(_SAME_CUSTOMERS * either, _LEAST_FOR_A_CATEGORY):
                renamed[old] = level
    return renamed


def _with_levels(feature: Feature, renamed: dict[int, str], column: pl.Series) -> Feature:
    """An old name keeps its code too, unless so many have it that it is a category of its own."""
    if not (renamed or feature.former):
        return feature
    counts = Counter({fold(level): count for level, count in zip(*tally(column), strict=True)})
    levels, former = list(feature.levels), list(feature.former)

    def has_given_way(old: str, new: str) -> bool:
        return counts[fold(old)] <= _STRAGGLERS * counts[fold(new)]

    for code, level in renamed.items():
        if has_given_way(levels[code - 1], level):
            former.append((levels[code - 1], code))
            levels[code - 1] = level
    kept = tuple((old, code) for old, code in former if has_given_way(old, levels[code - 1]))
    return replace(feature, levels=tuple(levels), former=kept)


def _notices(changes: list[tuple[str, str]]) -> list[Notice]:
    if not changes:
        return []
    listed = "; ".join(words for _, words in changes[:_LISTED])
    more = f"; and {len(changes) - _LISTED:,} more" if len(changes) > _LISTED else ""
    detail = (
        f"The same customers have the same values under new names, so the segments go on: {listed}"
        f"{more}. Use the new names when you score."
    )
    columns = list(dict.fromkeys(column for column, _ in changes))
    return [Notice(code="renamed", detail=detail, columns=columns, count=len(changes))]
