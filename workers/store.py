"""Reading and writing jobs. Each method is one transaction, and may be repeated."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, delete, exists, func, insert, literal, select, tuple_, update
from sqlalchemy.orm import Session

from foldjury.errors import FoldjuryError
from foldjury.servers.result import ServerResult
from foldjury.structure.archives import InputFile
from foldjury.workers.database import Database
from foldjury.workers.tables import UNFINISHED, CachedResult, CacheUse, Job, JobFile, ServerRun, Status, now

NO_JOB = "there is no such job"
RESULT, BUNDLE = "result.npz", "bundle.npz"


class NotFoundError(FoldjuryError):
    """No such job, or no such file of it."""


class ConflictError(FoldjuryError):
    """The job is not in a state for that."""


def _file_rows(job_id: str, files: Iterable[tuple[str, bytes]], *, uploaded: bool) -> list[dict[str, Any]]:
    return [
        {
            "job_id": job_id,
            "uploaded": uploaded,
            "name": name,
            "content": zlib.compress(data, 0 if name.endswith(".npz") else 1),
        }
        for name, data in files
    ]


def advance(session: Session, job_id: str, *conditions: ColumnElement[bool], **values: Any) -> bool:
    """Change a job, unless it has ended or been deleted meanwhile."""
    statement = update(Job).where(Job.id == job_id, Job.status.in_(UNFINISHED), *conditions).values(**values)
    return session.scalar(statement.returning(Job.id)) is not None


def _run(job_id: str, position: int) -> ColumnElement[bool]:
    return (ServerRun.job_id == job_id) & (ServerRun.position == position)


def _results(job_id: str) -> ColumnElement[bool]:
    return (JobFile.job_id == job_id) & ~JobFile.uploaded


class Store:
    def __init__(self, database: Database) -> None:
        self.database, self.transaction = database, database.transaction

    def create(self, jobs: Sequence[tuple[Job, Sequence[InputFile]]]) -> None:
        """All, with their uploads, or none."""
        rows = [row for job, uploads in jobs for row in _file_rows(job.id, uploads, uploaded=True)]
        with self.transaction() as session:
            session.add_all(job for job, _ in jobs)
            session.flush()
            if rows:
                session.execute(insert(JobFile), rows)

    def job(self, job_id: str) -> Job:
        with self.transaction() as session:
            if job := session.get(Job, job_id):
                return job
        raise NotFoundError(NO_JOB)

    def jobs(self, *conditions: ColumnElement[bool], limit: int | None = None) -> Sequence[Job]:
        """Oldest first."""
        with self.transaction() as session:
            return (
                session.scalars(select(Job).where(*conditions).order_by(Job.created, Job.priority, Job.id).limit(limit))
                .unique()
                .all()
            )

    def page(self, status: Status | None, before: tuple[datetime, str] | None, limit: int) -> Sequence[Job]:
        """Newest first."""
        conditions = [Job.status == status] if status else []
        conditions += [tuple_(Job.created, Job.id) < before] if before else []
        with self.transaction() as session:
            return (
                session.scalars(select(Job).where(*conditions).order_by(Job.created.desc(), Job.id.desc()).limit(limit))
                .unique()
                .all()
            )

    def counts(self, statuses: Iterable[Status] = Status) -> dict[str, int]:
        with self.transaction() as session:
            rows = session.execute(
                select(Job.status, func.count()).where(Job.status.in_(list(statuses))).group_by(Job.status)
            )
            return dict.fromkeys(statuses, 0) | dict(rows.tuples().all())

    def request(self, job_id: str) -> dict[str, Any]:
        with self.transaction() as session:
            if request := session.scalar(select(Job.request).where(Job.id == job_id)):
                return request
        raise NotFoundError(NO_JOB)

    def files(self, job_id: str, *, uploaded: bool = False, name: str | None = None) -> Iterator[InputFile]:
        statement = select(JobFile.name, JobFile.content).where(JobFile.job_id == job_id, JobFile.uploaded == uploaded)
        with self.transaction() as session:
            rows = session.execute(
                (statement.where(JobFile.name == name) if name else statement).order_by(JobFile.id)
            ).all()
        return (InputFile(row.name, zlib.decompress(row.content)) for row in rows)

    def wanted(self, job_id: str) -> bool:
        with self.transaction() as session:
            return session.scalar(select(Job.status).where(Job.id == job_id)) in UNFINISHED

    def change(self, job_id: str, **values: Any) -> bool:
        with self.transaction() as session:
            return advance(session, job_id, **values)

    def start(self, job_id: str, position: int) -> bool:
        """Mark a job, and one of its servers, as running. False if the job is no longer wanted."""
        with self.transaction() as session:
            if wanted := advance(session, job_id, status=Status.RUNNING):
                session.execute(update(ServerRun).where(_run(job_id, position)).values(status=Status.RUNNING))
            return wanted

    def record(self, job_id: str, position: int, key: str, result: ServerResult, *, cached: bool) -> None:
        values = {"error": result.error, "hits": len(result.hits), "seconds": result.seconds, "cached": cached}
        values |= (
            {"status": Status.FAILED, "result_key": None}
            if result.error
            else {"status": Status.DONE, "result_key": key}
        )
        with self.transaction() as session:
            # Even a job that was cancelled meanwhile must say where its sequence went.
            if not advance(session, job_id, status=Status.RUNNING):
                values = {}
            session.execute(
                update(ServerRun).where(_run(job_id, position)).values(**values, sent_to=" ".join(result.sent_to))
            )

    def save(
        self, job_id: str, arrived: int, report: dict[str, Any], files: Iterable[tuple[str, bytes]], **ending: Any
    ) -> bool:
        """A ranking, unless one with as many servers is there already. `ending` makes it the final one."""
        rows = _file_rows(job_id, files, uploaded=False)
        with self.transaction() as session:
            if saved := advance(session, job_id, Job.ranked < arrived, ranked=arrived, report=report, **ending):
                session.execute(delete(JobFile).where(_results(job_id)))
                if rows:
                    session.execute(insert(JobFile), rows)
            return saved

    def copy(self, twin: Job, job_id: str) -> bool:
        """Finish a job with an identical one's result."""
        with self.transaction() as session:
            if not advance(
                session, job_id, status=Status.DONE, finished=now(), report=twin.report, fingerprint=twin.fingerprint
            ):
                return False
            files = select(literal(job_id), JobFile.uploaded, JobFile.name, JobFile.content).where(_results(twin.id))
            session.execute(delete(JobFile).where(_results(job_id)))
            if not session.scalars(
                insert(JobFile).from_select(["job_id", "uploaded", "name", "content"], files).returning(JobFile.id)
            ).all():
                session.rollback()  # the twin was deleted just now
                return False
            uses = select(literal(job_id), CacheUse.key).where(CacheUse.job_id == twin.id)
            session.execute(
                self.database.insert(CacheUse).from_select(["job_id", "key"], uses).on_conflict_do_nothing()
            )
            for run in twin.servers:
                values = {key: getattr(run, key) for key in ("status", "hits", "seconds", "result_key", "sent_to")}
                session.execute(update(ServerRun).where(_run(job_id, run.position)).values(**values, cached=True))
            return True

    def stop(self, job_id: str, status: Status, error: str | None = None) -> None:
        with self.transaction() as session:
            if advance(session, job_id, status=status, finished=now(), error=error):
                waiting = (ServerRun.job_id == job_id) & ServerRun.status.in_(UNFINISHED)
                session.execute(update(ServerRun).where(waiting).values(status=Status.CANCELLED))

    def reopen(self, job_id: str) -> None:
        """Queue a failed or cancelled job again."""
        values: dict[str, Any] = {
            "status": Status.QUEUED,
            "error": None,
            "finished": None,
            "attempts": 0,
            "ranked": -1,
            "report": {},
        }
        with self.transaction() as session:
            ended = (Job.id == job_id) & Job.status.in_([Status.FAILED, Status.CANCELLED])
            if not session.scalar(update(Job).where(ended).values(**values).returning(Job.id)):
                raise ConflictError(
                    f"only a failed or cancelled job can be retried; this one is {self.job(job_id).status}"
                )
            undone = (ServerRun.job_id == job_id) & (ServerRun.status != Status.DONE)
            session.execute(update(ServerRun).where(undone).values(status=Status.QUEUED, error=None))

    def delete(self, job_id: str) -> None:
        """With the cached results that no other job uses."""
        with self.transaction() as session:
            # The job's row first, so that a step cannot add to the cache after this has looked.
            if not session.scalar(
                update(Job).where(Job.id == job_id).values(status=Status.CANCELLED).returning(Job.id)
            ):
                raise NotFoundError(NO_JOB)
            keys = session.scalars(delete(CacheUse).where(CacheUse.job_id == job_id).returning(CacheUse.key)).all()
            session.execute(delete(Job).where(Job.id == job_id))
            session.execute(
                delete(CachedResult).where(
                    CachedResult.key.in_(keys), ~exists().where(CacheUse.key == CachedResult.key)
                )
            )
