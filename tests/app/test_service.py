"""The service as its users run it: a process of its own, over HTTP."""

import io
import json
import re
import time
import zipfile

import pytest
from processes import JOBS, Running, until
from stand_ins import SEQUENCE

from foldjury import compare_files
from foldjury.structure.query import EXAMPLE

QUICK = {"servers": ["profile-sequence"]}


@pytest.fixture(scope="module")
def service(new_home, new_database, stand_ins, prediction):
    limits = {"max_batch": 8, "max_queued": 12, "remote": "ebi-hmmer,colabfold"}
    with Running(new_home(), database_url=new_database(), **stand_ins.settings, **limits) as running:
        yield running
        assert not re.search(f"{EXAMPLE[10:30]}|{SEQUENCE[30:50]}|{running.token}|Traceback", running.log())


def test_a_sequence_in_a_right_model_out(service, bromodomain, prediction, data, tmp_path):
    job = service.submit(sequence=f">4cup\n{bromodomain.sequence}", exclude=bromodomain.exclude)
    state = service.wait(job)
    assert (state["status"], state["name"], state["missing"]) == ("done", "4cup", {})
    assert [(s["status"], s["hits"], s["cached"]) for s in state["servers"].values()] == [("done", 10, False)] * 8

    models = service.http.get(f"{job}/models").json()["models"]
    assert not {name for model in models for name in model["template"].split(",")} & set(bromodomain.exclude)
    assert models[0]["identity"] < 0.35
    assert models[0]["score"] == pytest.approx(prediction.models[0].score, abs=0.1)
    for suffix in ("pdb", "cif"):
        (tmp_path / suffix).write_bytes(service.http.get(f"{job}/models/1.{suffix}").content)
        assert compare_files(tmp_path / suffix, data / "4CUP.cif.gz").tm_score > 0.65
    archive = zipfile.ZipFile(io.BytesIO(service.http.get(f"{job}/models.zip").content))
    assert archive.read("model_01.pdb") == (tmp_path / "pdb").read_bytes()
    assert {model["file"] for model in models} | {"models.ts", "secondary.ss2", "model_05.cif"} <= set(
        archive.namelist()
    )
    sizes = [
        service.http.get(f"{job}/models/20.pdb", params=form).text.count("\nATOM") for form in ({}, {"form": "full"})
    ]
    assert sizes[0] <= 4 * len(bromodomain.sequence) < sizes[1]
    assert service.http.get(f"{job}/models/999.pdb").status_code == 404
    assert service.http.get("/readyz").status_code == 200


def test_a_repeat_is_replayed_until_its_jobs_are_deleted(service, bromodomain):
    def run(**changes):
        job = service.submit(sequence=EXAMPLE[20:], servers=["hmm"], **changes)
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
    assert service.wait(service.submit(sequence=EXAMPLE[:-3], **QUICK))["status"] == "done"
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
        ({"sequence": "MKVL" * 10, "servers": ["a\0b"]}, "no server"),
        ({"sequence": 5}, "sequence"),
    ],
)
def test_bad_requests_name_their_cause(service, body, cause):
    reply = service.http.post(JOBS, content=json.dumps(body), headers={"Content-Type": "application/json"})
    assert (reply.status_code, reply.headers["Content-Type"]) == (422, "application/problem+json")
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


def test_identical_jobs_share_their_work_within_a_key_only(service):
    mine, theirs, body = service.new_key(), service.new_key(), {"sequence": EXAMPLE[:-3], **QUICK}
    jobs = [service.submit(mine, **body, name=name) for name in ("first", "in flight")]
    jobs += [service.submit(theirs, **body), service.submit(mine, **body, cache="fresh")]
    assert [service.wait(job)["servers"]["profile-sequence"]["cached"] for job in jobs] == [False, True, False, False]
    assert service.http.get(jobs[1] + "/models").json()["name"] == "in flight"
    assert "MODEL 1 OF in flight" in service.http.get(jobs[1] + "/models/1.pdb").text
    assert service.http.post(JOBS, json=body, headers=mine).json()["status"] == "done"
    assert service.wait(service.submit(mine, **body, cache="replay", network="graded"))["status"] == "done"
    assert "replay was demanded" in service.wait(service.submit(service.new_key(), **body, cache="replay"))["error"]


def test_a_job_outlives_the_twin_that_it_waited_for(service):
    first, second = (service.submit(sequence=EXAMPLE[:-4], **QUICK) for _ in range(2))
    service.http.delete(first)
    assert service.wait(second)["status"] == "done"


def test_an_idempotency_key_gives_the_same_job(service):
    key, body = {"Idempotency-Key": "once"}, {"sequence": EXAMPLE[:-3], **QUICK}
    assert service.submit(key, **body) == service.submit(key, **body) != service.submit(key | service.new_key(), **body)
    assert "another request" in service.http.post(JOBS, json=body | {"name": "other"}, headers=key).json()["detail"]


def test_a_batch_does_not_starve_a_single_job(service):
    def send(count, first=0):
        text = "".join(f">=q{k}\n{EXAMPLE[first + k : first + k + 40]}\n" for k in range(count))
        return service.http.post("/api/v1/batches", json={"sequences": text, **QUICK})

    batch = send(8).headers["Location"]
    single, full = service.submit(sequence=EXAMPLE[30:], **QUICK), send(8, 10)
    assert (send(9).status_code, full.status_code, full.headers["Retry-After"]) == (413, 429, "60")
    service.wait(single)
    counts = service.http.post(f"{batch}/cancel").json()["counts"]
    assert counts["done"] >= 1
    assert counts["cancelled"] >= 4
    assert service.http.get(f"{batch}/summary.tsv").text.splitlines()[1].startswith("'=q0\t")
    assert [job["name"] for job in service.http.get(batch, params={"offset": 2, "limit": 2}).json()["jobs"]] == [
        "=q2",
        "=q3",
    ]
    last = service.http.get(batch).json()["jobs"][-1]["id"]
    service.admin("POST", f"/admin/jobs/{last}/retry")
    assert service.wait(f"{JOBS}/{last}")["status"] == "done"
    assert (service.http.delete(batch).status_code, service.http.get(batch).status_code) == (204, 404)


def test_progress_comes_as_events(service):
    with service.http.stream(
        "GET", service.submit(sequence=EXAMPLE[4:], servers=["hmm", "threader"]) + "/events"
    ) as reply:
        states = [json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:")]
    assert states[0]["status"] != "done" == states[-1]["status"]
    assert states[-1]["verdict"].startswith("The fold is very likely right")


def test_the_list_of_jobs_is_paged(service):
    everything, paged, cursor = service.admin("GET", "/jobs", params={"limit": 500})["jobs"], [], {}
    while (page := service.admin("GET", "/jobs", params={"limit": 3} | cursor))["next"]:
        paged, cursor = paged + page["jobs"], {"cursor": page["next"]}
    assert [job["id"] for job in paged + page["jobs"]] == [job["id"] for job in everything]


def test_waiting_for_a_remote_server_takes_no_core(service, stand_ins, bromodomain):
    stand_ins.reset("held")
    job = service.submit(sequence=SEQUENCE, servers=["hmm", "ebi-hmmer", "colabfold"], exclude=bromodomain.exclude[1:])
    assert service.wait(job, lambda state: state["provisional"])["status"] == "running"
    assert service.http.get(f"{job}/models").status_code == 409
    early = service.http.get(f"{job}/models", params={"provisional": True}).json()
    assert early["missing"]["ebi-hmmer"] == "it has not answered yet"
    assert service.wait(service.submit(sequence=EXAMPLE[6:], **QUICK))["status"] == "done"
    stand_ins.reset()
    state = service.wait(job)
    assert (state["status"], state["provisional"], state["missing"], state["sent_to"]) == (
        "done",
        False,
        {},
        ["127.0.0.1"],
    )
    assert (
        "not turned it on" in service.http.post(JOBS, json={"sequence": SEQUENCE, "servers": ["rcsb"]}).json()["detail"]
    )


def test_a_deleted_job_stops_asking(service, stand_ins):
    stand_ins.reset("held")
    job = service.submit(sequence=SEQUENCE, servers=["ebi-hmmer"], cache="fresh")
    until(lambda: len(stand_ins.requests) > 2)
    service.http.delete(job)
    until(lambda: stand_ins.requests[-1][0] < time.monotonic() - 0.5, 10)


def test_a_bundle_replays_to_the_same_ranking(service, cli, tmp_path):
    service.wait(job := service.submit(sequence=EXAMPLE[:-3], name="ubi", **QUICK))
    (bundle := tmp_path / "bundle.npz").write_bytes(service.http.get(f"{job}/bundle").content)
    again = service.http.post(f"{JOBS}/replay", files={"bundle": bundle.read_bytes()}).headers["Location"]
    assert service.wait(again)["name"] == "ubi"
    assert service.ranking(again) == service.ranking(job)
    assert cli("replay", bundle, "--out", tmp_path, "--complete", 0).status == 0
    assert [m["template"] for m in json.loads((tmp_path / "ubi" / "result.json").read_text())["models"]] == [
        m[1] for m in service.ranking(job)
    ]
    assert "bundle" in service.http.post(f"{JOBS}/replay", files={"bundle": b"PK"}).json()["detail"]


def test_secondary_structure_has_a_route_and_leaves_nothing(service):
    before = service.admin("GET", "/admin/overview")["jobs"]
    reply = service.http.post("/api/v1/secondary", json={"sequence": EXAMPLE, "method": "sequence"}).json()
    assert reply["states"][23:33] == "H" * 10
    body = {"sequence": EXAMPLE, "predictions": [{"name": "mine", "text": "HHH"}]}
    assert "3 residues" in service.http.post("/api/v1/secondary", json=body).json()["detail"]
    assert service.admin("GET", "/admin/overview")["jobs"] == before


def test_submit_sends_waits_and_downloads(service, cli, tmp_path):
    (queries := tmp_path / "q.fasta").write_text(f">a/b\n{EXAMPLE[:-3]}\n>bad\nMK1\n")
    done = cli("submit", queries, "--out", tmp_path, "--url", service.url, "--servers", "profile-sequence", "--delete")
    assert (done.status, "1 of 2 queries" in done.err) == (1, True)
    assert "ATOM" in (tmp_path / "a_b" / "model_01.pdb").read_text()
    assert "unknown or revoked" in cli("submit", queries, "--out", tmp_path, "--url", service.url, "--key", "x").err


def test_another_instance_is_a_server(service, predictor, monkeypatch, tmp_path):
    monkeypatch.setattr(predictor.settings, "peer_url", service.url)
    monkeypatch.setattr(predictor.settings, "peer_server", "hmm")
    monkeypatch.setattr(predictor.settings, "remote", "peer")
    before, (theirs, ours) = (
        service.admin("GET", "/admin/overview")["jobs"],
        predictor.predict(EXAMPLE, servers="peer,hmm").part.results,
    )
    assert [hit.template.id for hit in theirs.hits] == [hit.template.id for hit in ours.hits]
    assert service.admin("GET", "/admin/overview")["jobs"] == before


def test_calls_are_counted_and_servers_can_be_probed_and_turned_off(service):
    def hmm():
        return next(row for row in service.admin("GET", "/admin/overview")["servers"] if row["name"] == "hmm")

    service.admin("POST", "/admin/servers/hmm/probe")
    until(lambda: any(call["probe"] for call in hmm()["recent"]))
    assert f'foldjury_server_calls_total{{server="hmm"}} {hmm()["calls"]}' in service.http.get("/metrics").text
    service.admin("PUT", "/admin/servers/hmm", json={"enabled": False})
    assert "turned off" in service.http.post(JOBS, json={"sequence": EXAMPLE, "servers": ["hmm"]}).json()["detail"]
    job = service.http.post(JOBS, json={"sequence": EXAMPLE}).json()
    service.http.delete(f"{JOBS}/{job['id']}")
    assert len(job["servers"]) == 7
    service.admin("PUT", "/admin/servers/hmm", json={"enabled": True})
