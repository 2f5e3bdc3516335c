"""One business in every shape of file, and how a result compares with its future."""

import polars as pl
from sklearn.metrics import roc_auc_score

from kinfold.samples.subscriptions import TODAY

LATER = ["last_login", "total_paid"]


def without_notices(business, day=TODAY):
    """An all-time table in which an end date is written only once it has come."""
    ended = pl.when(pl.col("cancel_date") <= day).then("cancel_date")
    return business.subscribers(day).with_columns(ended)


def bare_invoices(business, day=TODAY):
    return business.invoices(day).drop("period_end", "billing_interval")


def flagless_panel(business, day=TODAY):
    return business.months(day).filter(churned=0).drop("churned")


DATED = {
    "all-time": (without_notices, "spells"),
    "invoices": (lambda business, day=TODAY: business.invoices(day), "periods"),
    "bare invoices": (bare_invoices, "periods"),
    "panel": (lambda business, day=TODAY: business.months(day), "panel"),
    "panel without a flag": (flagless_panel, "panel"),
}
SHAPES = DATED | {
    "status": (lambda business, day=TODAY: business.subscribers(day).drop("cancel_date"), "status")
}


def against(result, future):
    """The AUC among paying customers, the leavers expected over the real ones, and those rows."""
    paying = future.join(result.assignments, on="customer_id")
    assert paying.height == future.height
    risks, left = paying["churn_risk"], paying["left"]
    return roc_auc_score(left, risks), risks.sum() / left.sum(), paying


def row_of(result, customer):
    return result.assignments.filter(customer_id=customer).row(0, named=True)


def records(frame):
    return frame.with_columns(pl.col(pl.Date).cast(pl.String)).to_dicts()
