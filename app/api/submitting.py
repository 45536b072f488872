"""The routes that make jobs. They are plain functions, which FastAPI runs off the event loop."""

import asyncio
import json
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from fastapi import APIRouter, Form, HTTPException, Request, Response, UploadFile
from starlette.concurrency import run_in_threadpool

from foldjury.app.api.common import ANY, BEARER, SUBMITTED, IdempotencyKey, Jobs, attachment
from foldjury.app.api.jobs import batch_state
from foldjury.app.api.problems import about
from foldjury.app.api.schemas import (
    Batch,
    BatchRequest,
    JobRequest,
    JobState,
    Options,
    SecondaryRequest,
    SecondaryResult,
    ServerOffer,
)
from foldjury.consensus.networks import network_name
from foldjury.errors import InputError
from foldjury.findings import Findings
from foldjury.secondary.consensus import method_name
from foldjury.secondary.files import as_fasta, as_record, as_ss2, combine_outside
from foldjury.servers.imported import imported_servers
from foldjury.servers.registry import REMOTE, create_server, is_remote
from foldjury.servers.remote.base import RemoteServer
from foldjury.structure.archives import InputFile
from foldjury.structure.query import Query
from foldjury.structure.sequences import parse_queries, parse_query
from foldjury.workers.service import Service
from foldjury.workers.submission import Order, chosen_servers, submit
from foldjury.workers.tables import UNFINISHED, Job

SECONDARY_WAIT = 300  # seconds
router = APIRouter(prefix="/api/v1", tags=["submitting"], responses=ANY | SUBMITTED, dependencies=BEARER)


def _named(query: Query, name: str | None) -> Query:
    return replace(query, name=(name or query.name)[:200].encode(errors="replace").decode())


def _order(
    service: Service, query: Query, options: Options, enabled: dict[str, bool], imports: Sequence[InputFile] = ()
) -> Order:
    with about("servers"):
        names = chosen_servers(service, options.servers, enabled)
    with about("imports"):
        imported = [server.name for server in imported_servers(imports)]
    with about("network"):
        network = network_name(options.network)
    choices = {
        "network": network,
        "exclude": sorted(set(options.exclude or ())),
        "whole": options.whole,
        "cache": options.cache,
    }
    return Order.about("predict", query, names + imported, imports, {"servers": names, **choices})


def _job_order(service: Service, body: JobRequest, enabled: dict[str, bool]) -> Order:
    with about("sequence"):
        query = _named(parse_query(body.sequence, alignment=body.alignment), body.name)
    return _order(
        service,
        query,
        body,
        enabled,
        [InputFile(file.name, file.text.encode(errors="replace")) for file in body.imports],
    )


def _accepted(service: Service, order: Order, request: Request, response: Response, key: str | None) -> JobState:
    [job] = submit(service, [order], request.state.caller.scope, key)
    response.headers["Location"] = request.url_for("get_job", job_id=job.id).path
    return JobState.of(job)


@router.post("/jobs", status_code=202)
def submit_sequence(
    body: JobRequest, service: Jobs, request: Request, response: Response, idempotency_key: IdempotencyKey = None
) -> JobState:
    """Predict a sequence's structure."""
    return _accepted(service, _job_order(service, body, service.health.enabled()), request, response, idempotency_key)


@router.post("/batches", status_code=202)
def submit_batch(
    body: BatchRequest, service: Jobs, request: Request, response: Response, idempotency_key: IdempotencyKey = None
) -> Batch:
    """Predict many sequences. Either all are accepted, or none."""
    if (body.sequences is None) == (not body.jobs) or (body.jobs and body.model_fields_set - {"jobs", "sequences"}):
        raise InputError("give either `sequences` and options, or `jobs` alone")
    with about("sequences"):
        records = [] if body.sequences is None else parse_queries(body.sequences, alignment=body.alignment)
        if (count := len(records) + len(body.jobs)) > service.settings.max_batch:
            raise HTTPException(413, f"the batch has {count:,} sequences; the limit is {service.settings.max_batch:,}")
        if bad := [str(record) for record in records if isinstance(record, InputError)]:
            raise InputError("; ".join(bad[:10]) + (f"; and {len(bad) - 10} more" if bad[10:] else ""))
    if len(body.exclude or ()) * count > 10**7:
        raise HTTPException(413, "the batch has over ten million exclusions in all")
    enabled = service.health.enabled()
    orders = [_order(service, _named(record, None), body, enabled) for record in records if isinstance(record, Query)]
    orders += [_job_order(service, each, enabled) for each in body.jobs]
    jobs = submit(service, orders, request.state.caller.scope, idempotency_key, batch=True)
    response.headers["Location"] = request.url_for("get_batch", batch_id=jobs[0].batch).path
    return batch_state(jobs)


@router.post("/jobs/upload", status_code=202)
def submit_models(
    files: list[UploadFile],
    service: Jobs,
    request: Request,
    response: Response,
    name: Annotated[str, Form(max_length=200)] = "pool",
    sequence: Annotated[str | None, Form()] = None,
    chain: Annotated[str | None, Form(max_length=10)] = None,
    classic: Annotated[bool, Form()] = False,
    idempotency_key: IdempotencyKey = None,
) -> JobState:
    """Rank a pool of models: up to 1,000 files, or archives of more."""
    uploads = [InputFile(file.filename or "model", file.file.read()) for file in files]
    with about("sequence"):
        options = {"sequence": parse_query(sequence).sequence if sequence else None, "chain": chain, "classic": classic}
    return _accepted(service, Order("rank", name, options, (), uploads), request, response, idempotency_key)


@router.post("/jobs/replay", status_code=202)
def submit_bundle(
    bundle: UploadFile,
    service: Jobs,
    request: Request,
    response: Response,
    network: Annotated[str | None, Form(max_length=200)] = None,
    idempotency_key: IdempotencyKey = None,
) -> JobState:
    """Rank a replay bundle again. No server is asked."""
    with about("bundle"):
        findings = Findings.from_bytes(data := bundle.file.read())
    with about("network"):
        options = {"network": network_name(network or str(findings.provenance.get("network", "")) or None)}
    order = Order("replay", _named(findings.query, None).name, options, (), [InputFile("bundle.npz", data)])
    return _accepted(service, order, request, response, idempotency_key)


async def _awaited(service: Service, job: Job) -> dict[str, Any]:
    """The job is removed afterwards, so nothing of the sequence is kept."""
    try:
        deadline = time.monotonic() + SECONDARY_WAIT
        while (job := await run_in_threadpool(service.store.job, job.id)).status in UNFINISHED:
            if time.monotonic() > deadline:
                raise HTTPException(503, "no worker was free in time", {"Retry-After": "60"})
            await asyncio.sleep(0.03)
        for file in await run_in_threadpool(service.store.files, job.id):
            return json.loads(file.data)
        raise HTTPException(503, job.error or "it was cancelled")
    finally:
        await run_in_threadpool(service.delete, job.id)


@router.post("/secondary", response_model=SecondaryResult, responses={200: {"content": {"text/plain": {}}}})
async def predict_secondary(
    body: SecondaryRequest, service: Jobs, request: Request, format: Literal["json", "ss2", "fasta"] = "json"
) -> Any:
    """Secondary structure, in the reply."""
    given = [(each.name, each.text) for each in body.predictions]
    with about("sequence"):
        query = _named(await run_in_threadpool(parse_query, body.sequence), None)
    with about("predictions" if given else "method"):
        outside = await run_in_threadpool(combine_outside, query.sequence, given, body.method) if given else None
        method = body.method if given else method_name(body.method)
    if outside and body.only_given:
        record = as_record(outside)
    else:
        order = Order.about(
            "secondary", query, (), (), {"method": method, "exclude": body.exclude or [], "given": given}
        )
        record = await _awaited(
            service, (await run_in_threadpool(submit, service, [order], request.state.caller.scope, None))[0]
        )
    if format == "json":
        return {"name": query.name, "sequence": query.sequence, **record}
    text = as_ss2(query.sequence, record) if format == "ss2" else as_fasta(query.name, record["states"])
    return attachment(text, f"secondary.{format}")


@router.get("/servers")
def list_servers(service: Jobs) -> list[ServerOffer]:
    """The servers that a job may name."""

    def host(name: str) -> str | None:
        server = create_server(name) if name in REMOTE else None
        return urlsplit(server.address(service.settings) or "").hostname if isinstance(server, RemoteServer) else None

    return [
        ServerOffer(
            name=name,
            remote=is_remote(name),
            host=host(name),
            enabled=enabled,
            default=enabled and name in service.default_servers,
        )
        for name, enabled in service.health.enabled().items()
    ]
