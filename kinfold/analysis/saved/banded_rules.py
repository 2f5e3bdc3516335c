"""The segment rules of format 1. They are no longer fitted, but stored ones are still applied."""

from dataclasses import dataclass

import numpy as np

from kinfold.analysis.features import Values
from kinfold.analysis.segments.table.rules import Rules
from kinfold.analysis.segments.table.space import FeatureSpace
from kinfold.analysis.segments.table.tree import Tree
from kinfold.cluster.landmarks import Floats, Indices, Labels

_BLOCK = 8192  # rows turned into points at a time, to bound the memory


@dataclass(frozen=True)
class RiskBands:
    """An approximation of the churn risk, `slopes` · point + `steps`[leaf], cut at `edges`."""

    space: FeatureSpace
    slopes: Floats
    tree: Tree
    steps: Floats
    edges: Floats

    def band(self, values: Values) -> Indices:
        """Each row's band, from 0 for the lowest risk."""
        risks = self.steps[self.tree.leaves(values)]
        for first in range(0, len(values), _BLOCK):
            rows = slice(first, first + _BLOCK)
            risks[rows] += np.einsum("ij,j", self.space.points(values[rows]), self.slopes)
        return np.searchsorted(self.edges, risks)


@dataclass(frozen=True)
class BandedRules(Rules):
    """Rules whose `segments` have a row for each leaf and a column for each band of risk."""

    bands: RiskBands

    def label(self, values: Values) -> Labels:
        return self.segments[self.tree.leaves(values), self.bands.band(values)]
