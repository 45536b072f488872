"""The routes that follow, list, stop and remove jobs."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from sqlalchemy.exc import SQLAlchemyError
from starlette.concurrency import run_in_threadpool

from foldjury.app.api.common import ANY, BEARER, FOUND, Jobs, attachment
from foldjury.app.api.schemas import Batch, JobPage, JobState
from foldjury.tables import tsv
from foldjury.workers.service import Service
from foldjury.workers.steps import BEST
from foldjury.workers.store import NotFoundError
from foldjury.workers.tables import UNFINISHED, Job, Status

EPOCH, MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
POLL, KEEP_ALIVE = 0.25, 15  # seconds
router = APIRouter(prefix="/api/v1", tags=["jobs"], responses=ANY | FOUND)


@router.get("/jobs", dependencies=BEARER)
def list_jobs(
    service: Jobs,
    status: Status | None = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,16}-[0-9a-f]{32}$")] = None,
) -> JobPage:
    """Every job, newest first. It needs the admin token."""
    moment, _, after = (cursor or "").partition("-")
    jobs = service.store.page(status, (EPOCH + int(moment) * MICROSECOND, after) if cursor else None, limit + 1)
    last = jobs[limit - 1] if len(jobs) > limit else None
    return JobPage(
        jobs=[JobState.of(job) for job in jobs[:limit]],
        next=f"{(last.created - EPOCH) // MICROSECOND}-{last.id}" if last else None,
    )


@router.get("/jobs/{job_id}")
def get_job(job_id: str, service: Jobs) -> JobState:
    """The job's status, and each server's."""
    return JobState.of(service.store.job(job_id))


@router.get(
    "/jobs/{job_id}/events", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}}
)
def follow_job(job_id: str, service: Jobs) -> StreamingResponse:
    """Server-sent events: the job each time it changes, until it ends; or `deleted`."""
    service.store.job(job_id)

    async def changes(ranked: asyncio.Event) -> AsyncIterator[str]:
        last, sent, pause = "", time.monotonic(), POLL
        while not service.closing:
            try:
                state = await run_in_threadpool(get_job, job_id, service)
            except NotFoundError:
                yield "event: deleted\ndata: {}\n\n"
                return
            except SQLAlchemyError:
                return  # the client reconnects
            if (text := state.model_dump_json()) != last:
                yield f"data: {text}\n\n"
                last, sent, pause = text, time.monotonic(), POLL
            elif time.monotonic() - sent > KEEP_ALIVE:
                yield ":\n\n"
                sent = time.monotonic()
            if state.status not in UNFINISHED:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(ranked.wait(), pause := min(1.1 * pause, 2))
            ranked.clear()

    async def events() -> AsyncIterator[str]:
        listener = partial(asyncio.get_running_loop().call_soon_threadsafe, (ranked := asyncio.Event()).set)
        service.queues.listeners[listener] = job_id
        try:
            async for event in changes(ranked):
                yield event
        finally:
            del service.queues.listeners[listener]

    return StreamingResponse(events(), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})


@router.post("/jobs/{job_id}/cancel")
def cancel_job(job_id: str, service: Jobs) -> JobState:
    """Stop a job after its current step. One that has ended stays as it is."""
    service.cancel(job_id)
    return get_job(job_id, service)


@router.delete("/jobs/{job_id}", status_code=204)
def delete_job(job_id: str, service: Jobs) -> None:
    """Stop a job and remove it, with its files and the cached results that no other job uses."""
    service.delete(job_id)


def batch_state(jobs: Sequence[Job]) -> Batch:
    counts = dict.fromkeys(Status, 0) | Counter(Status(job.status) for job in jobs)
    return Batch(
        id=jobs[0].batch or "",
        counts=counts,
        jobs=[JobState.of(job) for job in sorted(jobs, key=lambda job: job.priority)],
    )


def batch_jobs(service: Service, batch_id: str) -> Sequence[Job]:
    if jobs := service.store.jobs(Job.batch == batch_id):
        return jobs
    raise NotFoundError("there is no such batch")


@router.get("/batches/{batch_id}")
def get_batch(
    batch_id: str, service: Jobs, offset: Annotated[int, Query(ge=0)] = 0, limit: Annotated[int, Query(ge=0)] = 1000
) -> Batch:
    """How many of its jobs have each status, and a page of them."""
    state = batch_state(batch_jobs(service, batch_id))
    return state.model_copy(update={"jobs": state.jobs[offset : offset + limit]})


@router.get("/batches/{batch_id}/summary.tsv", response_class=Response)
def get_batch_table(batch_id: str, service: Jobs) -> Response:
    """A row for each job, with its first model."""
    jobs = batch_state(batch_jobs(service, batch_id)).jobs
    rows = ([job.name, job.id, job.status, *map((job.best or {}).get, BEST), job.verdict or job.error] for job in jobs)
    return attachment(tsv([["name", "job", "status", *BEST, "verdict"], *rows]), "summary.tsv")


@router.post("/batches/{batch_id}/cancel")
def cancel_batch(batch_id: str, service: Jobs) -> Batch:
    """Stop those of its jobs that have not ended."""
    for job in reversed(batch_jobs(service, batch_id)):
        if job.status in UNFINISHED:
            service.cancel(job.id)
    return batch_state(batch_jobs(service, batch_id))


@router.delete("/batches/{batch_id}", status_code=204)
def delete_batch(batch_id: str, service: Jobs) -> None:
    """Remove all its jobs."""
    service.delete(*(job.id for job in reversed(batch_jobs(service, batch_id))))
