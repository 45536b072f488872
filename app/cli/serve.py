"""foldjury serve"""

import logging
import os
import signal
import socket
from typing import Annotated

import typer

from foldjury.app.cli.common import complain
from foldjury.errors import FoldjuryError


def serve(
    host: Annotated[
        str, typer.Option(help="There is no login: anyone who can reach this address can submit.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
) -> None:
    """Serve the REST API, with a worker in the same process. FOLDJURY_HOME holds all state."""
    import uvicorn

    from foldjury.app.api.application import create_app
    from foldjury.settings import load_settings
    from foldjury.workers.service import Service

    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(message)s")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise FoldjuryError(f"cannot listen on {host}:{port}: {error.strerror}") from error
    service = Service(load_settings())
    server = uvicorn.Server(
        # A job's URL is its password, so requests are not logged.
        uvicorn.Config(create_app(service), log_level="warning", timeout_graceful_shutdown=5)
    )
    # uvicorn closes its connections and then passes the signal on to here. A running step cannot be interrupted and
    # need not be awaited: it runs again at the next start.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: os._exit(0))
    service.start()
    complain(f"Foldjury is at http://{host}:{listener.getsockname()[1]}/docs")
    server.run([listener])
