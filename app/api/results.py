"""The routes that give a job's result."""

import io
import zipfile
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from foldjury.app.api.common import ANY, FINISHED, Jobs, attachment
from foldjury.app.api.schemas import Ranking
from foldjury.findings import Findings
from foldjury.output.result import Result
from foldjury.structure.pdb import model_file, pdb_to_mmcif
from foldjury.workers.service import Service
from foldjury.workers.store import BUNDLE, RESULT, ConflictError, NotFoundError
from foldjury.workers.tables import Status

Form = Annotated[
    Literal["full", "threaded"] | None, Query(description="By default the best five are full, and the rest threaded.")
]
Provisional = Annotated[bool, Query(description="Accept the ranking so far, while remote servers have yet to answer.")]
router = APIRouter(prefix="/api/v1/jobs/{job_id}", tags=["results"], responses=ANY | FINISHED)


class Stored:
    """A prediction's files are made on request. A pool's, and the first release's, are stored as they are."""

    def __init__(self, service: Service, job_id: str, provisional: bool = False) -> None:
        self.store, self.job = service.store, (job := service.store.job(job_id))
        if job.status != Status.DONE and not (provisional and job.report.get("provisional")):
            raise ConflictError(f"the job's status is {job.status}" + (f": {job.error}" if job.error else ""))
        self.result = next(
            (Result.from_bytes(file.data).named(job.name) for file in self.store.files(job_id, name=RESULT)), None
        )

    def kept(self, name: str) -> bytes:
        for file in self.store.files(self.job.id, name=name):
            return file.data
        raise NotFoundError(f"the job has no {name}")

    def file(self, name: str) -> bytes:
        writer: Callable[[], str] | None = self.result.writers().get(name) if self.result else None
        return writer().encode() if writer else self.kept(name if name not in (RESULT, BUNDLE) else f"/{name}")

    def files(self) -> dict[str, bytes]:
        return (
            {name: text.encode() for name, text in self.result.files()}
            if self.result
            else dict(self.store.files(self.job.id))
        )

    def model(self, rank: int, form: str | None, *, cif: bool) -> bytes | str:
        result, name = self.result, model_file(rank)
        if not result and form == "full" and self.job.kind == "predict":
            result = Result.from_files(self.files())
        if not result:
            return pdb_to_mmcif(self.kept(name).decode(), name.removesuffix(".pdb")) if cif else self.kept(name)
        if not 1 <= rank <= len(result.backbones):
            raise NotFoundError(f"the job has no {name}")
        return (result.cif if cif else result.pdb)(rank, None if form is None else form == "full")

    def findings(self) -> Findings:
        findings = Findings.from_bytes(self.kept(BUNDLE))
        return replace(findings, query=replace(findings.query, name=self.job.name))


@router.get("/models", response_model=Ranking)
def get_ranking(job_id: str, service: Jobs, provisional: Provisional = False) -> Response:
    """The ranking."""
    return Response(Stored(service, job_id, provisional).file("result.json"), media_type="application/json")


@router.get("/models/{rank}.pdb", response_class=Response)
def get_pdb(job_id: str, rank: int, service: Jobs, form: Form = None, provisional: Provisional = False) -> Response:
    """One model; rank 1 is the best."""
    return attachment(
        Stored(service, job_id, provisional).model(rank, form, cif=False), model_file(rank), "chemical/x-pdb"
    )


@router.get("/models/{rank}.cif", response_class=Response)
def get_mmcif(job_id: str, rank: int, service: Jobs, form: Form = None, provisional: Provisional = False) -> Response:
    """One model as ModelCIF; for a pool, as mmCIF."""
    text = Stored(service, job_id, provisional).model(rank, form, cif=True)
    return attachment(text, model_file(rank).replace(".pdb", ".cif"), "chemical/x-mmcif")


@router.get("/models.zip", response_class=Response)
@router.get("/models/models.zip", include_in_schema=False)
def get_archive(job_id: str, service: Jobs) -> Response:
    """Every file of the result."""
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in Stored(service, job_id).files().items():
            archive.writestr(name, data)
    return attachment(content.getvalue(), "models.zip", "application/zip")


@router.get("/files/{name:path}", response_class=Response)
def get_file(job_id: str, name: str, service: Jobs, provisional: Provisional = False) -> Response:
    """One file of the result, by its name in the archive."""
    return attachment(Stored(service, job_id, provisional).file(name or "/"), name)


@router.get("/bundle", response_class=Response)
def get_bundle(job_id: str, service: Jobs) -> Response:
    """What the servers found, to be ranked again anywhere."""
    return attachment(Stored(service, job_id).findings().to_bytes(), BUNDLE, "application/zip")


@router.get("/hits/{server}", response_class=Response)
def get_hits(job_id: str, server: str, service: Jobs) -> Response:
    """One server's hits, as another Foldjury instance reads them."""
    for result in Stored(service, job_id).findings().core.results:
        if result.server == server:
            return attachment(result.to_bytes(), "hits.npz", "application/zip")
    raise NotFoundError("the job did not ask that server")
