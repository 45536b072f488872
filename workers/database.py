"""Open the database, SQLite or PostgreSQL, migrated to this release."""

import sqlite3
from contextlib import closing
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Engine, create_engine, event, func, make_url, select, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.orm import Session, sessionmaker

from foldjury.errors import FoldjuryError, InputError
from foldjury.files import staged_file
from foldjury.settings import Settings
from foldjury.workers.tables import Base, now

MIGRATION_LOCK = 2001


def _configure(connection: sqlite3.Connection, _: object) -> None:
    # secure_delete overwrites a deleted job's sequence.
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")


def create(settings: Settings, file: str) -> Engine:
    """The operator's PostgreSQL, or else the SQLite `file` in the home."""
    options: dict[str, Any] = {"hide_parameters": True, "pool_size": 5, "max_overflow": 15}
    if settings.database_url:
        try:
            url = make_url(settings.database_url.get_secret_value())
        except (ArgumentError, ValueError):
            url = None
        if not url or not url.drivername.startswith("postgres"):
            raise InputError("FOLDJURY_DATABASE_URL must look like postgresql://user:password@host/database")
        return create_engine(
            url.set(drivername="postgresql+psycopg"),
            pool_pre_ping=True,
            connect_args={"connect_timeout": 10},
            **options,
        )
    settings.home.mkdir(parents=True, exist_ok=True)
    (path := settings.home / file).touch(0o600)  # sequences may be confidential
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": 60}, **options)
    event.listen(engine, "connect", _configure)
    return engine


def describe(error: DBAPIError) -> tuple[bool, str]:
    """Whether the disk is full, and the cause, with no statement or data in it."""
    cause = str(error.orig).partition("\n")[0]
    full = getattr(error.orig, "sqlstate", "") == "53100" or "disk is full" in cause
    return (
        full,
        "the database's disk is full; nothing was lost, and work goes on once there is room"
        if full
        else f"the database failed: {cause}",
    )


class Database:
    def __init__(self, settings: Settings) -> None:
        self.engine, config = create(settings, "jobs.sqlite"), Config()
        self.transaction, self.sqlite = (
            sessionmaker(self.engine, expire_on_commit=False).begin,
            self.engine.name == "sqlite",
        )
        config.set_main_option("script_location", str(files("foldjury.migrations")).replace("%", "%%"))
        try:
            with self.engine.begin() as connection:
                # One process migrates at a time. Python's SQLite driver would not even begin a transaction for it.
                connection.exec_driver_sql(
                    "BEGIN IMMEDIATE" if self.sqlite else f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"
                )
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
        except CommandError as error:
            raise FoldjuryError(
                f"the database was written by a later release: upgrade Foldjury to open it ({error})"
            ) from error
        except DBAPIError as error:
            raise FoldjuryError(describe(error)[1]) from error

    def insert(self, table: type[Base]) -> sqlite.Insert | postgresql.Insert:
        """One that can say what to do on a conflict."""
        return (sqlite if self.sqlite else postgresql).insert(table)

    def clock(self, session: Session) -> datetime:
        """The database's, on which all machines agree."""
        return now() if self.sqlite else session.scalars(select(func.now())).one()

    def size(self) -> int:
        query = (
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            if self.sqlite
            else "SELECT pg_database_size(current_database())"
        )
        with self.transaction() as session:
            return session.scalars(text(query)).one()

    def forget(self) -> None:
        """SQLite's log still holds the pages of what was just deleted."""
        if self.sqlite:
            with self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def back_up(self, path: Path) -> None:
        if not self.sqlite:
            raise InputError("the jobs are in PostgreSQL: back them up with pg_dump")
        with staged_file(path) as staging, closing(self.engine.raw_connection()) as source:
            staging.touch(0o600)
            with closing(sqlite3.connect(staging)) as copy:
                source.backup(copy)
