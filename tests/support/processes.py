"""Foldjury's own processes, and a PostgreSQL, on loopback. The benchmarks use these too."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

FOLDJURY = Path(sys.executable).with_name("foldjury")
JOBS = "/api/v1/jobs"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(check, seconds=300, pause=0.03):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"not within {seconds} s")
        time.sleep(pause)
    return found


class Process:
    def __init__(self, home, *arguments, wait=True, **settings):
        self.home = home
        self.environment = os.environ | {
            f"FOLDJURY_{k.upper()}": str(v) for k, v in ({"home": home} | settings).items() if v
        }
        with tempfile.NamedTemporaryFile(dir=home.parent, suffix=".log", delete=False) as log:
            self.log_file = Path(log.name)
            self.process = subprocess.Popen([FOLDJURY, *map(str, arguments)], env=self.environment, stderr=log)
        if wait:
            until(lambda: re.search(r"is at http|is ready", self.log()) or self.process.poll() is not None)
            assert self.process.poll() is None, self.log()

    def log(self):
        return self.log_file.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Running(Process):
    """`foldjury serve`."""

    def __init__(self, home, *arguments, port=None, **settings):
        port = port or free_port()
        super().__init__(home, "serve", "--port", port, *arguments, **settings)
        self.url = f"http://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=self.url, timeout=300, trust_env=False)

    @property
    def token(self):
        return (self.home / "admin-token").read_text().strip()

    def admin(self, method, path, **options):
        reply = self.http.request(
            method, f"/api/v1{path}", headers={"Authorization": f"Bearer {self.token}"}, **options
        )
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def new_key(self, name="someone"):
        return {"Authorization": f"Bearer {self.admin('POST', '/admin/keys', json={'name': name})['key']}"}

    def submit(self, headers=None, **body):
        reply = self.http.post(JOBS, json=body, headers=headers)
        assert reply.status_code == 202, reply.text
        assert reply.headers["Location"] == f"{JOBS}/{reply.json()['id']}"
        return reply.headers["Location"]

    def wait(self, job, condition=lambda state: state["status"] not in ("queued", "running")):
        return until(lambda: condition(state := self.http.get(job).json()) and state)

    def ranking(self, job):
        return [(m["server"], m["template"], m["score"]) for m in self.http.get(f"{job}/models").json()["models"]]


class Postgres:
    programs = next(iter(sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)), None) or shutil.which(
        "initdb"
    )

    def __init__(self):
        self.folder, self.port, self.count = Path(tempfile.mkdtemp()), free_port(), 0
        self.user = "nobody" if os.getuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self.run(
            "initdb",
            "--no-sync",
            "--auth",
            "trust",
            "--username",
            "foldjury",
            "--encoding",
            "UTF8",
            "--no-locale",
            "data",
        )
        self.control("start")

    def run(self, program, *arguments, **options):
        command = [Path(self.programs).resolve().with_name(program), *map(str, arguments)]
        return subprocess.run(
            command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.PIPE, **options
        ).stdout

    def control(self, action):
        options = f"-p {self.port} -k {self.folder} -c listen_addresses=127.0.0.1"
        self.run("pg_ctl", action, "-D", "data", "-l", "log", "-m", "immediate", "-o", options)

    def new_database(self):
        self.count += 1
        self.run("createdb", "-h", "127.0.0.1", "-p", self.port, "-U", "foldjury", f"d{self.count}")
        return f"postgresql://foldjury@127.0.0.1:{self.port}/d{self.count}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.control("stop")
        shutil.rmtree(self.folder)
