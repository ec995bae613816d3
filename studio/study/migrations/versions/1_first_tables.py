"""Format 1: studies, their stimuli, participants and answers."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "studies",
        sa.Column("address", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("mode", sa.Text, nullable=False),
        sa.Column("methods", sa.JSON, nullable=False),
        sa.Column("cases", sa.JSON, nullable=False),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("seats_taken", sa.Integer, nullable=False),
    )
    op.create_table(
        "stimuli",
        sa.Column("study", sa.Text, sa.ForeignKey("studies.address"), primary_key=True),
        sa.Column("case_index", sa.Integer, primary_key=True),
        sa.Column("role", sa.Text, primary_key=True),
        sa.Column("png", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "participants",
        sa.Column("ticket", sa.Text, primary_key=True),
        sa.Column("study", sa.Text, sa.ForeignKey("studies.address"), nullable=False),
        sa.Column("identity", sa.Text, nullable=False),
        sa.Column("seat", sa.Integer, nullable=False),
        sa.Column("prolific_id", sa.Text, nullable=False),
        sa.Column("language", sa.Text, nullable=False),
        sa.Column("consent", sa.Text, nullable=False),
        sa.Column("consented_at", sa.Double, nullable=False),
        sa.Column("comment", sa.Text),
        sa.UniqueConstraint("study", "identity"),
        sa.UniqueConstraint("study", "seat"),
    )
    op.create_table(
        "answers",
        sa.Column("ticket", sa.Text, sa.ForeignKey("participants.ticket"), primary_key=True),
        sa.Column("step", sa.Integer, primary_key=True),
        sa.Column("case_index", sa.Integer, nullable=False),
        sa.Column("criterion", sa.Text, nullable=False),
        sa.Column("shown", sa.JSON, nullable=False),
        sa.Column("given", sa.JSON, nullable=False),
        sa.Column("passed", sa.Boolean),
        sa.Column("answered_at", sa.Double, nullable=False),
    )
