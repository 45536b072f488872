"""Jobs, their servers and files, and the replay cache."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _job_id(table: str) -> sa.Column:
    key = sa.ForeignKey("jobs.id", name=f"fk_{table}_job_id", ondelete="CASCADE")
    return sa.Column("job_id", sa.String, key, nullable=False)


def upgrade() -> None:
    op.create_table(
        "jobs",
        sa.Column("id", sa.String),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("status", sa.String(16), nullable=False, index=True),
        sa.Column("error", sa.String),
        sa.Column("created", sa.DateTime(timezone=True), nullable=False),
        sa.Column("finished", sa.DateTime(timezone=True)),
        sa.Column("report", sa.JSON, nullable=False),
        sa.Column("request", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
    )
    op.create_table(
        "server_runs",
        _job_id("server_runs"),
        sa.Column("position", sa.Integer),
        sa.Column("server", sa.String, nullable=False),
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("error", sa.String),
        sa.Column("hits", sa.Integer),
        sa.Column("seconds", sa.Double),
        sa.Column("cached", sa.Boolean, nullable=False),
        sa.Column("result_key", sa.String, index=True),
        sa.PrimaryKeyConstraint("job_id", "position", name="pk_server_runs"),
    )
    op.create_table(
        "cached_results",
        sa.Column("key", sa.String),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_cached_results"),
    )
    op.create_table(
        "job_files",
        sa.Column("id", sa.Integer),
        _job_id("job_files"),
        sa.Column("uploaded", sa.Boolean, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_job_files"),
    )
    op.create_index("ix_job_files_job_id", "job_files", ["job_id"])
