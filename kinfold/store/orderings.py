"""A job's positions in each order in which it can be listed.

Results never change, so each order is kept as packed numbers. An index for each would make saving
a job much slower, and say no more.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sqlalchemy import insert

from kinfold.analysis.ordering import ORDERS, Order, rows_in
from kinfold.store.models import Job, Ordering
from kinfold.store.scope import Scope

Positions = NDArray[np.int32]

_PART = 8192  # positions in a row
_PACKED = np.dtype("<i4")


def write(scope: Scope, job_pk: int, rows: pl.DataFrame) -> None:
    """`rows` are assignments with their `position`."""
    for order in ORDERS:
        positions = rows["position"].gather(rows_in(order, rows)).to_numpy().astype(_PACKED)
        same = {"tenant_pk": scope.tenant_pk, "job_pk": job_pk, "name": order}
        parts = [
            same | {"part": start // _PART, "positions": positions[start : start + _PART].tobytes()}
            for start in range(0, len(positions) or 1, _PART)
        ]
        scope.session.connection().execute(insert(Ordering), parts)


def exist(scope: Scope, job: Job) -> bool:
    """The first release kept none."""
    parts = scope.select(Ordering, Ordering.job_pk == job.pk).with_only_columns(Ordering.part)
    return scope.session.scalar(parts.limit(1)) is not None


def read(scope: Scope, job: Job, order: Order, start: int, count: int) -> Positions:
    """Up to `count` positions, from place `start` on. Those of erased customers are among them."""
    within = Ordering.part.between(start // _PART, (start + count - 1) // _PART)
    query = scope.select(Ordering, Ordering.job_pk == job.pk, Ordering.name == order, within)
    parts = scope.session.scalars(
        query.with_only_columns(Ordering.positions).order_by(Ordering.part)
    )
    return np.frombuffer(b"".join(parts), _PACKED)[start % _PART :][:count]
