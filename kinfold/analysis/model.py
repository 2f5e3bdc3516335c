"""All that a fit leaves behind: enough to score customers and to continue a series."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import BinaryIO

import numpy as np
import polars as pl

from kinfold.analysis.archive import read_archive, write_archive
from kinfold.analysis.drift import Spread
from kinfold.analysis.options import Options
from kinfold.analysis.studies.log_scorer import LogScorer
from kinfold.analysis.studies.table_scorer import TableScorer
from kinfold.analysis.traits.naming import Name
from kinfold.cluster.landmarks import Indices, Labels
from kinfold.tables.readers import CustomerReader, PurchaseReader
from kinfold.tables.schema import Profile
from kinfold.tables.table import match_name


@dataclass(frozen=True)
class Model:
    """Immutable, and safe to share between threads.

    The segmenter holds the data of a few thousand customers, its landmarks. Their ids are kept
    so that they can be erased, and recognised by the next run of a series. Nobody else's are.
    """

    options: Options
    profile: Profile
    scorer: TableScorer | LogScorer
    keys: tuple[str, ...]  # of each label
    next_key: int
    names: dict[str, Name]  # by key
    spreads: tuple[Spread, ...]
    landmark_ids: tuple[str, ...]
    landmark_labels: Labels
    handed_down: Options | None = None  # what a series' next run inherits, if more than `options`

    @property
    def series_options(self) -> Options:
        return self.handed_down or self.options

    @cached_property
    def reader(self) -> CustomerReader | PurchaseReader:
        """Brings later input into the fitted shape."""
        fitted = {column.name: column for column in self.profile.columns}
        if isinstance(self.scorer, LogScorer):
            return PurchaseReader(fitted, self.options.columns, self.scorer.paths)
        features = [one.name for one in self.scorer.encoder.features]
        return CustomerReader(fitted, self.options.columns, self.options.churn.label, features)

    def save(self, file: BinaryIO) -> None:
        write_archive(self, file)

    @classmethod
    def load(cls, file: BinaryIO) -> "Model":
        """`file` must be seekable."""
        return read_archive(cls, file)

    def under_names(self, names: Sequence[str]) -> "Model":
        """For the next run of a series, whose file may have `Monthly Fee` for `monthly_fee`."""
        new = list(set(names).difference(column.name for column in self.profile.columns))
        return self.renamed(lambda name: name if name in names else match_name(name, new) or name)

    def renamed(self, new_name: Callable[[str], str]) -> "Model":
        scorer = self.scorer
        return replace(
            self,
            scorer=scorer.renamed(new_name) if isinstance(scorer, TableScorer) else scorer,
            spreads=tuple(replace(one, column=new_name(one.column)) for one in self.spreads),
        )

    def returned(self, ids: pl.Series) -> tuple[Indices, Indices]:
        """Which landmarks are among `ids`, and their rows there."""
        landmarks = pl.Series("id", self.landmark_ids, pl.String).to_frame().with_row_index("place")
        both = ids.to_frame("id").with_row_index("row").join(landmarks, on="id").sort("place")
        return both["place"].to_numpy().astype(np.intp), both["row"].to_numpy().astype(np.intp)

    def without(self, customer_id: str) -> "Model | None":
        """A copy that holds nothing of this customer, or None if this one does not."""
        if customer_id not in self.landmark_ids:
            return None
        erased = np.array([one == customer_id for one in self.landmark_ids])
        return replace(
            self,
            scorer=replace(self.scorer, segmenter=self.scorer.segmenter.without(erased)),  # type: ignore[arg-type]
            landmark_ids=tuple(compress(self.landmark_ids, ~erased)),
            landmark_labels=self.landmark_labels[~erased],
        )
