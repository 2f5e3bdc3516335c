"""Related tables as further columns, after those that a shape of data has of its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from kinfold.analysis.describe.conditions import Condition, Sample
from kinfold.analysis.features import Encoder, Feature, Values, fit_encoder
from kinfold.analysis.forecast.reasons import Wording
from kinfold.analysis.related.related import Related
from kinfold.analysis.related.sources import related_conditions, related_wording
from kinfold.cluster.landmarks import Indices


@dataclass(frozen=True)
class Extras:
    """The attributes, and then the measures."""

    related: Related
    encoder: Encoder  # of the attributes
    attributes: Values

    @classmethod
    def of(cls, related: Related, encoder: Encoder | None = None) -> "Extras":
        """With this `encoder`, or else with one that is fitted to them."""
        if not (columns := related.attributes()):
            return cls(related, Encoder(()), np.empty((related.customers, 0), np.float32))
        frame = pl.DataFrame(columns)
        encoder = encoder or fit_encoder(frame)
        values, notices = encoder.encode(frame)
        return cls(related.without((), notices), encoder, values)

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return (*self.encoder.features, *(Feature(it, "number") for it in self.related.measures))

    @cached_property
    def wording(self) -> Wording:
        return related_wording(self.features, self.related.sources)

    def conditions(self, values: Values, sample: Sample, day: int) -> list[Condition]:
        """`values` are what `after` gave."""
        own = values[:, values.shape[1] - len(self.features) :]
        return related_conditions(self.features, own, sample, self.related.sources, day)

    def after(self, own: Values, day: int, customers: Indices | None = None) -> Values:
        """`own` has a row for each of `customers`, or for everyone."""
        if not self.features:
            return own
        attributes = self.attributes if customers is None else self.attributes[customers]
        return np.hstack([own, attributes, self.related.measure(day, customers)])


NO_EXTRAS = Extras.of(Related())
