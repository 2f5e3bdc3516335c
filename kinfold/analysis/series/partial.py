"""Refusing a part of the history: most customers would drop out, and the rest would look new."""

import numpy as np
from numpy.typing import NDArray

from kinfold.errors import InvalidInput
from kinfold.tables.values.billing import YEAR
from kinfold.tables.values.dates import to_date
from kinfold.tables.values.flow import flow_start


def refuse_a_part(days: NDArray[np.integer], last_day: int, covered_before: int) -> None:
    """A file may cover half the days of the one before, and always eleven months."""
    first = flow_start(days)
    if (covered := last_day - first + 1) < min(covered_before / 2, YEAR - 31):
        raise InvalidInput(
            "partial_history",
            f"This file covers only the {covered:,} days from {to_date(first)}, and the series' "
            "last one covered far more. Each run needs the whole history, or customers without a "
            "line in these days would drop out. Add these lines to the end of the earlier file and "
            "send that, or use a new series. Days that are in both files count once.",
        )
