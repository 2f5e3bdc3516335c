"""Logs for the segmenter, and how two runs compare."""

from functools import partial

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

from kinfold.analysis.features import Encoder
from kinfold.analysis.segments.contract import Subjects
from kinfold.analysis.segments.log.fit import segment_log
from kinfold.analysis.segments.log.weighed import segment_by_spend
from kinfold.analysis.segments.params import LogParams
from kinfold.analysis.series import log_segments, weighed_segments
from kinfold.tables.prepare.prepared import Lines, Purchases


def log_of(frame, refunds=None):
    """`Purchases` from frames of a customer column and a path."""
    customer, *levels = frame.columns
    lines = frame.cast(pl.String).with_columns(is_purchase=True)
    if refunds is not None:
        lines = pl.concat([lines, refunds.cast(pl.String).with_columns(is_purchase=False)])
    ids = lines[customer].unique(maintain_order=True)
    paths = lines.select(levels).unique(maintain_order=True)
    lines = lines.join(paths.with_row_index("row"), on=levels, nulls_equal=True)
    number = pl.col(customer).cast(pl.Enum(ids)).to_physical().cast(pl.UInt32)
    columns = lines.select("is_purchase", customer=number, product="row")
    return Purchases(ids, Lines(**{it.name: it.to_numpy() for it in columns}), paths, [])


def subjects_of(purchases):
    return Subjects(Encoder(()), np.empty((len(purchases.ids), 0), np.float32), purchases)


def segment(frame, n_segments="auto", previous=None, seed=0, trees="sets", **params):
    """The result, and each customer's label by id."""
    log = frame if isinstance(frame, Purchases) else log_of(frame)
    series = log_segments if trees == "sets" else weighed_segments
    choices = {
        "n_segments": n_segments,
        "settings": LogParams.checked({"trees": trees} | params),
        "seed": seed,
        "start": previous and partial(series.carry_over, previous.segmenter),
    }
    if trees == "sets":
        result = segment_log(log, **choices)
    else:
        result = segment_by_spend(subjects_of(log), lambda _: None, insist=True, **choices)
    return result, dict(zip(log.ids, result.labels.tolist(), strict=True))


def place(segmenter, purchases):
    """The labels and the notices."""
    return segmenter.place(subjects_of(purchases))


def share_kept(before, after):
    """Of the customers in both runs, the share who stay together, under the best matching."""
    table = np.zeros((max(before.values()) + 1, max(after.values()) + 1))
    for customer in before.keys() & after.keys():
        table[before[customer], after[customer]] += 1
    return table[linear_sum_assignment(table, maximize=True)].sum() / table.sum()
