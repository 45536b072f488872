"""The job routes. They are plain functions, which FastAPI runs off the event loop."""

import io
import zipfile
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response, UploadFile

from foldjury.app.api.schemas import JobRequest, JobState, Problem, Result
from foldjury.structure.archives import InputFile
from foldjury.structure.pdb import model_file, pdb_to_mmcif
from foldjury.structure.sequences import parse_query
from foldjury.workers.service import Service
from foldjury.workers.store import NotFoundError
from foldjury.workers.tables import Job, Status


def _problems(**causes: str) -> dict[int | str, dict[str, Any]]:
    return {int(code[1:]): {"model": Problem, "description": cause} for code, cause in causes.items()}


async def _service(request: Request) -> Service:
    return request.app.state.service


Jobs = Annotated[Service, Depends(_service)]
router = APIRouter(prefix="/api/v1/jobs", tags=["jobs"], responses=_problems(_422="The input cannot be used."))
SUBMITTED = _problems(_400="The body cannot be parsed.", _413="The body is too large.")
FOUND = _problems(_404="There is no such job.")
FINISHED = _problems(_404="There is no such job or file.", _409="The job is not done.")


def _accepted(job: Job, request: Request, response: Response) -> JobState:
    response.headers["Location"] = request.url_for("get_job", job_id=job.id).path
    return JobState.of(job)


def _require_done(service: Service, job_id: str) -> None:
    if (job := service.store.job(job_id)).status != Status.DONE:
        raise HTTPException(409, f"the job's status is {job.status}" + (f": {job.error}" if job.error else ""))


def _file(service: Service, job_id: str, name: str) -> bytes:
    _require_done(service, job_id)
    for file in service.store.files(job_id, name=name):
        return file.data
    raise NotFoundError(f"the job has no {name}")


def _attachment(content: bytes | str, name: str, kind: str) -> Response:
    return Response(content, media_type=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'})


@router.post("", status_code=202, responses=SUBMITTED)
def submit_sequence(body: JobRequest, service: Jobs, request: Request, response: Response) -> JobState:
    """Predict a sequence's structure."""
    query = parse_query(body.sequence)
    imports = [InputFile(file.name, file.text.encode(errors="replace")) for file in body.imports]
    query = replace(query, name=(body.name or query.name).encode(errors="replace").decode())
    return _accepted(service.predict(query, body.servers, body.network, body.exclude or [], imports), request, response)


@router.post("/upload", status_code=202, responses=SUBMITTED)
def submit_models(
    files: list[UploadFile],
    service: Jobs,
    request: Request,
    response: Response,
    name: Annotated[str, Form(max_length=200)] = "pool",
    sequence: Annotated[str | None, Form()] = None,
    chain: Annotated[str | None, Form(max_length=10)] = None,
    classic: Annotated[bool, Form()] = False,
) -> JobState:
    """Rank a pool of models: up to 1,000 files, or archives of more."""
    uploads = [InputFile(file.filename or "model", file.file.read()) for file in files]
    target = parse_query(sequence).sequence if sequence else None
    return _accepted(service.rank(name, uploads, target, chain, classic=classic), request, response)


@router.get("/{job_id}", responses=FOUND)
def get_job(job_id: str, service: Jobs) -> JobState:
    """The job's status, and each server's."""
    return JobState.of(service.store.job(job_id))


@router.post("/{job_id}/cancel", responses=FOUND)
def cancel_job(job_id: str, service: Jobs) -> JobState:
    """Stop a job after its current step. One that has ended stays as it is."""
    service.store.stop(job_id, Status.CANCELLED)
    return get_job(job_id, service)


@router.delete("/{job_id}", status_code=204, responses=FOUND)
def delete_job(job_id: str, service: Jobs) -> None:
    """Stop a job and remove it, with its files and the cached results that no other job uses."""
    service.store.delete(job_id)


@router.get("/{job_id}/models", response_model=Result, responses=FINISHED)
def get_ranking(job_id: str, service: Jobs) -> Response:
    """The ranking."""
    return Response(_file(service, job_id, "result.json"), media_type="application/json")


@router.get("/{job_id}/models/{rank}.pdb", response_class=Response, responses=FINISHED)
def get_pdb(job_id: str, rank: int, service: Jobs) -> Response:
    """One model; rank 1 is the best."""
    return _attachment(_file(service, job_id, model_file(rank)), model_file(rank), "chemical/x-pdb")


@router.get("/{job_id}/models/{rank}.cif", response_class=Response, responses=FINISHED)
def get_mmcif(job_id: str, rank: int, service: Jobs) -> Response:
    """One model as mmCIF."""
    text, stem = _file(service, job_id, model_file(rank)).decode(), model_file(rank).removesuffix(".pdb")
    return _attachment(pdb_to_mmcif(text, stem), f"{stem}.cif", "chemical/x-mmcif")


@router.get("/{job_id}/models.zip", response_class=Response, responses=FINISHED)
@router.get("/{job_id}/models/models.zip", include_in_schema=False)
def get_archive(job_id: str, service: Jobs) -> Response:
    """Every file of the result."""
    _require_done(service, job_id)
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in service.store.files(job_id):
            archive.writestr(name, data)
    return _attachment(content.getvalue(), "models.zip", "application/zip")


@router.get("/{job_id}/files/{name}", response_class=Response, responses=FINISHED)
def get_file(job_id: str, name: str, service: Jobs) -> Response:
    """One file of the result: ranking.tsv or, for a pool, also matrix.tsv, casp1.qa or casp2.qa."""
    return _attachment(_file(service, job_id, name), name, "text/plain")
