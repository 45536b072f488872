"""From checked input to stored and queued jobs."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from sqlalchemy.exc import DBAPIError, IntegrityError

from foldjury.errors import FoldjuryError, InputError
from foldjury.servers.registry import installed, is_remote, server_names
from foldjury.structure.archives import InputFile
from foldjury.structure.query import Query
from foldjury.workers.service import Service
from foldjury.workers.tables import UNFINISHED, Job, ServerRun

REQUEST_FORMAT = 2


class BusyError(FoldjuryError):
    """The queue is full."""


@dataclass(frozen=True)
class Order:
    kind: str
    name: str
    request: dict[str, Any]
    servers: Sequence[str] = ()
    uploads: Sequence[InputFile] = field(default=(), repr=False)

    @classmethod
    def about(
        cls, kind: str, query: Query, servers: Sequence[str], uploads: Sequence[InputFile], request: dict[str, Any]
    ) -> "Order":
        return cls(kind, query.name, {"query": asdict(query), **request}, servers, uploads)

    def digest(self) -> str:
        """Of all that the result depends on. Only an upload can make it depend on the name."""
        request = self.request | {
            "cache": None,
            "query": self.request.get("query", {}) | ({} if self.uploads else {"name": ""}),
        }
        files = [(name, hashlib.sha256(data).hexdigest()) for name, data in self.uploads]
        return _hash(self.kind, request, files)


def _hash(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def chosen_servers(service: Service, names: Sequence[str] | None, enabled: dict[str, bool]) -> list[str]:
    if names is None:
        return server_names([name for name in service.default_servers if enabled[name]])
    chosen = server_names(
        [each for name in names for each in (filter(enabled.get, server_names(name)) if name == "local" else [name])]
    )
    if off := [name for name in chosen if not enabled[name]]:
        why = (
            "would send the sequence to another machine, and the operator has not turned it on"
            if is_remote(off[0])
            else "is turned off"
        )
        raise InputError(f"{off[0]} {why}")
    return chosen


def _earlier(service: Service, idempotency: str | None, submission: str) -> Sequence[Job]:
    for job in service.store.jobs(Job.idempotency == idempotency) if idempotency else ():
        if job.submission != submission:
            raise InputError("that Idempotency-Key was used for another request")
        return service.store.jobs(Job.batch == job.batch) if job.batch else [job]
    return []


def submit(
    service: Service, orders: Sequence[Order], scope: str | None, key: str | None, *, batch: bool = False
) -> Sequence[Job]:
    """Jobs with no `scope` share nothing. `key` makes a repeat of the request give the same jobs."""
    digests, idempotency = [order.digest() for order in orders], key and _hash(scope, key)
    submission = _hash(digests, [(order.name, order.request.get("cache")) for order in orders], batch)
    if earlier := _earlier(service, idempotency, submission):
        return earlier
    if sum(service.store.counts(UNFINISHED).values()) + len(orders) > service.settings.max_queued:
        raise BusyError(f"the queue is full, at {service.settings.max_queued:,} jobs")
    jobs, group = [], secrets.token_hex(16) if batch else None
    for position, (order, digest) in enumerate(zip(orders, digests, strict=True)):
        job_id, shares = secrets.token_hex(16), order.kind == "predict" and order.request["cache"] != "fresh"
        runs = [
            ServerRun(position=k, server=name, remote=name in installed() and is_remote(name))
            for k, name in enumerate(order.servers)
        ]
        job = Job(
            id=job_id,
            kind=order.kind,
            name=order.name,
            request={"format": REQUEST_FORMAT, **order.request},
            servers=runs,
        )
        # A job's place in its batch is its priority, so a single job waits for one job of a batch at most.
        job.scope, job.batch, job.priority = job_id if scope is None else scope, group, 1 + position
        job.digest = _hash(job.scope, digest) if shares else None
        jobs.append(job)
    jobs[0].idempotency, jobs[0].submission = idempotency, idempotency and submission
    try:
        service.store.create([(job, order.uploads) for job, order in zip(jobs, orders, strict=True)])
    except IntegrityError:
        return _earlier(service, idempotency, submission)
    # They are stored, so the next sweep queues any that this cannot.
    with suppress(DBAPIError):
        for job in jobs:
            service.queues.dispatch(job)
        return service.store.jobs(Job.batch == group) if batch else [service.store.job(jobs[0].id)]
    return jobs
