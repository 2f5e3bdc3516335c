"""What each customer's leaving would cost, and their stage."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("assignments", sa.Column("value_at_risk", sa.Double))
    op.add_column("assignments", sa.Column("lifecycle", sa.Text))
