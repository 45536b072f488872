"""The service as its users run it: a process of its own, over HTTP."""

import io
import json
import os
import re
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import httpx
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from foldjury import compare_files
from foldjury.workers.database import open_database
from foldjury.workers.tables import Base

JOBS = "/api/v1/jobs"
SERVE = [Path(sys.executable).with_name("foldjury"), "serve", "--port", "0"]


class Running:
    def __init__(self, home):
        self.environment = os.environ | {"FOLDJURY_HOME": str(home)}
        self.process = subprocess.Popen(SERVE, env=self.environment, stderr=subprocess.PIPE, text=True)
        url = next(found[0] for line in self.process.stderr if (found := re.search(r"http://127.0.0.1:\d+", line)))
        self.http = httpx.Client(base_url=url, timeout=60, trust_env=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def submit(self, **body):
        reply = self.http.post(JOBS, json=body)
        assert reply.status_code == 202, reply.text
        assert reply.headers["Location"] == f"{JOBS}/{reply.json()['id']}"
        return reply.headers["Location"]

    def wait(self, job, until=lambda state: state["status"] not in ("queued", "running")):
        for _ in range(6000):
            if until(state := self.http.get(job).json()):
                return state
            time.sleep(0.03)
        raise TimeoutError(state)


@pytest.fixture(scope="module")
def service(new_home, prediction):
    with Running(new_home()) as running:
        yield running


def test_a_sequence_in_a_right_model_out(service, bromodomain, prediction, data, tmp_path):
    job = service.submit(sequence=f">4cup\n{bromodomain.sequence}", exclude=bromodomain.exclude)
    state = service.wait(job)
    assert (state["status"], state["name"], state["missing"]) == ("done", "4cup", {})
    assert [(s["status"], s["hits"], s["cached"]) for s in state["servers"].values()] == [("done", 10, False)] * 8

    models = service.http.get(f"{job}/models").json()["models"]
    assert not {model["template"] for model in models} & set(bromodomain.exclude)
    assert models[0]["identity"] < 0.35
    assert models[0]["score"] == pytest.approx(prediction.models[0].score, abs=0.01)
    for suffix in ("pdb", "cif"):
        (tmp_path / suffix).write_bytes(service.http.get(f"{job}/models/1.{suffix}").content)
        assert compare_files(tmp_path / suffix, data / "4CUP.cif.gz").tm_score > 0.65
    archive = zipfile.ZipFile(io.BytesIO(service.http.get(f"{job}/models.zip").content))
    assert archive.read("model_01.pdb") == (tmp_path / "pdb").read_bytes()
    assert len(archive.namelist()) == len(models) + 2
    assert service.http.get(f"{job}/models/999.pdb").status_code == 404
    assert service.http.get("/readyz").status_code == 200


def test_a_repeat_is_replayed_until_its_jobs_are_deleted(service, bromodomain):
    def run(**changes):
        job = service.submit(sequence=bromodomain.sequence[5:], servers=["hmm"], **changes)
        return job, service.wait(job)["servers"]["hmm"]["cached"], service.http.get(f"{job}/models").json()["models"]

    first, again, other = run(), run(), run(exclude=["12as_A"])
    assert (first[1], again[1], other[1]) == (False, True, False)
    assert first[2] == again[2]
    for job in (first[0], again[0]):
        assert service.http.delete(job).status_code == 204
        assert service.http.get(job).status_code == service.http.delete(job).status_code == 404
    assert run()[1] is False


def test_cancelling_and_deleting_unfinished_jobs(service, bromodomain):
    deleted, cancelled = (service.submit(sequence=bromodomain.sequence[i:]) for i in (7, 8))
    assert service.http.get(f"{cancelled}/models").status_code == 409
    assert service.http.post(f"{cancelled}/cancel").json()["status"] == "cancelled"
    service.wait(deleted, lambda state: state["status"] != "queued")
    assert service.http.delete(deleted).status_code == 204
    assert service.wait(service.submit(sequence=bromodomain.sequence, servers=["hmm"]))["status"] == "done"
    assert service.http.get(cancelled).json()["status"] == "cancelled"
    assert service.http.get(deleted).status_code == 404


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"sequence": ""}, "empty"),
        ({"sequence": "ACGT" * 20}, "DNA"),
        ({"sequence": "MKVL" * 10 + "\ud800"}, "position 41"),
        ({"sequence": "MKVL" * 700}, "2,800 residues"),
        ({"sequence": "MKVL" * 10, "servers": ["nonsense"]}, "no server 'nonsense'"),
        ({"sequence": "MKVL" * 10, "servers": []}, "no server was chosen"),
        ({"sequence": "MKVL" * 10, "network": "nonsense"}, "no network"),
        ({"sequence": "MKVL" * 10, "exlude": []}, "exlude"),
        ({"sequence": "MKVL" * 10, "imports": [{"name": "a", "text": "b"}]}, "not a usable"),
        ({"sequence": 5}, "sequence"),
    ],
)
def test_bad_requests_name_their_cause(service, body, cause):
    reply = service.http.post(JOBS, content=json.dumps(body), headers={"Content-Type": "application/json"})
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]


def test_a_huge_body_is_refused(service):
    chunks = (b" " * 1_000_000 for _ in range(52))
    assert service.http.post(JOBS, content=chunks, headers={"Content-Type": "application/json"}).status_code == 413


def test_imports_join_as_a_server(service, bromodomain, decoy):
    job = service.submit(
        sequence=bromodomain.sequence, servers=["hmm"], imports=[{"name": "mine.pdb", "text": decoy(0, 1)}]
    )
    assert service.wait(job)["servers"]["imported:mine.pdb"]["hits"] == 1


def test_an_uploaded_pool_is_a_job_like_any_other(service, decoy, tmp_path):
    files = [("files", (f"m{i}.pdb", decoy(i, 1 + i))) for i in range(10)] + [("files", ("notes.txt", "hello"))]
    job = service.http.post(f"{JOBS}/upload", files=files, data={"classic": "true"}).headers["Location"]
    state = service.wait(job)
    assert state["status"] == "done"
    assert "notes.txt" in state["notes"][0]
    best = service.http.get(f"{job}/models").json()["models"][0]["model"]
    assert best in ("m0.pdb", "m1.pdb")
    (tmp_path / "ours").write_bytes(service.http.get(f"{job}/models/1.cif").content)
    (tmp_path / "sent").write_text(dict(file for _, file in files)[best])
    assert compare_files(tmp_path / "ours", tmp_path / "sent").rmsd < 0.01
    assert service.http.get(f"{job}/files/casp1.qa").text.startswith("PFRMAT QA")

    failed = service.wait(service.http.post(f"{JOBS}/upload", files=files[-1:]).headers["Location"])
    assert failed["status"] == "failed"
    assert "no model could be read" in failed["error"]


def test_the_documentation_loads_nothing_from_other_hosts(service):
    assert "//" not in "".join(re.findall(r'(?:src|href)="([^"]*)"', service.http.get("/docs").text))
    assert f"{JOBS}/{{job_id}}/models/{{rank}}.pdb" in service.http.get("/openapi.json").json()["paths"]


def test_a_second_service_cannot_share_the_home(service):
    second = subprocess.run(SERVE, env=service.environment, capture_output=True, text=True, timeout=120)
    assert second.returncode == 1
    assert "another service" in second.stderr


@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_a_stopped_service_resumes_its_jobs(new_home, bromodomain, prediction, stop):
    home = new_home()
    with Running(home) as first:
        jobs = [first.submit(sequence=bromodomain.sequence, exclude=hidden) for hidden in (bromodomain.exclude, [])]
        before = first.wait(jobs[0], lambda state: state["servers"]["profile-sequence"]["status"] == "done")
        getattr(first.process, stop)()
        first.process.wait(30)
    assert before["status"] == "running"
    with Running(home) as second:
        states = [second.wait(job) for job in jobs]
        assert [state["status"] for state in states] == ["done", "done"]
        assert states[0]["servers"]["profile-sequence"]["seconds"] == before["servers"]["profile-sequence"]["seconds"]
        models = second.http.get(f"{jobs[0]}/models").json()["models"]
    assert [m["score"] for m in models[:5]] == pytest.approx([m.score for m in prediction.models[:5]], abs=0.01)


def test_migrations_build_the_tables(tmp_path):
    with open_database(tmp_path / "jobs.sqlite").connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
