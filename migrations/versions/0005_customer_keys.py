"""`assignments.customer_id` holds the id as it is compared, and `written_id` any other spelling."""

import polars as pl
import sqlalchemy as sa
from alembic import op

from kinfold.tables.values.ids import id_keys

revision = "0005"
down_revision = "0004"

_JOBS = sa.text(
    "SELECT DISTINCT job_pk FROM assignments WHERE customer_id LIKE '%@%' "
    "OR customer_id LIKE '%.0' OR customer_id LIKE '%,0'"
)
_IDS = sa.text("SELECT position, customer_id FROM assignments WHERE job_pk = :job")
_REWRITE = sa.text(
    "UPDATE assignments SET customer_id = :key, written_id = :id "
    "WHERE job_pk = :job AND position = :position"
)


def upgrade() -> None:
    op.add_column("assignments", sa.Column("written_id", sa.Text))
    connection = op.get_bind()
    for job in connection.scalars(_JOBS).all():
        found = [tuple(row) for row in connection.execute(_IDS, {"job": job})]
        rows = pl.DataFrame(found, {"position": pl.Int64, "id": pl.String}, orient="row")
        key, is_changed = pl.col("key"), pl.col("key") != pl.col("id")
        rows = rows.with_columns(key=id_keys(rows["id"]), job=job).sort(is_changed, "position")
        # Earlier jobs may hold one person twice, and the keys of a job must differ.
        again = pl.concat_str(key, "position", separator="\x1f")
        rows = rows.with_columns(key=pl.when(key.is_first_distinct()).then(key).otherwise(again))
        for batch in rows.filter(is_changed).iter_slices():
            connection.execute(_REWRITE, batch.to_dicts())
