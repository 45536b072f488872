"""Nothing is lost: to a crash, a restore, an upgrade or a full disk. And what is deleted is gone."""

import gzip
import io
import shutil
import sqlite3
import zipfile
import zlib
from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from processes import JOBS, Process, Running, until
from sqlalchemy import event, func, select, update
from sqlalchemy.exc import DBAPIError

from foldjury import Settings
from foldjury.app.api.problems import database_problem
from foldjury.servers.result import ServerResult
from foldjury.structure.archives import InputFile
from foldjury.structure.query import EXAMPLE
from foldjury.workers.database import Database
from foldjury.workers.queues import CRASHES
from foldjury.workers.service import Service
from foldjury.workers.tables import Base, CachedResult, Job, Status, Worker, now

SLOW = {"sequence": EXAMPLE, "servers": ["profile-sequence", "hybrid", "contacts"]}


def under_way(state):
    return state["servers"]["profile-sequence"]["status"] == "done"


def change(database, statement):
    with database.transaction() as session:
        session.execute(statement)


def test_migrations_build_the_tables(home, new_database):
    with Database(Settings(database_url=new_database())).engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_dead_workers_job_is_taken_over_and_not_mixed(new_home, new_database, predictor):
    url, home = new_database(), new_home()
    # Only SQLite's processes share a disk.
    homes, database = [new_home(), new_home()] if url else [home, home], Database(Settings(home=home, database_url=url))
    with Running(home, "--no-worker", database_url=url) as api:
        with Process(homes[0], "worker", database_url=url, esm="none"):
            before = api.wait(job := api.submit(**SLOW | {"sequence": EXAMPLE * 3}), under_way)
        assert before["status"] == "running"
        poisoned = api.submit(sequence=EXAMPLE[5:])
        change(database, update(Job).where(Job.id == poisoned.rpartition("/")[2]).values(attempts=CRASHES))
        change(database, update(Worker).values(heartbeat=now() - timedelta(seconds=29)))
        with Process(homes[1], "worker", database_url=url):
            assert api.wait(job)["missing"] == {}
            assert "its worker died" in api.wait(poisoned)["error"]
            undisturbed = api.submit(**SLOW | {"sequence": EXAMPLE * 3, "cache": "fresh"})
            api.wait(undisturbed)
        assert api.ranking(job) == api.ranking(undisturbed)


def test_restart_graceful_stop_and_restore(new_home, new_database, request, cli, monkeypatch, tmp_path, predictor):
    url, home = new_database(), new_home()
    with Running(home, database_url=url) as first:
        jobs = [first.submit(**SLOW, exclude=hidden) for hidden in ([], ["1ubq"], ["1ubi"])]
        before = first.wait(jobs[0], under_way)
    if url:
        postgres = request.getfixturevalue("postgres")
        dump, copy = postgres.run("pg_dump", "--format", "custom", url), postgres.new_database()
        postgres.run("pg_restore", "--dbname", copy, input=dump)
    with Running(home, database_url=url) as second:
        if not url:
            monkeypatch.setenv("FOLDJURY_HOME", str(home))
            assert cli("backup", tmp_path / "backup").status == 0
        assert (
            second.wait(jobs[0])["servers"]["profile-sequence"]["seconds"]
            == before["servers"]["profile-sequence"]["seconds"]
        )
        second.wait(jobs[1], under_way)
        ranking = second.ranking(jobs[0])
        second.process.terminate()
        assert second.process.wait(60) == 0
    with Database(Settings(home=home, database_url=url)).transaction() as session:
        assert session.scalars(select(Job.status).order_by(Job.created)).all() == ["done", "done", "queued"]

    elsewhere = new_home()
    if not url:
        shutil.copy(tmp_path / "backup", elsewhere / "jobs.sqlite")
    change(
        Database(Settings(home=elsewhere, database_url=url and copy)),
        update(Worker).values(heartbeat=now() - timedelta(minutes=1)),
    )
    with Running(elsewhere, database_url=url and copy) as restored:
        assert [restored.wait(job)["status"] for job in jobs] == ["done"] * 3
        assert restored.ranking(jobs[0]) == ranking


def test_the_first_releases_jobs_open_and_go_on_and_can_be_erased(new_home, data, predictor):
    home = new_home()
    (home / "jobs.sqlite").write_bytes(gzip.decompress((data / "jobs-format-1.sqlite.gz").read_bytes()))
    with sqlite3.connect(home / "jobs.sqlite") as old:
        done, in_flight = (f"{JOBS}/{name}" for (name,) in old.execute("SELECT id FROM jobs ORDER BY created"))
        stored = {
            name: zlib.decompress(content) for name, content in old.execute("SELECT name, content FROM job_files")
        }
        assert all(
            len(ServerResult.from_bytes(content).hits) == 10
            for (content,) in old.execute("SELECT content FROM cached_results")
        )
    old.close()
    with Running(home) as service:
        archive = zipfile.ZipFile(io.BytesIO(service.http.get(f"{done}/models.zip").content))
        assert {name: archive.read(name) for name in archive.namelist()} == stored
        assert " CB " in service.http.get(f"{done}/models/2.pdb", params={"form": "full"}).text
        assert service.http.get(f"{done}/models/2.cif", params={"form": "full"}).status_code == 200
        assert service.wait(in_flight)["status"] == "done"

        for job in (done, in_flight):
            service.http.delete(job)
        until(
            lambda: not sqlite3.connect(home / "workflows.sqlite").execute("SELECT * FROM workflow_status").fetchall(),
            30,
        )
        files = [path for path in home.rglob("*") if path.is_file()]
        assert not [path for path in files if EXAMPLE[10:40].encode() in path.read_bytes()]
        database = sqlite3.connect(home / "jobs.sqlite")
        assert not any(
            database.execute(f"SELECT * FROM {table}").fetchall()
            for table in ("job_files", "cached_results", "cache_uses")
        )


def stored_job(service, name, **fields):
    service.store.create([(Job(id=name, kind="rank", name=name, request={"format": 2}, **fields), [])])
    return name


def test_retention_and_the_caches_limit(home, new_database):
    service = Service(Settings(database_url=new_database(), retention_days=7, cache_megabytes=0), working=False)
    for name, age in (("old", 8), ("new", 6), ("busy", 9)):
        service.cache.put(stored_job(service, name, created=now() - timedelta(age)), name, ServerResult("hmm", "1"))
        if name != "busy":
            service.store.change(name, status=Status.DONE, finished=now() - timedelta(age))
    service.tidy()
    assert [job.id for job in service.store.jobs()] == ["busy", "new"]
    with service.database.transaction() as session:
        assert session.scalars(select(CachedResult.key)).all() == ["busy"]


def test_a_full_disk_is_named_and_damages_nothing(home, data):
    service = Service(Settings(), working=False)
    stored_job(service, "kept")
    event.listen(
        service.database.engine, "checkout", lambda connection, *_: connection.execute("PRAGMA max_page_count = 1")
    )
    with pytest.raises(DBAPIError) as failure:
        service.store.create(
            [
                (
                    Job(id="big", kind="rank", name="", request={}),
                    [InputFile("m.gz", (data / "4CUP.cif.gz").read_bytes())],
                )
            ]
        )
    reply = database_problem(None, failure.value)
    assert (reply.status_code, b"disk is full" in reply.body) == (507, True)
    with service.database.transaction() as session:
        assert session.scalar(select(func.count()).select_from(Job)) == 1
