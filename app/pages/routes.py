"""The pages are shells, which their scripts fill from the REST API."""

from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Form, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse

from foldjury.app.api.access import COOKIE
from foldjury.app.api.common import ANY, FINISHED, Jobs, attachment
from foldjury.app.api.jobs import batch_jobs
from foldjury.app.api.results import Stored
from foldjury.app.api.submitting import list_servers
from foldjury.app.pages.report import STATIC, TEMPLATES, report
from foldjury.consensus.networks import NETWORKS
from foldjury.structure.query import EXAMPLE
from foldjury.workers.store import NotFoundError

POLICY = "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; base-uri 'none'"
ASSETS = {path.relative_to(STATIC).as_posix(): path for path in STATIC.rglob("*") if path.is_file()}
router, reports = APIRouter(include_in_schema=False), APIRouter(tags=["results"], responses=ANY | FINISHED)


def _page(request: Request, name: str, status: int = 200, **values: Any) -> HTMLResponse:
    text = TEMPLATES.get_template(f"{name}.html").render(root=request.scope["root_path"], page=name, **values)
    return HTMLResponse(text, status, {"Content-Security-Policy": POLICY})


@router.get("/")
def submit(service: Jobs, request: Request) -> Response:
    values: dict[str, Any] = {"servers": list_servers(service), "networks": list(NETWORKS), "example": EXAMPLE}
    return _page(request, "submit", needs_key=not request.state.caller.may_submit, **values)


@router.get("/jobs/{job_id}")
def job(job_id: str, service: Jobs, request: Request) -> Response:
    try:
        return _page(request, "job", job=service.store.job(job_id))
    except NotFoundError:
        return _page(request, "missing", 404)


@router.get("/batches/{batch_id}")
def batch(batch_id: str, service: Jobs, request: Request) -> Response:
    try:
        return _page(request, "batch", batch=batch_jobs(service, batch_id)[0].batch)
    except NotFoundError:
        return _page(request, "missing", 404)


@router.get("/admin")
def admin(request: Request) -> Response:
    return _page(request, "admin")


@router.get("/admin/login")
def ask_for_token(request: Request) -> Response:
    return _page(request, "login")


@router.post("/admin/login")
def log_in(service: Jobs, request: Request, token: Annotated[str, Form()] = "") -> Response:
    root, key = request.scope["root_path"], service.keys.find(token := token.strip())
    if not (key and key.admin):
        return _page(request, "login", error="That is not an admin token.")
    response, secure = (
        RedirectResponse(f"{root}/admin", 303),
        (service.settings.url or str(request.url)).startswith("https"),
    )
    response.set_cookie(COOKIE, token, path=root or "/", secure=secure, httponly=True, samesite="strict")
    return response


@router.post("/admin/logout")
def log_out(request: Request) -> Response:
    response = RedirectResponse(f"{request.scope['root_path']}/admin/login", 303)
    response.delete_cookie(COOKIE, path=request.scope["root_path"] or "/")
    return response


@router.get("/static/{name:path}")
def asset(name: str) -> Response:
    if name not in ASSETS:
        raise NotFoundError("there is no such file")
    return FileResponse(ASSETS[name])


@reports.get("/api/v1/jobs/{job_id}/report.html", response_class=Response)
def get_report(job_id: str, service: Jobs) -> Response:
    """The result as one page that needs no service."""
    stored = Stored(service, job_id)
    return attachment(report(stored.job.name, stored.files()), "report.html", "text/html")


def add_to(app: FastAPI) -> None:
    app.include_router(router)
    app.include_router(reports)
