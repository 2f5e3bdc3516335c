"""What a model remembers of its related tables, so that later ones are read the same way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kinfold.analysis.describe.columns import table_conditions
from kinfold.analysis.describe.conditions import Condition, Sample
from kinfold.analysis.features import Feature, Values
from kinfold.analysis.forecast.reasons import Wording, feature_wording
from kinfold.analysis.related.gauge import Gauge, Measure
from kinfold.cluster.landmarks import Indices
from kinfold.tables.related.dated import needed_columns
from kinfold.tables.related.link import Link
from kinfold.tables.schema import Column, Profile


@dataclass(frozen=True)
class Source:
    """One related table. A log's own columns about its customers are one too, with no name."""

    link: Link
    profile: Profile
    gauge: Gauge | None = None
    unused: tuple[str, ...] = ()  # of the gauge's measures
    idle: tuple[
        str, ...
    ] = ()  # attributes that say nothing of leaving, and shape no log's segments

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {column.name: column for column in self.profile.columns}

    @cached_property
    def measures(self) -> tuple[Measure, ...]:
        every = self.gauge.measures if self.gauge else ()
        return tuple(it for it in every if it.name not in self.unused)

    @property
    def is_used(self) -> bool:
        return bool(self.measures or self.link.attributes)

    @property
    def needed(self) -> list[str]:
        """The columns that later rows must have."""
        return needed_columns(self.link, self.profile) if self.gauge else self.link.columns


Sources = tuple[Source, ...]


def measures_of(sources: Sources) -> dict[str, Measure]:
    return {it.name: it for source in sources for it in source.measures}


def summaries(features: Sequence[Feature], sources: Sources) -> dict[int, Feature]:
    """By their places, the features less the finer measures of dated tables."""
    finer = {name for name, it in measures_of(sources).items() if not it.is_summary}
    return {at: it for at, it in enumerate(features) if it.name not in finer}


def related_wording(features: Sequence[Feature], sources: Sources) -> Wording:
    """`feature_wording`, but a dated table's measures have their own words."""
    plain, measures = feature_wording(tuple(features)), measures_of(sources)
    own: dict[int, Callable[[float], str]] = {
        at: measures[it.name].word for at, it in enumerate(features) if it.name in measures
    }
    return lambda column, value: own[column](value) if column in own else plain(column, value)


def related_themes(features: Sequence[Feature], sources: Sources, first: int = 0) -> Indices:
    """The `themes` of `explain` for these columns, whose places begin at `first`."""
    measures, pools = measures_of(sources), dict[str, int]()
    themes = [
        ~pools.setdefault(measures[it.name].subject, at) if it.name in measures else at
        for at, it in enumerate(features, first)
    ]
    return np.array(themes, np.intp)


def related_conditions(
    features: Sequence[Feature],
    values: Values,
    sample: Sample,
    sources: Sources,
    day: int | None = None,
) -> list[Condition]:
    """`table_conditions`, but of a dated table only on its summaries, and not on their blanks."""
    measures, column = measures_of(sources), {it.name: at for at, it in enumerate(features)}
    shown = summaries(features, sources)
    values = values[sample.rows]
    drawn = replace(sample, rows=np.arange(len(values)))
    conditions = table_conditions(tuple(shown.values()), values[:, list(shown)], drawn, day)
    kept = []
    for condition in conditions:
        if measure := measures.get(condition.column):
            held = values[condition.holds, column[measure.name]]
            if np.isnan(held).any() or (measure.is_trend and not _direction(held)):
                continue
            if measure.is_trend:
                condition = replace(condition, phrase=f"{_direction(held)} {measure.subject}")
        kept.append(condition)
    return kept


def _direction(percentages: Values) -> str | None:
    """What is true of them all, if anything."""
    low, high = percentages.min(initial=np.inf), percentages.max(initial=0)
    if high <= 80:
        return "falling"
    return "rising" if low >= 120 else "steady" if low >= 70 else None
