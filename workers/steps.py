"""The work of a job, a step at a time. A step may run twice, and does nothing for a job that has ended."""

from functools import lru_cache

from foldjury.pipeline import Predictor
from foldjury.pool import output
from foldjury.pool.ranking import rank
from foldjury.servers.base import Server
from foldjury.servers.imported import imported_servers
from foldjury.servers.result import ServerResult
from foldjury.servers.search import Search
from foldjury.structure.query import Query
from foldjury.workers.store import Store


class Steps:
    def __init__(self, store: Store, predictor: Predictor) -> None:
        self.store, self.predictor = store, predictor
        # One job's servers share the query's embedding and scans.
        self.prepared = lru_cache(maxsize=1)(self._prepare)

    def _prepare(self, job_id: str) -> tuple[Search, list[Server]]:
        request = self.store.request(job_id)
        fields = request["query"]
        query = Query(fields["name"], fields["sequence"], tuple(fields["homologues"]), tuple(fields["notes"]))
        servers = self.predictor.servers(
            [*request["servers"], *imported_servers(self.store.files(job_id, uploaded=True))]
        )
        return self.predictor.search(query, request["exclude"]), servers

    def run_server(self, job_id: str, position: int) -> None:
        if self.store.start(job_id, position):
            search, servers = self.prepared(job_id)
            key = self.predictor.cache_key(servers[position], search)
            cached = self.store.cached(key)
            result = cached or self.predictor.run(servers[position], search)
            self.store.record(job_id, position, key, result, cached=cached is not None)

    def _rank_hits(self, job_id: str) -> None:
        search, servers = self.prepared(job_id)
        # After a restart with another library or other weights, what was found before must not be mixed in.
        for run, server in zip(self.store.job(job_id).servers, servers, strict=True):
            if run.result_key not in (None, self.predictor.cache_key(server, search)):
                self.run_server(job_id, run.position)
        results = [
            self.store.cached(run.result_key or "") or ServerResult(server.name, server.version, error=run.error)
            for run, server in zip(self.store.job(job_id).servers, servers, strict=True)
        ]
        prediction = self.predictor.rank(search, results, self.store.request(job_id)["network"])
        self.store.finish(job_id, {"missing": prediction.missing, "notes": prediction.notes}, prediction.files())

    def _rank_uploads(self, job_id: str) -> None:
        request = self.store.request(job_id)
        options = {key: request[key] for key in ("sequence", "chain", "classic")}
        ranking = rank(self.store.files(job_id, uploaded=True), **options, threads=self.predictor.threads)
        notes = [*ranking.notes, *(f"Skipped {name}: {cause}" for name, cause in ranking.pool.skipped)]
        self.store.finish(job_id, {"notes": notes}, output.files(ranking))

    def rank(self, job_id: str) -> None:
        if self.store.start(job_id):
            (self._rank_hits if self.store.job(job_id).kind == "predict" else self._rank_uploads)(job_id)
