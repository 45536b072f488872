"""Open the database, migrated to this release."""

import sqlite3
from importlib.resources import files
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Engine, create_engine, event

from foldjury.errors import FoldjuryError


def _configure(connection: sqlite3.Connection, _: object) -> None:
    # secure_delete overwrites a deleted job's sequence.
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")


def sqlite_engine(path: Path) -> Engine:
    path.touch(0o600)  # sequences may be confidential
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": 60}, hide_parameters=True)
    event.listen(engine, "connect", _configure)
    return engine


def open_database(path: Path) -> Engine:
    engine, config = sqlite_engine(path), Config()
    config.set_main_option("script_location", str(files("foldjury.migrations")).replace("%", "%%"))
    try:
        with engine.begin() as connection:
            # Python's SQLite driver would not put the schema changes in a transaction.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except CommandError as error:
        raise FoldjuryError(f"{path} was written by a later release: upgrade Foldjury to open it ({error})") from error
    return engine
