"""Schedules and their runs, related tables, appends, and syncs to a table."""

import sqlalchemy as sa
from alembic import op
from kinfold.migrations.shapes import create_resource, required

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    create_resource(
        "schedules",
        required("connection_id", sa.Text),
        required("queries", sa.JSON),
        required("cron", sa.Text),
        required("timezone", sa.Text),
        sa.Column("series", sa.Text),
        required("options", sa.JSON),
        required("enabled", sa.Boolean),
        sa.Column("due", sa.Double, index=True),
        sa.Column("last_job_id", sa.Text),
    )
    op.add_column("jobs", required("related_dataset_ids", sa.JSON, server_default="[]"))
    op.add_column("jobs", sa.Column("schedule_id", sa.Text))
    op.add_column("jobs", sa.Column("source", sa.JSON))
    op.create_index(None, "jobs", ["schedule_id", "status"])
    op.add_column("datasets", sa.Column("schedule_id", sa.Text))
    op.add_column("datasets", sa.Column("origin_id", sa.Text))
    op.add_column("datasets", sa.Column("asked_kind", sa.Text))
    op.add_column("connections", required("table_job_pk", sa.Integer, server_default="0"))
