"""The work of a job, a step at a time. A step may run twice, and does nothing for a job that has ended."""

import hashlib
import json
import time
from functools import lru_cache, partial
from typing import Any

from foldjury.errors import FoldjuryError
from foldjury.findings import Findings
from foldjury.gathering import core_span
from foldjury.pipeline import Predictor, with_alignments
from foldjury.pool import output
from foldjury.pool.ranking import rank
from foldjury.secondary.files import as_record
from foldjury.servers.base import Server
from foldjury.servers.imported import imported_servers
from foldjury.servers.registry import create_server, installed
from foldjury.servers.remote.base import RemoteServer
from foldjury.servers.result import ServerResult
from foldjury.servers.search import Search
from foldjury.structure.query import EXAMPLE, Query
from foldjury.workers.cache import Cache
from foldjury.workers.health import Health
from foldjury.workers.store import BUNDLE, RESULT, Store
from foldjury.workers.tables import UNFINISHED, Job, ServerRun, Status, now

BEST = ("server", "template", "predicted_tm", "p_correct", "score", "coverage")


def _query(request: dict[str, Any]) -> Query:
    fields = request["query"]
    return Query(fields["name"], fields["sequence"], tuple(fields["homologues"]), tuple(fields["notes"]))


class Steps:
    def __init__(self, store: Store, cache: Cache, health: Health, predictor: Predictor) -> None:
        self.store, self.cache, self.health, self.predictor = store, cache, health, predictor
        # One pass's servers share the query's embedding and scans.
        self.prepared = lru_cache(maxsize=1)(self._prepare)

    def _remote_result(self, job: Job, run: ServerRun) -> ServerResult:
        """It holds its templates' coordinates, and owes nothing to the weights of the worker that fetched it."""
        cause = "it has not answered yet" if run.status in UNFINISHED else run.error or "its result is no longer stored"
        found = self.cache.get(job.id, run.result_key)[0] if run.result_key else None
        return found or ServerResult(run.server, "", error=cause, sent_to=tuple(run.sent_to.split()))

    def _prepare(self, job_id: str, _arrived: int) -> tuple[Job, dict[str, Any], Search, list[Server]]:
        job, request = self.store.job(job_id), self.store.request(job_id)
        servers = self.predictor.servers(
            [*request["servers"], *imported_servers(self.store.files(job_id, uploaded=True))]
        )
        query = with_alignments(_query(request), [self._remote_result(job, run) for run in job.servers if run.remote])
        return job, request, self.predictor.search(query, request["exclude"]), servers

    def _ask(self, job: Job, mode: str | None, server: Server, search: Search) -> tuple[ServerResult, str, bool]:
        """The result, its key, and whether it is another job's. A failure is not kept, so the next job tries again."""
        key = hashlib.sha256(f"{job.scope} {self.predictor.cache_key(server, search)}".encode()).hexdigest()
        result, own = self.cache.get(job.id, key)
        if result and own:
            return result, key, False
        if result and mode != "fresh":
            self.cache.put(job.id, key, result)
            self.health.count([server.name], "replays")
            return result, key, True
        if mode == "replay" and server.name in installed():
            return (
                ServerResult(server.name, server.version, error="replay was demanded, and no result of it is stored"),
                key,
                False,
            )
        if server.remote and not self.health.enabled()[server.name]:
            return ServerResult(server.name, server.version, error="it was turned off"), key, False
        result = self.predictor.run(server, search)
        if not result.error:
            self.cache.put(job.id, key, result)
        if server.name in installed() and search.wanted():
            self.health.record(server.name, result.seconds, result.error)
        return result, key, False

    def run_remote(self, job_id: str, position: int) -> None:
        job, request = self.store.job(job_id), self.store.request(job_id)
        if job.servers[position].status in UNFINISHED and self.store.start(job_id, position):
            search = self.predictor.search(_query(request), request["exclude"])
            search.wanted = partial(self.store.wanted, job_id)
            result, key, cached = self._ask(
                job, request.get("cache"), create_server(job.servers[position].server), search
            )
            self.store.record(job_id, position, key, result, cached=cached)

    def run_server(self, job_id: str, arrived: int, position: int) -> None:
        if self.store.start(job_id, position):
            job, request, search, servers = self.prepared(job_id, arrived)
            if servers[position].searches_parts:
                search = search.part(*core_span(search, whole=request.get("whole", False)))
            result, key, cached = self._ask(job, request.get("cache"), servers[position], search)
            self.store.record(
                job_id, position, key, result, cached=cached or (job.servers[position].cached and not result.error)
            )

    def _gather(self, job_id: str, arrived: int) -> tuple[Findings | None, Job]:
        """With the job as it was when the pass began. There are no findings if only remote servers may yet answer."""
        job, request, search, servers = self.prepared(job_id, arrived)
        runs, failed = (
            dict(zip(servers, job.servers, strict=True)),
            {r.server: r.error for r in self.store.job(job_id).servers},
        )

        def ask(server: Server, part: Search) -> ServerResult:
            if runs[server].remote:
                return self._remote_result(job, runs[server])
            if failed[server.name]:
                return ServerResult(server.name, server.version, error=failed[server.name])
            # The key holds this worker's library and weights, so what a different worker found is searched for again.
            return self._ask(job, request.get("cache"), server, part)[0]

        if job.awaited and all(failed[run.server] or run in job.awaited for run in job.servers):
            return None, job
        return self.predictor.gather(search, servers, ask, whole=request.get("whole", False)), job

    def _save_prediction(self, job: Job, findings: Findings, network: str) -> None:
        result = (prediction := self.predictor.judge(findings, network)).result()
        first = next(iter(result.summary["models"]), None)
        report = {key: result.summary[key] for key in ("verdict", "reliable", "missing", "notes")}
        report |= {"best": first and {key: first.get(key) for key in BEST}, "provisional": bool(job.awaited)}
        if job.awaited:
            self.store.save(job.id, job.arrived, report, [(RESULT, result.to_bytes())])
            return
        whole = not any(each.error for part in (findings.core, *findings.domains) for each in part.results)
        files = [(RESULT, result.to_bytes()), (BUNDLE, prediction.bundle())]
        if self._finish(job, report, files, shareable=whole) and first and job.kind == "predict":
            self.health.count([(first["sources"] or [first])[0]["server"]], "wins")

    def _finish(
        self, job: Job, report: dict[str, Any], files: list[tuple[str, bytes]], *, shareable: bool = False
    ) -> bool:
        fingerprint = self.predictor.fingerprint() if shareable else None
        return self.store.save(
            job.id, job.arrived, report, files, status=Status.DONE, finished=now(), fingerprint=fingerprint
        )

    def rank(self, job_id: str, arrived: int) -> None:
        if not self.store.change(job_id, status=Status.RUNNING):
            return
        job, request, predictor = self.store.job(job_id), self.store.request(job_id), self.predictor
        if job.kind == "predict":
            findings, job = self._gather(job_id, arrived)
            if findings:
                self._save_prediction(job, findings, request["network"])
            else:
                self.store.save(job_id, job.arrived, {}, [])
        elif job.kind == "replay":
            [bundle] = self.store.files(job_id, uploaded=True)
            self._save_prediction(job, Findings.from_bytes(bundle.data), request["network"])
        elif job.kind == "secondary":
            found = predictor.secondary(
                _query(request), method=request["method"], exclude=request["exclude"], given=request["given"]
            )
            self._finish(job, {}, [("result.json", json.dumps(as_record(found)).encode())])
        else:
            options = {key: request[key] for key in ("sequence", "chain", "classic")}
            ranking = rank(
                self.store.files(job_id, uploaded=True),
                **options,
                threads=predictor.threads,
                resources=predictor.resources,
            )
            notes = [*ranking.notes, *(f"Skipped {name}: {cause}" for name, cause in ranking.pool.skipped)]
            self._finish(job, {"notes": notes}, [(name, text.encode()) for name, text in output.files(ranking)])

    def probe(self, names: list[str]) -> None:
        """With ubiquitin, and never with a user's sequence."""
        search = self.predictor.search(Query("probe", EXAMPLE))
        for server in map(create_server, names):
            began, cause = time.perf_counter(), None
            if isinstance(server, RemoteServer):
                try:
                    server.probe(search)
                except FoldjuryError as error:
                    cause = str(error)
            else:
                cause = self.predictor.run(server, search).error
            self.health.record(server.name, time.perf_counter() - began, cause, probe=True)
