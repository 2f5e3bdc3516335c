"""Made-up tables, segmented the way a job does it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from kinfold.analysis.features import Encoder, fit_encoder
from kinfold.analysis.forecast.learner.model import fit_risk
from kinfold.analysis.segments.contract import Segmentation
from kinfold.analysis.segments.table.fit import segment_table
from kinfold.analysis.series.table_segments import carry_over
from kinfold.samples import customer_table


@dataclass
class Run:
    encoder: Encoder
    values: np.ndarray
    segmentation: Segmentation

    @property
    def labels(self):
        return self.segmentation.labels

    @property
    def segmenter(self):
        return self.segmentation.segmenter

    @property
    def count(self):
        return len(self.segmentation.quality.sizes)

    def assign(self, frame):
        return self.segmenter.assign(self.encoder.encode(frame)[0])


def subscribers(size, seed=0, labelled=True):
    table = customer_table(size, seed).with_columns(churn=pl.col("churn") == "Yes")
    return table.drop("customer_id", *([] if labelled else ["churn"]))


def segment(frame, n_segments="auto", previous=None, **params):
    """Steered by a freshly fitted risk if `frame` has a churn column."""
    encoder = fit_encoder(frame.drop("churn", strict=False), previous and previous.encoder)
    values, risk = encoder.encode(frame)[0], None
    if "churn" in frame.columns:
        categorical = np.array([feature.kind == "category" for feature in encoder.features])
        outcome = frame["churn"].cast(pl.Float64).to_numpy()
        risk = fit_risk(values, categorical, outcome, 0).model.predict(values)
    segmentation = segment_table(
        encoder,
        values,
        lambda rows: None if risk is None else risk[rows],
        n_segments=n_segments,
        params=params,
        seed=0,
        start=previous and partial(carry_over, previous.segmenter),
    )
    return Run(encoder, values, segmentation)
