"""Servers' results, for replay."""

from sqlalchemy import delete, exists, func, select

from foldjury.servers.result import ServerResult
from foldjury.workers.database import Database
from foldjury.workers.store import advance
from foldjury.workers.tables import UNFINISHED, CachedResult, CacheUse, Job, Status


class Cache:
    def __init__(self, database: Database) -> None:
        self.database = database

    def get(self, job_id: str, key: str) -> tuple[ServerResult | None, bool]:
        """The result, and whether the job has used it already."""
        used = exists().where(CacheUse.job_id == job_id, CacheUse.key == key)
        with self.database.transaction() as session:
            row = session.execute(select(CachedResult.content, used).where(CachedResult.key == key)).first()
        return (ServerResult.from_bytes(row[0]), row[1]) if row else (None, False)

    def put(self, job_id: str, key: str, result: ServerResult) -> None:
        content, insert = result.to_bytes(), self.database.insert
        with self.database.transaction() as session:
            if advance(session, job_id, status=Status.RUNNING):
                session.execute(
                    insert(CachedResult)
                    .values(key=key, content=content)
                    .on_conflict_do_update(index_elements=["key"], set_={"content": content})
                )
                session.execute(insert(CacheUse).values(job_id=job_id, key=key).on_conflict_do_nothing())

    def size(self) -> int:
        with self.database.transaction() as session:
            return session.scalars(select(func.coalesce(func.sum(func.length(CachedResult.content)), 0))).one()

    def trim(self, limit: int) -> None:
        """To `limit` bytes, by the last use. What an unfinished job has used stays; a finished job needs none of it."""
        if (excess := self.size() - limit) <= 0:
            return
        busy = select(CacheUse.key).join(Job).where(Job.status.in_(UNFINISHED))
        last = select(CacheUse.key, func.max(Job.created).label("time")).join(Job).group_by(CacheUse.key).subquery()
        oldest = select(CachedResult.key, func.length(CachedResult.content)).outerjoin(
            last, last.c.key == CachedResult.key
        )
        with self.database.transaction() as session:
            keys = list[str]()
            for key, size in session.execute(
                oldest.where(CachedResult.key.not_in(busy)).order_by(last.c.time.nulls_first()).limit(20_000)
            ).all():
                if excess > 0:
                    keys.append(key)
                    excess -= size
            session.execute(delete(CachedResult).where(CachedResult.key.in_(keys), CachedResult.key.not_in(busy)))
            session.execute(
                delete(CacheUse).where(CacheUse.key.in_(keys), ~exists().where(CachedResult.key == CacheUse.key))
            )
