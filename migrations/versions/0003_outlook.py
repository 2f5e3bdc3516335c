"""Each customer's forecasts, stage, dates and carried cells, and the orders of a job's lists."""

import sqlalchemy as sa
from alembic import op
from kinfold.migrations.shapes import required

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for kind, names in (
        (sa.Double, ("value_at_risk", "expected_value", "expected_value_12m")),
        (sa.Integer, ("last_seen", "next_date", "as_of")),
        (sa.Text, ("lifecycle", "carried")),
    ):
        for name in names:
            op.add_column("assignments", sa.Column(name, kind))
    op.create_table(
        "orderings",
        required("job_pk", sa.Integer, primary_key=True),
        required("name", sa.Text, primary_key=True),
        required("part", sa.Integer, primary_key=True),
        required("tenant_pk", sa.Integer),
        required("positions", sa.LargeBinary),
    )
