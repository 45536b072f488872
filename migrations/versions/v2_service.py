"""Workers, keys, server health, batches and shared work."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"
TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    for name in ("digest", "fingerprint", "batch", "idempotency", "submission"):
        op.add_column("jobs", sa.Column(name, sa.String))
    op.add_column("jobs", sa.Column("scope", sa.String, nullable=False, server_default=""))
    for name, default in (("priority", "1"), ("attempts", "0"), ("ranked", "-1")):
        op.add_column("jobs", sa.Column(name, sa.Integer, nullable=False, server_default=default))
    for name in ("created", "digest", "batch", "idempotency"):
        op.create_index(f"ix_jobs_{name}", "jobs", [name], unique=name == "idempotency")
    op.add_column("server_runs", sa.Column("remote", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("server_runs", sa.Column("sent_to", sa.String, nullable=False, server_default=""))
    op.create_table(
        "cache_uses",
        sa.Column("job_id", sa.String, sa.ForeignKey("jobs.id", name="fk_cache_uses_job_id", ondelete="CASCADE")),
        sa.Column("key", sa.String, index=True),
        sa.PrimaryKeyConstraint("job_id", "key", name="pk_cache_uses"),
    )
    op.execute(
        "INSERT INTO cache_uses SELECT DISTINCT job_id, result_key FROM server_runs WHERE result_key IS NOT NULL"
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.String),
        sa.Column("host", sa.String, nullable=False),
        sa.Column("library", sa.String),
        sa.Column("fingerprint", sa.String),
        sa.Column("heartbeat", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_workers"),
    )
    op.create_table(
        "api_keys",
        sa.Column("id", sa.String),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("digest", sa.String, nullable=False, index=True, unique=True),
        sa.Column("admin", sa.Boolean, nullable=False),
        sa.Column("created", TIME, nullable=False),
        sa.Column("revoked", TIME),
        sa.PrimaryKeyConstraint("id", name="pk_api_keys"),
    )
    op.create_table(
        "server_states",
        sa.Column("name", sa.String),
        sa.Column("enabled", sa.Boolean),
        sa.Column("ledger", sa.JSON, nullable=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("calls", "failures", "replays", "wins")),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("last_error", sa.String),
        sa.Column("last_failed", TIME),
        sa.PrimaryKeyConstraint("name", name="pk_server_states"),
    )
    op.create_table(
        "server_calls",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite")),
        sa.Column("server", sa.String, nullable=False, index=True),
        sa.Column("time", TIME, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("error", sa.String),
        sa.Column("probe", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_server_calls"),
    )
