"""Jobs under kill -9, a database restart and a full disk, on loopback.

python benchmarks/service_faults.py [kills] [disk] [poison]. `disk` mounts a small tmpfs, and so needs root.
"""

import json
import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from foldjury.library.bundle import open_bundled
from foldjury.settings import load_settings

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "support"))
from processes import JOBS, Postgres, Process, Running, free_port, until

COUNT, KILLS, SERVERS = 200, 20, ["profile-sequence", "profile-profile"]
own = load_settings().home
library = open_bundled(own)
# Short, so that a run is mostly the service's own work.
SEQUENCES = [library.letters(chain)[:30] for chain in range(0, 100 * COUNT, 100)]


def new_home(folder: Path, name: str) -> Path:
    (home := folder / name).mkdir(exist_ok=True)
    if not (home / "cache").exists():
        (home / "cache").symlink_to(own / "cache")
    return home


def insist(client: httpx.Client, method: str, path: str, **options: object) -> httpx.Response:
    def attempt() -> httpx.Response | None:
        with suppress(httpx.TransportError):
            return reply if (reply := client.request(method, path, **options)).status_code != 503 else None
        return None

    return until(attempt, pause=0.3).raise_for_status()


def run(folder: Path, postgres: Postgres | None, kills: int) -> list:
    """Each job's ranking. A killed process is started again at once, as a supervisor would."""
    url, port, began, jobs = postgres and postgres.new_database(), free_port(), time.monotonic(), []
    homes = [new_home(folder, f"{bool(url)}{kills}{k * bool(url)}") for k in range(3)]
    commands = [("serve", "--no-worker", "--port", port), *[("worker", "--threads", 1)] * 2]
    processes = [Process(home, *command, database_url=url) for home, command in zip(homes, commands, strict=True)]
    client, token = httpx.Client(base_url=f"http://127.0.0.1:{port}"), (homes[0] / "admin-token").read_text().strip()

    def counts() -> dict[str, int]:
        return insist(client, "GET", "/api/v1/admin/overview", headers={"Authorization": f"Bearer {token}"}).json()[
            "jobs"
        ]

    def send() -> None:
        for k, sequence in enumerate(SEQUENCES):
            until(
                lambda: k < counts()["done"] + 40, pause=1
            ) if k % 10 == 0 else None  # so that submitting goes on throughout
            body, key = {"sequence": sequence, "servers": SERVERS}, {"Idempotency-Key": str(k)}
            jobs.append(insist(client, "POST", JOBS, json=body, headers=key).headers["Location"])

    try:
        (sender := threading.Thread(target=send)).start()
        for kill in range(kills):
            until(lambda: counts()["done"] >= (kill + 1) * COUNT // (kills + 3), pause=0.3)
            time.sleep(random.random() / 3)
            processes[k := kill % 3].kill()
            processes[k] = Process(homes[k], *commands[k], database_url=url)
            if postgres and kill == kills // 2:
                postgres.control("restart")
        sender.join()
        found = until(lambda: (now := counts())["queued"] + now["running"] == 0 and now, 900, 1)
        print(
            f"{'PostgreSQL' if url else 'SQLite'}, {kills} kills: {found} in {time.monotonic() - began:.0f} s",
            flush=True,
        )
        return [
            [(m["server"], m["template"], m["score"]) for m in insist(client, "GET", f"{job}/models").json()["models"]]
            for job in jobs
        ]
    finally:
        for process in processes:
            process.kill()


def kills(folder: Path) -> None:
    with Postgres() as postgres:
        calm = run(folder, None, 0)
        for database in (postgres, None):
            same = sum(a == b for a, b in zip(calm, run(folder, database, KILLS), strict=True))
            print(f"  {same} of {COUNT} rankings are the undisturbed run's", flush=True)


def disk(folder: Path) -> None:
    (mount := folder / "small").mkdir()
    with ExitStack() as stack:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", mount], check=True)
        stack.callback(subprocess.run, ["umount", mount])
        (home := folder / "home").symlink_to(new_home(mount, "home"))
        service = stack.enter_context(Running(home))
        service.wait(before := service.submit(sequence=SEQUENCES[0], servers=SERVERS))
        ranking, accepted = (
            service.ranking(before),
            [service.submit(sequence=each, servers=SERVERS) for each in SEQUENCES[1:6]],
        )
        with suppress(OSError):
            (mount / "filler").write_bytes(bytes(13_000_000))
        replies = [service.http.post(JOBS, json={"sequence": each, "servers": SERVERS}) for each in SEQUENCES[6:26]]
        print("full disk:", Counter((reply.status_code, reply.json().get("detail")) for reply in replies))
        time.sleep(5)
        print("  an earlier result is still served:", service.ranking(before) == ranking)
        (mount / "filler").unlink()
        accepted += [reply.headers["Location"] for reply in replies if reply.is_success]
        print("  with room again:", Counter(service.wait(job)["status"] for job in accepted))


def poison(folder: Path) -> None:
    """A server from a package of our own, which kills its process."""
    (package := folder / "plugins" / "poison-1.dist-info").mkdir(parents=True)
    (package / "METADATA").write_text("Name: poison\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[foldjury.servers]\npoison = poison:Poison\n")
    code = "import os\nfrom foldjury.servers.base import Server\n"
    code += "class Poison(Server):\n version = '1'\n def search(self, search): os.abort()\n"
    (package.parent / "poison.py").write_text(code)
    os.environ["PYTHONPATH"], home, deaths = str(package.parent), new_home(folder, "poisoned"), -1
    with Running(home, "--no-worker") as api:
        jobs = [
            api.submit(sequence=SEQUENCES[k], servers=servers)
            for k, servers in enumerate([SERVERS, ["poison"], SERVERS])
        ]

        def states() -> list[dict]:
            found = [api.http.get(job).json() for job in jobs]
            return [] if any(state["status"] in ("queued", "running") for state in found) else found

        while not states():
            deaths += 1
            with Process(home, "worker", wait=False) as worker:
                until(lambda: worker.process.poll() is not None or states())
        print(f"after {deaths} deaths:", json.dumps([(state["status"], state["error"]) for state in states()]))


with TemporaryDirectory() as scratch:
    for name in sys.argv[1:] or ("kills", "disk", "poison"):
        {"kills": kills, "disk": disk, "poison": poison}[name](Path(scratch))
