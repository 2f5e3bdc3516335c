"""Campaigns."""

import sqlalchemy as sa
from kinfold.migrations.shapes import create_resource, required

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    create_resource(
        "campaigns",
        required("name", sa.Text),
        required("series_pk", sa.Integer, sa.ForeignKey("series.pk"), index=True),
        required("job_id", sa.Text),
        required("start_job_id", sa.Text),
        required("starts_on", sa.Date),
        required("horizon_days", sa.Integer),
        required("treated", sa.Integer),
        required("control", sa.Integer),
        required("expected_churn", sa.Double),
        required("smallest_effect", sa.Double),
        required("warnings", sa.JSON),
        required("members", sa.LargeBinary),
        sa.Column("result", sa.JSON),
        sa.Column("result_job_id", sa.Text),
    )
