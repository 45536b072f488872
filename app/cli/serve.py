"""foldjury serve, worker, backup and keys"""

import os
import signal
import socket
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from foldjury.app.cli.common import Threads, complain
from foldjury.errors import FoldjuryError
from foldjury.tables import tsv

if TYPE_CHECKING:
    from foldjury.workers.database import Database
    from foldjury.workers.keys import Keys
    from foldjury.workers.service import Service

keys = typer.Typer(no_args_is_help=True, help="API keys and admin tokens.")


def _until_stopped() -> threading.Event:
    """Set at the first signal. A second one does not wait for the current job."""
    stopped = threading.Event()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: os._exit(0) if stopped.is_set() else stopped.set())
    return stopped


def _leave(service: "Service") -> NoReturn:
    service.stop()
    os._exit(0)  # a step that is still running cannot be interrupted, and runs again


def serve(
    host: Annotated[str, typer.Option(help="Beyond loopback, submitting needs an API key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    worker: Annotated[bool, typer.Option(help="Run jobs in this process too.")] = True,
    threads: Threads = None,
) -> None:
    """Serve the pages and the REST API. FOLDJURY_HOME holds all state, unless FOLDJURY_DATABASE_URL is set."""
    import uvicorn

    from foldjury.app.api.application import create_app
    from foldjury.settings import load_settings
    from foldjury.workers.logs import configure_logs
    from foldjury.workers.service import Service

    configure_logs()
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise FoldjuryError(f"cannot listen on {host}:{port}: {error.strerror}") from error
    # asyncio does this only for sockets of its own. Without it, a reply's body waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    service = Service(settings := load_settings(), working=worker, threads=threads)
    if service.keys.create_first_token(settings.home / "admin-token"):
        complain(f"The admin token is in {settings.home / 'admin-token'}")

    class Server(uvicorn.Server):
        def handle_exit(self, *arguments: object) -> None:
            service.closing = self.should_exit = True

    # A job's URL is its password, so requests are not logged; and a proxy's headers must not change who is asking.
    config = uvicorn.Config(
        create_app(service), log_config=None, access_log=False, proxy_headers=False, timeout_graceful_shutdown=5
    )
    # A request should not wait long for a job's thread to let go of the interpreter.
    sys.setswitchinterval(0.0005)
    _until_stopped().set()
    service.start()
    complain(f"Foldjury is at http://{host}:{listener.getsockname()[1]}/")
    Server(config).run([listener])
    _leave(service)


def worker(threads: Threads = None) -> None:
    """Run jobs from the database that FOLDJURY_DATABASE_URL names, or from the one in FOLDJURY_HOME."""
    from foldjury.settings import load_settings
    from foldjury.workers.logs import configure_logs
    from foldjury.workers.service import Service

    configure_logs()
    os.nice(10)  # the API and the database may share its cores, and have people waiting
    service = Service(load_settings(), threads=threads)
    service.load()
    stopped = _until_stopped()
    service.start()
    complain(f"Worker {service.identity} is ready, with library {service.description['library']}")
    stopped.wait()
    _leave(service)


def _database() -> "Database":
    from foldjury.settings import load_settings
    from foldjury.workers.database import Database

    return Database(load_settings())


def backup(
    file: Annotated[Path, typer.Argument(help="To restore it, copy it to jobs.sqlite in an empty home.")],
) -> None:
    """Copy the SQLite database, with its jobs and keys, while the service runs."""
    if file.exists():
        raise FoldjuryError(f"{file} exists already")
    _database().back_up(file.absolute())


def _keys() -> "Keys":
    from foldjury.workers.keys import Keys

    return Keys(_database())


@keys.command()
def create(
    name: Annotated[str, typer.Argument(help="Whose it is.")],
    admin: Annotated[bool, typer.Option("--admin", help="An admin token.")] = False,
) -> None:
    """Print a new key. It cannot be shown again."""
    print(_keys().create(name, admin=admin)[1])


@keys.command("list")
def list_keys() -> None:
    """Show the keys, without their secrets."""
    columns = ("id", "name", "admin", "created", "revoked")
    sys.stdout.write(tsv([columns, *([getattr(key, name) for name in columns] for key in _keys().all())]))


@keys.command()
def revoke(key: Annotated[str, typer.Argument(help="Its id, from `foldjury keys list`.")]) -> None:
    """Stop a key from working. Its jobs stay."""
    _keys().revoke(key)
