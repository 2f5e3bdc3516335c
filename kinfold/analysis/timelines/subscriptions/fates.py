"""What subscribers did in days that are past, measured as `Outlook` forecasts it."""

import numpy as np

from kinfold.analysis.timelines.subscriptions.calendar import due_by
from kinfold.analysis.timelines.subscriptions.outlook import Outlook
from kinfold.cluster.landmarks import Floats
from kinfold.tables.values.billing import MONTH
from kinfold.tables.values.coded import Mask


def left_between(outlook: Outlook, day: int, last: int) -> Mask:
    """Those whose spell of `day` had ended by `last`.

    Whoever had none, being on a trial or overdue, has left unless paying on `last` or still free.
    """
    history = outlook.history
    before, after = history.on(day), history.on(last)
    spell = np.where(before.paid_until > day, before.latest, after.latest)
    return np.where(after.has_paid, history.spell_end[spell] <= last, ~outlook.is_active)


def revenue_between(outlook: Outlook, day: int, last: int) -> Floats:
    """Each customer's, after `day` and up to `last`. NaN in a file without amounts."""
    history = outlook.history
    spans, billing = history.spans, history.billing
    cycle = np.nan_to_num(spans.cycle, nan=MONTH)
    final = np.minimum(spans.until - 1, last)
    if billing.is_prepaid:  # each row is a payment
        days = (billing.step or cycle) * ((spans.begin > day) & (spans.begin <= last))
    elif outlook.is_priced_by_period:
        days = cycle * (due_by(spans.begin, cycle, final) - due_by(spans.begin, cycle, day))
    else:
        days = final - np.maximum(spans.begin - 1, day)
    amounts = spans.monthly * days.clip(min=0) * spans.is_paid / MONTH
    if np.isnan(amounts).all():
        return np.full(len(history.starts) - 1, np.nan)
    return np.asarray(np.add.reduceat(np.nan_to_num(amounts), history.starts[:-1]))
