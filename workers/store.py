"""Reading and writing jobs. Each method is one transaction, and may be repeated."""

import secrets
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Engine, delete, exists, insert, select, update
from sqlalchemy.orm import Session, sessionmaker

from foldjury.errors import FoldjuryError
from foldjury.servers.result import ServerResult
from foldjury.structure.archives import InputFile
from foldjury.workers.tables import UNFINISHED, CachedResult, Job, JobFile, ServerRun, Status, now

NO_JOB = "there is no such job"


class NotFoundError(FoldjuryError):
    """No such job, or no such file of it."""


def _file_rows(job_id: str, files: Iterable[tuple[str, bytes]], *, uploaded: bool) -> list[dict[str, Any]]:
    return [
        {"job_id": job_id, "uploaded": uploaded, "name": name, "content": zlib.compress(data, 1)}
        for name, data in files
    ]


def _advance(session: Session, job_id: str, **values: Any) -> bool:
    """Change a job, unless it has ended or been deleted meanwhile."""
    statement = update(Job).where(Job.id == job_id, Job.status.in_(UNFINISHED)).values(**values).returning(Job.id)
    return session.scalar(statement) is not None


def _run(job_id: str, position: int) -> ColumnElement[bool]:
    return (ServerRun.job_id == job_id) & (ServerRun.position == position)


class Store:
    def __init__(self, engine: Engine) -> None:
        self.transaction = sessionmaker(engine, expire_on_commit=False).begin

    def create(
        self, kind: str, name: str, request: dict[str, Any], servers: Sequence[str], uploads: Sequence[InputFile]
    ) -> Job:
        runs = [ServerRun(position=position, server=server) for position, server in enumerate(servers)]
        job = Job(id=secrets.token_hex(16), kind=kind, name=name, request=request, servers=runs)
        rows = _file_rows(job.id, uploads, uploaded=True)
        with self.transaction() as session:
            session.add(job)
            session.flush()
            if rows:
                session.execute(insert(JobFile), rows)
        return job

    def job(self, job_id: str) -> Job:
        with self.transaction() as session:
            if job := session.get(Job, job_id):
                return job
        raise NotFoundError(NO_JOB)

    def request(self, job_id: str) -> dict[str, Any]:
        with self.transaction() as session:
            if request := session.scalar(select(Job.request).where(Job.id == job_id)):
                return request
        raise NotFoundError(NO_JOB)

    def unfinished(self) -> Sequence[str]:
        with self.transaction() as session:
            return session.scalars(select(Job.id).where(Job.status.in_(UNFINISHED)).order_by(Job.created)).all()

    def files(self, job_id: str, *, uploaded: bool = False, name: str | None = None) -> Iterator[InputFile]:
        statement = select(JobFile.name, JobFile.content).where(JobFile.job_id == job_id, JobFile.uploaded == uploaded)
        with self.transaction() as session:
            rows = session.execute(
                (statement.where(JobFile.name == name) if name else statement).order_by(JobFile.id)
            ).all()
        return (InputFile(row.name, zlib.decompress(row.content)) for row in rows)

    def start(self, job_id: str, position: int | None = None) -> bool:
        """Mark a job, and one of its servers, as running. False if the job is no longer wanted."""
        with self.transaction() as session:
            if (wanted := _advance(session, job_id, status=Status.RUNNING)) and position is not None:
                session.execute(update(ServerRun).where(_run(job_id, position)).values(status=Status.RUNNING))
            return wanted

    def cached(self, key: str) -> ServerResult | None:
        with self.transaction() as session:
            row = session.get(CachedResult, key)
        return ServerResult.from_bytes(row.content) if row else None

    def record(self, job_id: str, position: int, key: str, result: ServerResult, *, cached: bool) -> None:
        """A failure is not cached, so that the next job tries again."""
        with self.transaction() as session:
            if not _advance(session, job_id, status=Status.RUNNING):
                return
            if not result.error and not session.scalar(select(exists().where(CachedResult.key == key))):
                session.add(CachedResult(key=key, content=result.to_bytes()))
            values = {"error": result.error, "hits": len(result.hits), "seconds": result.seconds, "cached": cached}
            values |= {"status": Status.FAILED} if result.error else {"status": Status.DONE, "result_key": key}
            session.execute(update(ServerRun).where(_run(job_id, position)).values(**values))

    def finish(self, job_id: str, report: dict[str, Any], files: Iterable[tuple[str, str]]) -> None:
        rows = _file_rows(job_id, ((name, text.encode()) for name, text in files), uploaded=False)
        with self.transaction() as session:
            if _advance(session, job_id, status=Status.DONE, finished=now(), report=report):
                session.execute(insert(JobFile), rows)

    def stop(self, job_id: str, status: Status, error: str | None = None) -> None:
        with self.transaction() as session:
            if _advance(session, job_id, status=status, finished=now(), error=error):
                waiting = (ServerRun.job_id == job_id) & ServerRun.status.in_(UNFINISHED)
                session.execute(update(ServerRun).where(waiting).values(status=Status.CANCELLED))

    def delete(self, job_id: str) -> None:
        """With the cached results that no other job uses."""
        with self.transaction() as session:
            keys = session.scalars(
                delete(ServerRun).where(ServerRun.job_id == job_id).returning(ServerRun.result_key)
            ).all()
            if not session.scalar(delete(Job).where(Job.id == job_id).returning(Job.id)):
                raise NotFoundError(NO_JOB)
            used = exists().where(ServerRun.result_key == CachedResult.key)
            session.execute(delete(CachedResult).where(CachedResult.key.in_(keys), ~used))
