"""The web application: its routes and its health."""

from importlib.metadata import version

from fastapi import FastAPI, HTTPException
from fastapi.middleware.gzip import GZipMiddleware
from fastapi_offline import FastAPIOffline

from foldjury.app.api import admin, jobs, results, submitting
from foldjury.app.api.access import Access
from foldjury.app.api.problems import documented, handle_errors
from foldjury.app.pages import routes as pages
from foldjury.workers.service import Service


def create_app(service: Service) -> FastAPI:
    # The documentation pages load nothing from other hosts.
    app = FastAPIOffline(
        title="Foldjury", version=version("foldjury"), summary="A sequence in, ranked models out.", redoc_url=None
    )
    app.state.service = service
    app.add_middleware(GZipMiddleware, minimum_size=20_000, compresslevel=1)
    app.add_middleware(Access, service=service)
    for router in (submitting.router, jobs.router, results.router, admin.router, admin.metrics_router):
        app.include_router(router)
    pages.add_to(app)
    handle_errors(app)

    @app.get("/healthz", tags=["health"])
    async def healthy() -> dict[str, str]:
        """The process answers."""
        return {"status": "ok"}

    @app.get("/readyz", tags=["health"], responses=documented(_503="Still loading, or unable to."))
    def ready() -> dict[str, str]:
        """The database answers, and a worker has the library and the networks loaded. Jobs are accepted before that."""
        if cause := service.readiness():
            raise HTTPException(503, cause)
        return {"status": "ready"}

    return app
