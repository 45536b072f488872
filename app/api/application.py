"""The web application: routes, limits and error replies."""

from importlib.metadata import version

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foldjury.app.api import jobs
from foldjury.errors import InputError
from foldjury.workers.service import Service
from foldjury.workers.store import NotFoundError

MAX_JSON = 50_000_000
MAX_UPLOAD = 900_000_000  # SQLite holds 10^9 bytes in a row


class BodyLimit:
    """Refuses a body that says it is too large, or turns out to be."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        limit = MAX_UPLOAD if scope.get("path", "").endswith("/upload") else MAX_JSON
        declared, received = int(dict(scope.get("headers", [])).get(b"content-length", 0)), 0

        async def limited() -> Message:
            nonlocal received
            if max(declared, received) > limit:
                raise HTTPException(413, f"the request is over {limit // 10**6} MB")
            message = await receive()
            received += len(message.get("body", b""))
            return message

        await self.app(scope, limited, send)


def _problem(status: int, detail: str) -> JSONResponse:
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status)


def create_app(service: Service) -> FastAPI:
    # The documentation pages load nothing from other hosts.
    app = FastAPIOffline(
        title="Foldjury", version=version("foldjury"), summary="A sequence in, ranked models out.", redoc_url=None
    )
    app.state.service = service
    app.add_middleware(BodyLimit)
    app.include_router(jobs.router)
    app.add_exception_handler(InputError, lambda _, error: _problem(422, str(error)))
    app.add_exception_handler(NotFoundError, lambda _, error: _problem(404, str(error)))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        return _problem(422, "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:10]))

    @app.get("/", include_in_schema=False)
    async def home() -> RedirectResponse:
        return RedirectResponse("docs")

    @app.get("/healthz", tags=["health"])
    async def healthy() -> dict[str, str]:
        """The process answers."""
        return {"status": "ok"}

    @app.get("/readyz", tags=["health"], responses={503: {"description": "Still loading, or unable to."}})
    async def ready() -> dict[str, str]:
        """The library and the networks are loaded. Jobs are accepted before that, and wait."""
        if not service.ready.is_set():
            raise HTTPException(503, service.problem)
        return {"status": "ready"}

    return app
