"""What is known of each server and each worker."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from foldjury.errors import without_sequences
from foldjury.servers.registry import installed, is_remote
from foldjury.settings import Settings
from foldjury.workers.database import Database
from foldjury.workers.tables import ServerCall, ServerState, Worker, now

SILENT = timedelta(seconds=30)  # after which a worker counts as dead
KEPT_CALLS, SHOWN_CALLS = 500_000, 60


class Health:
    """Also the ledger through which all workers share the remote services' limits."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self.database, self.settings = database, settings

    def _change(self, session: Session, name: str, **values: Any) -> dict[str, Any]:
        """Locks the row, and gives its ledger."""
        statement = update(ServerState).where(ServerState.name == name).values(**values).returning(ServerState.ledger)
        if (ledger := session.scalar(statement)) is None:
            session.execute(self.database.insert(ServerState).values(name=name).on_conflict_do_nothing())
            ledger = session.scalars(statement).one()
        return ledger

    @contextmanager
    def entry(self, name: str) -> Iterator[dict[str, Any]]:
        with self.database.transaction() as session:
            yield (record := self._change(session, name, calls=ServerState.calls))
            self._change(session, name, ledger=record)

    def record(self, name: str, seconds: float, error: str | None, *, probe: bool = False) -> None:
        values: dict[str, Any] = {"calls": ServerState.calls + 1, "seconds": ServerState.seconds + seconds}
        if error := error and without_sequences(error):
            values |= {"failures": ServerState.failures + 1, "last_error": error, "last_failed": now()}
        with self.database.transaction() as session:
            self._change(session, name, **values)
            session.add(ServerCall(server=name, seconds=seconds, error=error, probe=probe))

    def count(self, names: Sequence[str], column: str) -> None:
        with self.database.transaction() as session:
            for name in sorted(name for name in names if name in installed()):
                self._change(session, name, **{column: getattr(ServerState, column) + 1})

    def switch(self, name: str, *, enabled: bool) -> None:
        with self.database.transaction() as session:
            self._change(session, name, enabled=enabled)

    def enabled(self) -> dict[str, bool]:
        """For every installed server."""
        with self.database.transaction() as session:
            chosen = dict(
                session.execute(select(ServerState.name, ServerState.enabled).where(ServerState.enabled.is_not(None)))
                .tuples()
                .all()
            )
        return {
            name: bool(chosen.get(name, not is_remote(name) or name in self.settings.enabled_remote))
            for name in installed()
        }

    def servers(self) -> list[dict[str, Any]]:
        rows, enabled = [], self.enabled()
        with self.database.transaction() as session:
            states = {state.name: state for state in session.scalars(select(ServerState))}
            for name in installed():
                state = states.get(name) or ServerState(ledger={}, calls=0, failures=0, seconds=0.0, replays=0, wins=0)
                calls = session.scalars(
                    select(ServerCall)
                    .where(ServerCall.server == name)
                    .order_by(ServerCall.id.desc())
                    .limit(SHOWN_CALLS)
                ).all()
                until = state.ledger.get("open_until", 0)
                rows.append(
                    {
                        "name": name,
                        "remote": is_remote(name),
                        "enabled": enabled[name],
                        "state": "off"
                        if not enabled[name]
                        else "untried"
                        if not calls
                        else "failing"
                        if calls[0].error
                        else "working",
                        "circuit": None
                        if not is_remote(name)
                        else "open"
                        if until > time.time()
                        else "half-open"
                        if until
                        else "closed",
                        **{
                            key: getattr(state, key)
                            for key in ("calls", "failures", "seconds", "replays", "wins", "last_error", "last_failed")
                        },
                        "recent": [
                            {key: getattr(call, key) for key in ("time", "seconds", "error", "probe")}
                            for call in reversed(calls)
                        ],
                    }
                )
        return rows

    def last_calls(self) -> dict[str, datetime]:
        with self.database.transaction() as session:
            latest = select(func.max(ServerCall.id)).group_by(ServerCall.server)
            return dict(
                session.execute(select(ServerCall.server, ServerCall.time).where(ServerCall.id.in_(latest)))
                .tuples()
                .all()
            )

    def trim(self) -> None:
        with self.database.transaction() as session:
            session.execute(
                delete(ServerCall).where(
                    ServerCall.id <= select(func.max(ServerCall.id) - KEPT_CALLS).scalar_subquery()
                )
            )

    def beat(self, worker: str, values: dict[str, str | None], *, leaving: bool = False) -> None:
        with self.database.transaction() as session:
            row = {**values, "heartbeat": self.database.clock(session) - SILENT * leaving}
            session.execute(
                self.database.insert(Worker)
                .values(id=worker, **row)
                .on_conflict_do_update(index_elements=["id"], set_=row)
            )

    def workers(self) -> list[tuple[Worker, bool]]:
        """Each, and whether it is alive."""
        with self.database.transaction() as session:
            clock = self.database.clock(session)
            return [
                (worker, clock - worker.heartbeat < SILENT)
                for worker in session.scalars(select(Worker).order_by(Worker.id))
            ]

    def forget_workers(self) -> None:
        with self.database.transaction() as session:
            session.execute(delete(Worker).where(Worker.heartbeat < self.database.clock(session) - timedelta(hours=1)))
