import socket
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from processes import JOBS, Running

from foldjury.structure.query import EXAMPLE

BODY = {"sequence": EXAMPLE, "name": "a\0b"}


@pytest.fixture(scope="module")
def api(new_home):
    """With no worker, so that jobs stay queued."""
    with Running(new_home(), "--no-worker", submissions_per_minute=100_000) as running:
        yield running


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 202),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 202),
        ({"X-Forwarded-For": "127.0.0.1"}, 401),
        ({"Forwarded": "for=192.0.2.1"}, 401),
        ({"Host": "rebound.example"}, 421),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Authorization": "Bearer wrong"}, 401),
    ],
)
def test_who_may_submit(api, headers, status):
    assert api.http.post(JOBS, json=BODY, headers=headers).status_code == status
    assert api.http.post(f"{JOBS}/upload", files={"files": ("m.pdb", "x")}, headers=headers).status_code == status


def test_a_proxy_that_adds_no_header_is_not_local(api):
    with socket.create_connection(("127.0.0.1", api.http.base_url.port)) as connection:
        connection.sendall(b"POST /api/v1/jobs HTTP/1.0\r\nHost: 127.0.0.1\r\nContent-Length: 0\r\n\r\n")
        assert b" 401 " in connection.recv(100)


def test_another_origin_cannot_read(api):
    reply = api.http.get(api.submit(**BODY), headers={"Origin": "https://elsewhere.example"})
    assert "access-control-allow-origin" not in reply.headers
    assert reply.headers["Cross-Origin-Resource-Policy"] == "same-origin"


def test_keys_are_hashed_and_can_be_revoked(api, cli, monkeypatch):
    monkeypatch.setenv("FOLDJURY_HOME", str(api.home))
    secret = cli("keys", "create", "a colleague").out.strip()
    headers = {"Authorization": f"Bearer {secret}", "X-Forwarded-For": "192.0.2.1"}
    api.submit(headers, **BODY)
    stored = "\n".join(sqlite3.connect(api.home / "jobs.sqlite").iterdump())
    assert secret not in stored
    assert api.token not in stored
    assert (api.home / "admin-token").stat().st_mode & 0o077 == 0
    for path in (JOBS, "/api/v1/admin/overview", "/admin"):
        assert [api.http.get(path, headers=each).status_code for each in ({}, headers)] == [401, 403]
    assert [api.http.get("/metrics", headers=each).status_code for each in ({}, headers)] == [200, 403]
    cli("keys", "revoke", cli("keys", "list").out.splitlines()[-1].split()[0])
    assert api.http.post(JOBS, json=BODY, headers=headers).status_code == 401


def test_it_is_not_ready_without_a_worker(api):
    assert api.http.get("/healthz").status_code == 200
    assert api.http.get("/readyz").json()["detail"] == "no worker is ready"


def test_a_public_service_under_a_sub_path(new_home):
    with Running(
        new_home(), "--no-worker", url="https://lab.example/fold", public="true", submissions_per_minute=2
    ) as api:
        stranger = {"Host": "lab.example", "Origin": "https://lab.example", "X-Forwarded-For": "192.0.2.1"}
        replies = [api.http.post(path + JOBS, json=BODY, headers=stranger) for path in ("", "/fold", "")]
        assert [reply.status_code for reply in replies] == [202, 202, 429]
        assert 0 < int(replies[2].headers["Retry-After"]) <= 30
        assert replies[0].headers["Location"].startswith(f"/fold{JOBS}/")
        assert api.http.post(JOBS, json=BODY, headers=stranger | {"X-Forwarded-For": "192.0.2.2"}).status_code == 202
        assert 'href="/fold/static/style.css"' in api.http.get("/fold/", headers=stranger).text
        assert "/fold/openapi.json" in api.http.get("/docs", headers=stranger).text
        assert api.http.get("/metrics").status_code == 401
        # Strangers share nothing, so the time of an answer tells them nothing.
        assert sqlite3.connect(api.home / "jobs.sqlite").execute(
            "SELECT count(DISTINCT digest) FROM jobs"
        ).fetchone() == (3,)


def test_schemathesis_finds_no_server_error(new_home, new_database, tmp_path):
    with Running(new_home(), "--no-worker", database_url=new_database(), submissions_per_minute=100_000) as api:
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{api.url}/openapi.json",
            "--checks",
            "not_a_server_error",
        ]
        # With no worker, the first of these rightly answers 503, and two wait. Revoking would end the run.
        command += [
            "--exclude-path-regex",
            r"readyz|secondary|events|keys/",
            "--phases",
            "examples,fuzzing",
            "--seed",
            "1",
            "-n",
            "12",
        ]
        done = subprocess.run(
            [*command, "-H", f"Authorization: Bearer {api.token}"], cwd=tmp_path, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stdout[-3000:]
