"""Errors as problem details (RFC 9457)."""

import errno
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from starlette.exceptions import HTTPException

from foldjury.errors import InputError
from foldjury.workers.database import describe
from foldjury.workers.store import ConflictError, NotFoundError
from foldjury.workers.submission import BusyError

MEDIA_TYPE = "application/problem+json"
logger = logging.getLogger(__name__)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause.")
    field: str | None = Field(None, description="The field of the request that is at fault.")


def documented(**causes: str) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`, from arguments such as _404="..."."""
    content = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    return {int(code[1:]): {"description": cause, "content": content} for code, cause in causes.items()}


def problem(
    status: int, detail: str, headers: Mapping[str, str] | None = None, field: str | None = None
) -> JSONResponse:
    detail, field = (text and text.encode(errors="replace").decode() for text in (detail, field or ""))
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, field=field or None)
    return JSONResponse(body.model_dump(exclude_none=True), status, headers, MEDIA_TYPE)


@contextmanager
def about(field: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.field = error.field or field
        raise


def database_problem(_: Request | None, error: Any) -> JSONResponse:
    full, cause = describe(error) if isinstance(error, DBAPIError) else (False, "the database is busy")
    logger.warning(cause)
    return problem(
        507 if full else 503, cause if full else "the database cannot be reached; try again", {"Retry-After": "10"}
    )


def _invalid(_: Request, error: Any) -> JSONResponse:
    causes = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:10])
    return problem(422, causes, field=next(map(str, error.errors()[0]["loc"][1:]), None))


def _disk(_: Request, error: Any) -> JSONResponse:
    if error.errno != errno.ENOSPC:
        raise error
    return problem(507, "the disk is full; nothing was lost", {"Retry-After": "60"})


def handle_errors(app: FastAPI) -> None:
    handlers: dict[type[Exception], Any] = {
        HTTPException: lambda _, error: problem(error.status_code, error.detail, error.headers),
        RequestValidationError: _invalid,
        InputError: lambda _, error: problem(422, str(error), field=error.field),
        NotFoundError: lambda _, error: problem(404, str(error)),
        ConflictError: lambda _, error: problem(409, str(error)),
        BusyError: lambda _, error: problem(429, str(error), {"Retry-After": "60"}),
        DBAPIError: database_problem,
        PoolTimeoutError: database_problem,
        OSError: _disk,
        Exception: lambda _, __: problem(500, "something went wrong; the service's log has the cause"),
    }
    for kind, handler in handlers.items():
        app.add_exception_handler(kind, handler)
