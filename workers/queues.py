"""The job queues, on DBOS. The jobs table says what is to be done, so a lost or failed workflow is simply made again.

A job is one workflow, a pass: its local servers, then the ranking. Each remote server is a workflow of its own on
another queue, which takes no core. Each one's end brings another pass, and all but the last are provisional.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from dbos import DBOS, SetEnqueueOptions, SetWorkflowID
from dbos import error as dbos_errors
from filelock import FileLock
from sqlalchemy.exc import DBAPIError

from foldjury.errors import FoldjuryError
from foldjury.servers.registry import is_remote
from foldjury.settings import Settings
from foldjury.workers.database import create, describe
from foldjury.workers.steps import Steps
from foldjury.workers.store import NotFoundError
from foldjury.workers.tables import UNFINISHED, Job, Status

JOBS, REMOTE = "jobs", "remote"
# DBOS resumes only workflows of its own version. Change it together with the order of the steps.
WORKFLOW_VERSION = "2"
REMOTE_AT_ONCE = 32
CRASHES = 5
LAST = 1_000_000  # a priority
ACTIVE, ENDED = ["ENQUEUED", "PENDING"], ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
logger = logging.getLogger(__name__)


def _workflow_ids(**filters: Any) -> list[str]:
    return [each.workflow_id for each in DBOS.list_workflows(load_input=False, load_output=False, **filters)]


class Queues:
    def __init__(self, settings: Settings, steps: Steps, executor: str, *, working: bool) -> None:
        """A process that is not `working` only fills the queues."""
        self.steps, self.store, self.health, self.working = steps, steps.store, steps.health, working
        self.current: str | None = None  # the job that has this process's cores
        self.executor, self.running, self.idle = executor, set[str | None](), set[str]()
        self.listeners: dict[Callable[[], object], str] = {}  # each is called when this process has ranked its job
        self._define()
        DBOS(
            config={
                "name": "foldjury",
                # This tells the dialect; the engine has the address.
                "system_database_url": "postgresql://user@host/foldjury"
                if settings.database_url
                else "sqlite:///workflows.sqlite",
                "system_database_engine": create(settings, "workflows.sqlite"),
                "application_version": WORKFLOW_VERSION,
                "executor_id": executor,
                "use_listen_notify": False,
                "log_level": "CRITICAL",
            }
        )
        DBOS.listen_queues([JOBS, REMOTE] if working else [])
        with FileLock(settings.home / "launch.lock"):
            DBOS.launch()
        # A job uses all of a worker's cores, so each runs one at a time.
        DBOS.register_queue(JOBS, worker_concurrency=1, polling_interval_sec=0.25, on_conflict="always_update")
        DBOS.register_queue(
            REMOTE, worker_concurrency=REMOTE_AT_ONCE, polling_interval_sec=1, on_conflict="always_update"
        )

    @contextmanager
    def _failing(self, job_id: str) -> Iterator[None]:
        """An error fails the job, unless it is the database's: then the job waits for the next sweep."""
        try:
            yield
        except (NotFoundError, dbos_errors.DBOSException):
            pass  # deleted meanwhile, or taken over
        except DBAPIError as error:
            logger.warning(describe(error)[1], extra={"job": job_id[:8]})
        except Exception as error:
            logger.error("job failed", exc_info=not isinstance(error, FoldjuryError), extra={"job": job_id[:8]})
            with suppress(DBAPIError):
                self.store.stop(job_id, Status.FAILED, str(error) or type(error).__name__)

    def _workflow(self, name: str, work: Callable[..., None]) -> Callable[..., None]:
        @DBOS.workflow(name=name)
        def workflow(*arguments: Any) -> None:
            self.running.add(own := DBOS.workflow_id)
            try:
                work(*arguments)
            finally:
                self.running.discard(own)

        return workflow

    def _step(self, work: Callable[..., None]) -> Callable[..., bool]:
        """Whether it went well. DBOS would store an exception, and with it whatever its message quotes."""

        @DBOS.step(name=work.__name__)
        def step(job_id: str, *arguments: int) -> bool:
            with self._failing(job_id):
                work(job_id, *arguments)
                return True
            return False

        return step

    def _define(self) -> None:
        store, steps = self.store, self.steps
        run_server, run_remote, rank = (self._step(work) for work in (steps.run_server, steps.run_remote, steps.rank))

        def run_pass(job_id: str, arrived: int) -> None:
            began, job, self.current = time.time(), None, job_id
            with self._failing(job_id), ExitStack() as leaving:
                leaving.callback(setattr, self, "current", None)
                leaving.callback(steps.prepared.cache_clear)
                job = store.job(job_id)
                if job.attempts >= CRASHES:
                    raise FoldjuryError(f"its worker died {CRASHES} times while running it, perhaps for lack of memory")
                # A later pass makes this one needless.
                if job.arrived == arrived and store.change(job_id, attempts=job.attempts + 1):
                    searched = all(run_server(job_id, arrived, run.position) for run in job.servers if not run.remote)
                    if searched and rank(job_id, arrived):
                        logger.info("ranked", extra={"job": job_id[:8], "seconds": round(time.time() - began, 2)})
                    store.change(job_id, attempts=0)
                    for listener, followed in self.listeners.copy().items():
                        if followed == job_id:
                            listener()
            self._afterwards(Job.digest == job.digest if job and job.digest else Job.id == job_id)

        def ask_remote(job_id: str, position: int) -> None:
            run_remote(job_id, position)
            self._afterwards(Job.id == job_id)

        self.run_pass, self.ask_remote = self._workflow("pass", run_pass), self._workflow("remote", ask_remote)
        self.run_probe = self._workflow("probe", steps.probe)

    def _afterwards(self, condition: Any) -> None:
        """From a thread of its own, or what it queues would be this workflow's child."""

        def work() -> None:
            with suppress(DBAPIError):
                for job in self.store.jobs(condition, Job.status.in_(UNFINISHED)):
                    self.dispatch(job)
            time.sleep(0.02)  # for the workflow to give up its place
            self._wake(JOBS)

        threading.Thread(target=work, daemon=True).start()

    def _wake(self, queue: str) -> None:
        if self.working:
            with suppress(Exception):  # while shutting down
                DBOS.wake_queue(queue)

    def _enqueue(self, queue: str, name: str, priority: int, workflow: Callable[..., None], *arguments: Any) -> None:
        with SetWorkflowID(name), SetEnqueueOptions(priority=priority):
            DBOS.enqueue_workflow(queue, workflow, *arguments)
        self._wake(queue)

    def _shared(self, job: Job) -> bool:
        """Whether an identical job has the result, which is then copied, or is getting it."""
        if not job.digest or job.status != Status.QUEUED:
            return False
        # A result is as good as new only if every worker would make the same one.
        prints = {worker.fingerprint for worker, alive in self.health.workers() if alive and worker.fingerprint}
        done = [Job.status == Status.DONE, Job.fingerprint.in_(prints if len(prints) == 1 else [])]
        for twin in self.store.jobs(Job.digest == job.digest, *done, limit=1):
            if self.store.copy(twin, job.id):
                self.health.count([run.server for run in twin.servers], "replays")
                return True
        first = self.store.jobs(Job.digest == job.digest, Job.status.in_(UNFINISHED), limit=1)
        return any(
            twin.id != job.id and (twin.status == Status.RUNNING or twin.priority <= job.priority) for twin in first
        )

    def dispatch(self, job: Job, active: frozenset[str] = frozenset()) -> None:
        """Queue whatever the job still needs. A workflow's name makes a second request for it harmless."""
        needed: list[tuple[str, str, Callable[..., None], int]] = [
            (REMOTE, f"{job.id}:remote{run.position}", self.ask_remote, run.position) for run in job.awaited
        ]
        if job.ranked < job.arrived:
            needed.append((JOBS, f"{job.id}:pass{job.arrived}", self.run_pass, job.arrived))
        if (needed := [each for each in needed if each[1] not in active]) and not self._shared(job):
            for queue, name, workflow, number in needed:
                self._enqueue(queue, name, job.priority, workflow, job.id, number)

    def probe(self, names: Sequence[str], label: str, *, urgent: bool = False) -> None:
        for name in filter(is_remote, names):
            self._enqueue(REMOTE, f"probe:{label}:{name}", 1, self.run_probe, [name])
        if local := [name for name in names if not is_remote(name)]:
            self._enqueue(JOBS, f"probe:{label}", 1 if urgent else LAST, self.run_probe, local)

    def forget(self, job_id: str) -> None:
        """A workflow that is running ends at its next step, and the next sweep removes it."""
        DBOS.delete_workflows(_workflow_ids(workflow_id_prefix=job_id, status=["ENQUEUED", *ENDED]))

    def take_over(self, dead: list[str]) -> None:
        if dead and (recovered := DBOS.recover_workflows(dead)):
            logger.warning("took over from dead workers", extra={"workflows": len(recovered)})
            self._wake(JOBS)

    def sweep(self) -> None:
        """Keep no history, and queue what a crash, a restore or an upgrade has left out."""
        # A workflow whose end could not be written, as on a full disk, would pass for running for ever.
        idle = set(_workflow_ids(status="PENDING", executor_id=self.executor)) - self.running
        lost, self.idle = idle & self.idle, idle - self.idle
        DBOS.delete_workflows([*lost, *_workflow_ids(status=ENDED, limit=5000), *_workflow_ids(app_version="1")])
        if jobs := self.store.jobs(Job.status.in_(UNFINISHED)):
            active = frozenset(_workflow_ids(status=ACTIVE))
            for job in jobs:
                self.dispatch(job, active)

    def close(self, grace: float) -> None:
        """Take no more work, and give the current job `grace` seconds to finish."""
        threading.Thread(
            target=DBOS.destroy, kwargs={"workflow_completion_timeout_sec": round(grace)}, daemon=True
        ).start()
        end = time.monotonic() + grace
        while self.current and time.monotonic() < end:
            time.sleep(0.05)
        if job_id := self.current:
            self.store.change(job_id, attempts=0)  # it was not the job's doing
