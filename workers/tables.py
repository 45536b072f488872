"""The database's tables. A change here needs a migration."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, ClassVar

from sqlalchemy import JSON, BigInteger, DateTime, Dialect, ForeignKey, Integer, MetaData, String, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (Status.QUEUED, Status.RUNNING)
Serial = BigInteger().with_variant(Integer, "sqlite")


def now() -> datetime:
    return datetime.now(UTC)


class Text(TypeDecorator):
    """Any string: neither database takes a lone surrogate, nor PostgreSQL a NUL."""

    impl, cache_ok = String, True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "?").encode(errors="replace").decode()


class Time(TypeDecorator):
    """SQLite keeps no time zone."""

    impl, cache_ok = DateTime(timezone=True), True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(column_0_label)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {dict[str, Any]: JSON, datetime: Time, Status: String(16), str: Text}


class Job(Base):
    __tablename__ = "jobs"

    id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str]  # predict, replay, rank or secondary
    name: Mapped[str]
    status: Mapped[Status] = mapped_column(default=Status.QUEUED, index=True)
    error: Mapped[str | None]
    created: Mapped[datetime] = mapped_column(default=now, index=True)
    finished: Mapped[datetime | None]
    report: Mapped[dict[str, Any]] = mapped_column(default=dict)  # the result, less its models
    request: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    scope: Mapped[str] = mapped_column(default="")  # jobs share work only within one
    digest: Mapped[str | None] = mapped_column(index=True)  # equal for jobs that may share their whole result
    fingerprint: Mapped[str | None]  # of the worker that made the result, if it is fit to share
    batch: Mapped[str | None] = mapped_column(index=True)
    priority: Mapped[int] = mapped_column(default=1)  # the lowest goes first
    attempts: Mapped[int] = mapped_column(default=0)  # passes that began and never ended
    ranked: Mapped[int] = mapped_column(default=-1)  # how many remote servers had ended at the last ranking
    idempotency: Mapped[str | None] = mapped_column(index=True, unique=True)
    submission: Mapped[str | None]  # a hash of what was sent with that key
    servers: Mapped[list["ServerRun"]] = relationship(
        order_by="ServerRun.position", lazy="joined", passive_deletes="all"
    )

    @property
    def arrived(self) -> int:
        return sum(run.remote and run.status not in UNFINISHED for run in self.servers)

    @property
    def awaited(self) -> list["ServerRun"]:
        return [run for run in self.servers if run.remote and run.status in UNFINISHED]


class ServerRun(Base):
    __tablename__ = "server_runs"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    server: Mapped[str]
    status: Mapped[Status] = mapped_column(default=Status.QUEUED)
    error: Mapped[str | None]
    hits: Mapped[int | None]
    seconds: Mapped[float | None]
    cached: Mapped[bool] = mapped_column(default=False)
    result_key: Mapped[str | None] = mapped_column(index=True)
    remote: Mapped[bool] = mapped_column(default=False)
    sent_to: Mapped[str] = mapped_column(default="")  # hosts, with spaces between


class CachedResult(Base):
    """A server's answer, kept while a job refers to it and there is room."""

    __tablename__ = "cached_results"

    key: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes]


class CacheUse(Base):
    __tablename__ = "cache_uses"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True, index=True)


class JobFile(Base):
    """An upload, or a file of the result. The content is compressed with zlib."""

    __tablename__ = "job_files"

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), index=True)
    uploaded: Mapped[bool]
    name: Mapped[str]
    content: Mapped[bytes]


class Worker(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    host: Mapped[str]
    library: Mapped[str | None]
    fingerprint: Mapped[str | None]  # none until it has loaded
    heartbeat: Mapped[datetime]


class ApiKey(Base):
    __tablename__ = "api_keys"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    digest: Mapped[str] = mapped_column(index=True, unique=True)
    admin: Mapped[bool]
    created: Mapped[datetime] = mapped_column(default=now)
    revoked: Mapped[datetime | None]


class ServerState(Base):
    __tablename__ = "server_states"

    name: Mapped[str] = mapped_column(primary_key=True)
    enabled: Mapped[bool | None]  # the dashboard's word, over the settings
    ledger: Mapped[dict[str, Any]] = mapped_column(default=dict)
    calls: Mapped[int] = mapped_column(BigInteger, default=0)
    failures: Mapped[int] = mapped_column(BigInteger, default=0)
    seconds: Mapped[float] = mapped_column(default=0.0)
    replays: Mapped[int] = mapped_column(BigInteger, default=0)
    wins: Mapped[int] = mapped_column(BigInteger, default=0)
    last_error: Mapped[str | None]
    last_failed: Mapped[datetime | None]


class ServerCall(Base):
    """Tied to no job, so that it outlives one's deletion and says nothing of it."""

    __tablename__ = "server_calls"

    id: Mapped[int] = mapped_column(Serial, primary_key=True)
    server: Mapped[str] = mapped_column(index=True)
    time: Mapped[datetime] = mapped_column(default=now)
    seconds: Mapped[float]
    error: Mapped[str | None]
    probe: Mapped[bool]
