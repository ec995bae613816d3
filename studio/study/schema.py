"""The store's tables. Every change here needs a migration in migrations/versions."""

import sqlalchemy as sa

metadata = sa.MetaData()

studies = sa.Table(
    "studies",
    metadata,
    sa.Column("address", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("mode", sa.Text, nullable=False),
    sa.Column("methods", sa.JSON, nullable=False),
    sa.Column("cases", sa.JSON, nullable=False),
    sa.Column("settings", sa.JSON, nullable=False),
    sa.Column("seats_taken", sa.Integer, nullable=False),
)

stimuli = sa.Table(
    "stimuli",
    metadata,
    sa.Column("study", sa.Text, sa.ForeignKey("studies.address"), primary_key=True),
    sa.Column("case_index", sa.Integer, primary_key=True),
    sa.Column("role", sa.Text, primary_key=True),  # "content", "style" or a method's index
    sa.Column("png", sa.LargeBinary, nullable=False),
)

participants = sa.Table(
    "participants",
    metadata,
    sa.Column("ticket", sa.Text, primary_key=True),
    sa.Column("study", sa.Text, sa.ForeignKey("studies.address"), nullable=False),
    sa.Column("identity", sa.Text, nullable=False),
    sa.Column("seat", sa.Integer, nullable=False),  # the zero-based registration index
    sa.Column("prolific_id", sa.Text, nullable=False),
    sa.Column("language", sa.Text, nullable=False),
    sa.Column("consent", sa.Text, nullable=False),
    sa.Column("consented_at", sa.Double, nullable=False),  # Unix time in seconds, like answered_at
    sa.Column("comment", sa.Text),  # null until the participant finishes
    sa.UniqueConstraint("study", "identity"),
    sa.UniqueConstraint("study", "seat"),
)

answers = sa.Table(
    "answers",
    metadata,
    sa.Column("ticket", sa.Text, sa.ForeignKey("participants.ticket"), primary_key=True),
    sa.Column("step", sa.Integer, primary_key=True),
    sa.Column("case_index", sa.Integer, nullable=False),
    sa.Column("criterion", sa.Text, nullable=False),
    sa.Column("shown", sa.JSON, nullable=False),  # the method's index at each position
    sa.Column("given", sa.JSON, nullable=False),  # the rank or score at each position
    sa.Column("passed", sa.Boolean),  # null unless it is an attention check
    sa.Column("answered_at", sa.Double, nullable=False),
)
