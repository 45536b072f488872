"""The routes behind the admin token, and the metrics."""

import secrets
import shutil
from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from foldjury.app.api.common import ANY, BEARER, FOUND, Jobs
from foldjury.app.api.problems import documented
from foldjury.app.api.schemas import JobState, Name, Strict
from foldjury.library.catalogue import describe_libraries
from foldjury.servers.registry import installed
from foldjury.workers.service import Service
from foldjury.workers.store import ConflictError, NotFoundError

router = APIRouter(
    prefix="/api/v1/admin",
    tags=["admin"],
    responses=ANY
    | FOUND
    | documented(_400="The body cannot be parsed.", _409="Not in that state.", _413="The body is too large."),
    dependencies=BEARER,
)
metrics_router = APIRouter(tags=["health"], responses=ANY)
COUNTERS = {
    "calls": "Searches and probes",
    "failures": "Those that failed",
    "seconds": "Time spent in them",
    "replays": "Results taken from the cache",
    "wins": "Jobs whose first model it supplied, or chiefly supplied",
}


class Switch(Strict):
    enabled: bool


class NewKey(Strict):
    name: Name
    admin: bool = False


def _known(name: str) -> str:
    if name not in installed():
        raise NotFoundError("there is no such server")
    return name


@router.get("/overview")
def get_overview(service: Jobs) -> dict[str, Any]:
    """Servers, queue, workers, keys, libraries and disk."""
    disk, key_fields = shutil.disk_usage(service.settings.home), ("id", "name", "admin", "created", "revoked")
    return {
        "servers": service.health.servers(),
        "jobs": service.store.counts(),
        "workers": [
            {
                "alive": alive,
                **{name: getattr(worker, name) for name in ("id", "host", "library", "fingerprint", "heartbeat")},
            }
            for worker, alive in service.health.workers()
        ],
        "keys": [{name: getattr(key, name) for name in key_fields} for key in service.keys.all()],
        "libraries": describe_libraries(service.settings.home, service.settings.library),
        "disk": {
            "database": service.database.size(),
            "cache": service.cache.size(),
            "free": disk.free,
            "total": disk.total,
        },
    }


@router.put("/servers/{name}", status_code=204)
def switch_server(name: str, body: Switch, service: Jobs) -> None:
    """Turn a server on or off, for every worker. Turning a remote one on lets users send sequences to it."""
    service.health.switch(_known(name), enabled=body.enabled)


@router.post("/servers/{name}/probe", status_code=202)
def probe_server(name: str, service: Jobs) -> None:
    """Try it with a public sequence. The outcome joins its recent calls."""
    if not service.health.enabled()[_known(name)]:
        raise ConflictError("it is turned off")
    service.queues.probe([name], secrets.token_hex(4), urgent=True)


@router.post("/jobs/{job_id}/retry")
def retry_job(job_id: str, service: Jobs) -> JobState:
    """Queue a failed or cancelled job again."""
    service.retry(job_id)
    return JobState.of(service.store.job(job_id))


@router.post("/keys", status_code=201)
def create_key(body: NewKey, service: Jobs) -> dict[str, str]:
    """The secret is shown this once."""
    key, secret = service.keys.create(body.name, admin=body.admin)
    return {"id": key.id, "key": secret}


@router.delete("/keys/{key_id}", status_code=204)
def revoke_key(key_id: str, service: Jobs) -> None:
    service.keys.revoke(key_id)


class _Metrics(Collector):
    """Read from the database, so that they cover every worker."""

    def __init__(self, service: Service) -> None:
        self.service = service

    def collect(self) -> Iterator[Metric]:
        service, servers = self.service, self.service.health.servers()
        jobs = GaugeMetricFamily("foldjury_jobs", "Stored jobs", labels=["status"])
        for status, count in service.store.counts().items():
            jobs.add_metric([status], count)
        yield jobs
        yield GaugeMetricFamily("foldjury_workers", "Live workers", sum(alive for _, alive in service.health.workers()))
        yield GaugeMetricFamily("foldjury_database_bytes", "The database's size", service.database.size())
        for name, title in COUNTERS.items():
            counter = CounterMetricFamily(f"foldjury_server_{name}", title, labels=["server"])
            for server in servers:
                counter.add_metric([server["name"]], server[name])
            yield counter
        circuits = GaugeMetricFamily(
            "foldjury_server_circuit_open", "1 while a remote server is left alone", labels=["server"]
        )
        for server in (server for server in servers if server["remote"]):
            circuits.add_metric([server["name"]], server["circuit"] == "open")
        yield circuits


@metrics_router.get("/metrics", response_class=Response, dependencies=BEARER)
def get_metrics(service: Jobs) -> Response:
    """For Prometheus. Off this machine it needs the admin token."""
    return Response(generate_latest(_Metrics(service)), media_type=CONTENT_TYPE_LATEST)
