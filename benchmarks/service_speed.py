"""The service's cost, on loopback: python benchmarks/service_speed.py [overhead] [scaling] [load]

Each runs on SQLite with one process, as `foldjury serve` does, or on PostgreSQL with two one-core workers.
"""

import http.client
import os
import random
import secrets
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sqlalchemy import insert

from foldjury.pipeline import Predictor
from foldjury.settings import Settings, load_settings
from foldjury.threads import thread_map
from foldjury.workers.database import Database
from foldjury.workers.tables import Job, ServerRun, now

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "support"))
from processes import FOLDJURY, JOBS, Postgres, Process, Running, until

STORED, CLIENTS, SECONDS = 100_000, 100, 20
own = load_settings().home
library = Predictor().resources.library()
fresh = (library.letters(chain) for chain in np.flatnonzero(np.abs(library.lengths - 150) <= 2))


def new_home() -> Path:
    (home := Path(scratch, secrets.token_hex(4))).mkdir()
    (home / "cache").symlink_to(own / "cache")
    return home


def cpu_seconds(process: Process) -> float:
    return sum(map(int, Path(f"/proc/{process.process.pid}/stat").read_text().split()[13:15])) / os.sysconf(
        "SC_CLK_TCK"
    )


def through(service: Running, sequence: str, path: str = "models/1.pdb") -> float:
    began, job = time.perf_counter(), service.submit(sequence=sequence)
    service.http.get(f"{job}/events")
    service.http.get(f"{job}/{path}").raise_for_status()
    return time.perf_counter() - began


def overhead() -> None:
    with Running(new_home()) as service:
        predictor, direct, served = Predictor(), [], []
        for sequence in (next(fresh) for _ in range(11)):
            began = time.perf_counter()
            predictor.predict(sequence).write(Path(scratch, "direct"))
            direct.append(time.perf_counter() - began)
            served.append(through(service, sequence, "models.zip"))
        print(f"every file of a warm job: {np.mean(direct[1:]):.2f} s directly, {np.mean(served[1:]):.2f} s by REST")
        print(f"a repeat, to its first model: {np.median([through(service, sequence) for _ in range(5)]):.3f} s")
        (query := Path(scratch, "query.fasta")).write_text(next(fresh))
        for command in (["predict"], ["submit", "--url", service.url]):
            began = time.perf_counter()
            subprocess.run([FOLDJURY, *command, query, "--out", scratch], check=True, capture_output=True)
            print(f"a whole foldjury {command[0]}: {time.perf_counter() - began:.2f} s")
        print(f"bytes stored by 12 jobs and 5 repeats: {service.admin('GET', '/admin/overview')['disk']}")
        time.sleep(2)
        before = cpu_seconds(service)
        time.sleep(SECONDS)
        print(f"idle: {(cpu_seconds(service) - before) / SECONDS:.1%} of a core", flush=True)


def finish(api: Running, sequences: list[str]) -> float:
    began = time.perf_counter()
    for job in [api.submit(sequence=sequence, cache="fresh") for sequence in sequences]:
        api.http.get(f"{job}/events")
    ended = max(api.admin("GET", "/jobs", params={"limit": len(sequences)})["jobs"], key=lambda job: job["finished"])
    assert ended["status"] == "done"
    return time.perf_counter() - began


def scaling() -> None:
    # One sequence throughout, so that neither worker is left with a longer one at the end.
    sequence, times = next(fresh), []
    with Postgres() as postgres, ExitStack() as stack:
        api = stack.enter_context(Running(new_home(), "--no-worker", database_url=(url := postgres.new_database())))
        for count in (1, 2):
            worker = stack.enter_context(Process(new_home(), "worker", "--threads", 1, database_url=url))
            finish(api, [sequence] * count)
            times.append(finish(api, [sequence] * 6 * count) / (6 * count))
        print(f"a job each {times[0]:.2f} s with one worker, {times[1]:.2f} with two: {times[0] / times[1]:.2f} times")
        before = cpu_seconds(worker), cpu_seconds(api)
        time.sleep(10)
        idle = (np.array([cpu_seconds(worker), cpu_seconds(api)]) - before) / 10
        print(f"idle: a worker {idle[0]:.1%} of a core, the API {idle[1]:.1%}", flush=True)


def poll(port: int, jobs: list[str]) -> list[float]:
    """Timed from when each request was due, so that a slow answer cannot hide the next one's wait."""
    connection, start, latencies = (
        http.client.HTTPConnection("127.0.0.1", port),
        time.perf_counter() + random.random(),
        [],
    )
    for second in range(SECONDS):
        time.sleep(max(0, start + second - time.perf_counter()))
        connection.request("GET", f"{JOBS}/{random.choice(jobs)}")
        (reply := connection.getresponse()).read()
        latencies.append(time.perf_counter() - start - second if reply.status == 200 else np.inf)
    return latencies


def load() -> None:
    with Postgres() as postgres:
        for url in (None, postgres.new_database()):
            home, jobs = new_home(), [secrets.token_hex(16) for _ in range(STORED)]
            with Database(Settings(home=home, database_url=url)).engine.begin() as connection:
                row = {"kind": "predict", "name": "stored", "status": "done", "finished": now(), "request": {}}
                connection.execute(insert(Job).values(**row), [{"id": job} for job in jobs])
                runs = "SELECT id, {0}, 'server{0}', 'done', 10, 0.3, false FROM jobs"
                for position in range(8):
                    names = "job_id, position, server, status, hits, seconds, cached"
                    connection.exec_driver_sql(
                        f"INSERT INTO {ServerRun.__tablename__} ({names}) {runs.format(position)}"
                    )
            with ExitStack() as stack:
                api = stack.enter_context(Running(home, *["--no-worker"] * bool(url), database_url=url))
                for _ in range(2 * bool(url)):
                    stack.enter_context(Process(new_home(), "worker", "--threads", 1, database_url=url))
                busy = [api.submit(sequence=next(fresh)).rpartition("/")[2] for _ in range(30)]
                until(lambda: api.http.get(f"{JOBS}/{busy[0]}").json()["status"] == "done")
                polled = busy * 10 + random.sample(jobs, 300)
                times = np.ravel(thread_map(lambda _: poll(api.http.base_url.port, polled), range(CLIENTS), CLIENTS))
                assert api.http.get(f"{JOBS}/{busy[-1]}").json()["status"] == "queued"
            middle, high = 1000 * np.quantile(times, [0.5, 0.99], method="higher")
            name, errors = "PostgreSQL" if url else "SQLite", np.isinf(times).sum()
            print(
                f"{name}: {errors} errors in {len(times)}; median {middle:.0f} ms, p99 {high:.0f} ms",
                flush=True,
            )


with TemporaryDirectory() as scratch:
    for name in sys.argv[1:] or ("overhead", "scaling", "load"):
        {"overhead": overhead, "scaling": scaling, "load": load}[name]()
