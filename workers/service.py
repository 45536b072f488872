"""One process of the service: the API's, a worker, or both."""

import gc
import hashlib
import itertools
import logging
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy.exc import DBAPIError

from foldjury.errors import FoldjuryError
from foldjury.pipeline import Predictor
from foldjury.servers.registry import is_remote, server_names
from foldjury.settings import Settings
from foldjury.workers.cache import Cache
from foldjury.workers.database import Database, describe
from foldjury.workers.health import Health
from foldjury.workers.keys import Keys
from foldjury.workers.queues import Queues
from foldjury.workers.steps import Steps
from foldjury.workers.store import NotFoundError, Store
from foldjury.workers.tables import UNFINISHED, Job, Status, now

BEAT, SWEEP, TIDY = 5, 10, 300  # seconds
PROBE = timedelta(minutes=30)  # without a call, after which a server is probed
GRACE = 20
logger = logging.getLogger(__name__)


def _claim_identity(home: Path) -> tuple[str, object]:
    """The same name after a restart, so that it resumes its own jobs at once; and the lock that reserves it."""
    (folder := home / "workers").mkdir(parents=True, exist_ok=True)
    for slot in itertools.count(1):
        with suppress(Timeout):
            lock, path = FileLock(folder / f"{slot}.lock", thread_local=False).acquire(timeout=0), folder / f"{slot}.id"
            if not path.exists():
                path.write_text(secrets.token_hex(8))
            return hashlib.sha256(f"{socket.gethostname()} {slot} {path.read_text()}".encode()).hexdigest()[:12], lock
    raise AssertionError


class Service:
    def __init__(self, settings: Settings, *, working: bool = True, threads: int | None = None) -> None:
        self.settings, self.working, self.predictor = settings, working, Predictor(settings, threads)
        self.default_servers = server_names(settings.servers)
        if (
            unknown := [name for name in server_names(settings.enabled_remote) if not is_remote(name)]
            if settings.enabled_remote
            else []
        ):
            raise FoldjuryError(f"FOLDJURY_REMOTE names {unknown[0]}, which is not a remote server")
        settings.home.mkdir(parents=True, exist_ok=True)
        self.database = Database(settings)
        self.store, self.cache, self.keys = Store(self.database), Cache(self.database), Keys(self.database)
        self.health = self.predictor.resources.ledger = Health(self.database, settings)
        self.identity, self._lock = _claim_identity(settings.home) if working else ("api", None)
        self.description: dict[str, str | None] = {"host": socket.gethostname(), "library": None, "fingerprint": None}
        self.problem: str | None = "loading the library and the networks" if working else None
        self.stopping = threading.Event()
        self.closing = False  # the API takes no more requests, so its streams should end

    def load(self) -> None:
        self.predictor.load()
        library = self.predictor.resources.library()
        self.description |= {
            "library": f"{library.name} ({library.digest})",
            "fingerprint": self.predictor.fingerprint(),
        }
        gc.freeze()  # or each full collection walks every library's objects, in the middle of a job
        self.problem = None

    def _load_meanwhile(self) -> None:
        try:
            self.load()
            self.health.beat(self.identity, self.description)
        except (FoldjuryError, OSError) as error:
            self.problem = str(error)
            logger.error("%s", error)

    def start(self) -> None:
        if self.working:
            self.health.beat(self.identity, self.description)
        self.queues = Queues(
            self.settings,
            Steps(self.store, self.cache, self.health, self.predictor),
            self.identity,
            working=self.working,
        )
        if self.working:
            self._every(BEAT, lambda: self.health.beat(self.identity, self.description))
            self._every(
                BEAT,
                lambda: self.queues.take_over(
                    [worker.id for worker, alive in self.health.workers() if not alive and worker.id != self.identity]
                ),
            )
            self._every(SWEEP, self.queues.sweep, at_once=True)
            self._every(TIDY, self._probe_idle_servers)
            if self.problem:
                threading.Thread(target=self._load_meanwhile, daemon=True).start()
        self._every(TIDY, self.tidy, at_once=True)

    def _every(self, seconds: float, chore: Callable[[], None], *, at_once: bool = False) -> None:
        def repeat() -> None:
            for pause in itertools.chain([0 if at_once else seconds], itertools.repeat(seconds)):
                if self.stopping.wait(pause):
                    return
                try:
                    chore()
                except DBAPIError as error:
                    logger.warning(describe(error)[1])
                except Exception:
                    logger.exception("a chore failed")

        threading.Thread(target=repeat, daemon=True).start()

    def _probe_idle_servers(self) -> None:
        """Those that a job gets unasked, and the remote ones that are on."""
        last, enabled = self.health.last_calls(), self.health.enabled()
        watched = [
            name
            for name, on in enabled.items()
            if on and (name in self.default_servers or name in last or is_remote(name))
        ]
        self.queues.probe(
            [name for name in watched if name not in last or now() - last[name] > PROBE], str(int(time.time() // TIDY))
        )

    def tidy(self) -> None:
        if days := self.settings.retention_days:
            while old := self.store.jobs(
                Job.created < (limit := now() - timedelta(days)), Job.finished < limit, limit=500
            ):
                for job in old:
                    with suppress(NotFoundError):
                        self.store.delete(job.id)
                self.database.forget()
        self.cache.trim(self.settings.cache_megabytes * 10**6)
        self.health.trim()
        self.health.forget_workers()

    def readiness(self) -> str | None:
        """Why a job would not run now."""
        if self.problem or any(alive and worker.fingerprint for worker, alive in self.health.workers()):
            return self.problem
        return None if self.working else "no worker is ready"

    def _release(self, job: Job) -> None:
        """Identical jobs may have been waiting for it."""
        self.queues.forget(job.id)
        for twin in (
            self.store.jobs(Job.digest == job.digest, Job.status.in_(UNFINISHED), limit=1) if job.digest else ()
        ):
            self.queues.dispatch(twin)

    def cancel(self, job_id: str) -> None:
        self.store.stop(job_id, Status.CANCELLED)
        self._release(self.store.job(job_id))

    def retry(self, job_id: str) -> None:
        self.store.reopen(job_id)
        self.queues.forget(job_id)
        self.queues.dispatch(self.store.job(job_id))

    def delete(self, *job_ids: str) -> None:
        for job in map(self.store.job, job_ids):
            self.store.delete(job.id)
            self._release(job)
        self.database.forget()

    def stop(self) -> None:
        """Whatever is unfinished goes to another worker at once, or is resumed at the next start."""
        self.stopping.set()
        if self.working:
            with suppress(DBAPIError):
                self.queues.close(GRACE)
                self.health.beat(self.identity, self.description, leaving=True)
