"""The job queue: a DBOS workflow for each job, which a restart resumes at the step where it stopped."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import asdict

from dbos import DBOS, SetWorkflowID
from filelock import FileLock, Timeout

from foldjury.consensus.networks import network_name
from foldjury.errors import FoldjuryError
from foldjury.pipeline import Predictor
from foldjury.servers.imported import imported_servers
from foldjury.servers.registry import server_names
from foldjury.settings import Settings
from foldjury.structure.archives import InputFile
from foldjury.structure.query import Query
from foldjury.workers.database import open_database, sqlite_engine
from foldjury.workers.steps import Steps
from foldjury.workers.store import NotFoundError, Store
from foldjury.workers.tables import Job, Status

QUEUE = "jobs"
# DBOS resumes only workflows of its own version. Change it only together with the order of the steps.
WORKFLOW_VERSION = "1"
REQUEST_FORMAT = 1
logger = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.predictor = settings, Predictor(settings)
        self.ready = threading.Event()
        self.problem = "loading the library and the networks"

    def _define_workflow(self) -> None:
        store, steps = self.store, Steps(self.store, self.predictor)

        @DBOS.step(name="count servers")
        def count_servers(job_id: str) -> int:
            return len(store.job(job_id).servers)

        @DBOS.step(name="run server")
        def run_server(job_id: str, position: int) -> None:
            steps.run_server(job_id, position)

        @DBOS.step(name="rank")
        def rank(job_id: str) -> None:
            steps.rank(job_id)

        @DBOS.workflow(name="job")
        def run_job(job_id: str) -> None:
            try:
                for position in range(count_servers(job_id)):
                    run_server(job_id, position)
                rank(job_id)
            except NotFoundError:
                pass  # deleted meanwhile
            except Exception as error:
                if not isinstance(error, FoldjuryError):
                    logger.exception("job %s failed", job_id[:8])
                store.stop(job_id, Status.FAILED, str(error) or type(error).__name__)
            finally:
                steps.prepared.cache_clear()
                DBOS.wake_queue(QUEUE)

        self.workflow = run_job

    def _load(self) -> None:
        try:
            self.predictor.load()
            self.ready.set()
        except (FoldjuryError, OSError) as error:
            self.problem = str(error)
            logger.error("%s", error)

    def start(self) -> None:
        """There is no stopping: the process ends, and the next start resumes as after a crash."""
        home = self.settings.home
        server_names(self.settings.servers)
        home.mkdir(parents=True, exist_ok=True)
        try:
            self.lock = FileLock(home / "service.lock").acquire(timeout=0)
        except Timeout as error:
            raise FoldjuryError(f"another service is using {home}; stop it, or set FOLDJURY_HOME") from error
        self.store = Store(open_database(home / "jobs.sqlite"))
        self._define_workflow()
        DBOS(
            config={
                "name": "foldjury",
                "system_database_url": "sqlite:///workflows.sqlite",  # tells the dialect; the engine has the path
                "system_database_engine": sqlite_engine(home / "workflows.sqlite"),
                "application_version": WORKFLOW_VERSION,
                "log_level": "ERROR",
            }
        )
        DBOS.launch()
        # A job uses every core, so one runs at a time.
        DBOS.register_queue(QUEUE, worker_concurrency=1, polling_interval_sec=0.25)
        # The last run may have ended between storing a job and queueing it.
        for job_id in self.store.unfinished():
            self._enqueue(job_id)
        threading.Thread(target=self._load, daemon=True).start()

    def _enqueue(self, job_id: str) -> None:
        with SetWorkflowID(job_id):
            DBOS.enqueue_workflow(QUEUE, self.workflow, job_id)
        DBOS.wake_queue(QUEUE)

    def predict(
        self,
        query: Query,
        servers: Sequence[str] | None,
        network: str | None,
        exclude: Sequence[str],
        imports: Sequence[InputFile],
    ) -> Job:
        names = server_names(self.settings.servers if servers is None else servers)
        request = {
            "format": REQUEST_FORMAT,
            "query": asdict(query),
            "servers": names,
            "network": network_name(network),
            "exclude": exclude,
        }
        job = self.store.create(
            "predict", query.name, request, names + [s.name for s in imported_servers(imports)], imports
        )
        self._enqueue(job.id)
        return job

    def rank(
        self, name: str, uploads: Sequence[InputFile], sequence: str | None, chain: str | None, *, classic: bool
    ) -> Job:
        request = {"format": REQUEST_FORMAT, "sequence": sequence, "chain": chain, "classic": classic}
        job = self.store.create("rank", name, request, [], uploads)
        self._enqueue(job.id)
        return job
