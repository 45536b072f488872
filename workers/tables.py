"""The database's tables. A change here needs a migration."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, ClassVar

from sqlalchemy import JSON, DateTime, ForeignKey, MetaData, String
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (Status.QUEUED, Status.RUNNING)


def now() -> datetime:
    return datetime.now(UTC)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(column_0_label)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {dict[str, Any]: JSON, datetime: DateTime(timezone=True), Status: String(16)}


class Job(Base):
    __tablename__ = "jobs"

    id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str]  # predict or rank
    name: Mapped[str]
    status: Mapped[Status] = mapped_column(default=Status.QUEUED, index=True)
    error: Mapped[str | None]
    created: Mapped[datetime] = mapped_column(default=now)
    finished: Mapped[datetime | None]
    report: Mapped[dict[str, Any]] = mapped_column(default=dict)  # the result, less its models
    request: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    servers: Mapped[list["ServerRun"]] = relationship(
        order_by="ServerRun.position", lazy="selectin", passive_deletes="all"
    )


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


class CachedResult(Base):
    """A server's answer, kept for as long as a job refers to it."""

    __tablename__ = "cached_results"

    key: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes]


class JobFile(Base):
    """An upload, or a file of the result. The content is compressed with zlib."""

    __tablename__ = "job_files"

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), index=True)
    uploaded: Mapped[bool]
    name: Mapped[str]
    content: Mapped[bytes]
