"""The steps from a sequence to ranked models. The command line, the Python API and the workers all run these."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from foldjury.compare.lgscore2 import lgscore2_matrix
from foldjury.consensus.networks import DEFAULT_NETWORK, NETWORKS, network_name
from foldjury.errors import InputError, UnavailableError
from foldjury.findings import Findings
from foldjury.gathering import Ask, core_span, gather, search_part, secondary_structure
from foldjury.judging import judge
from foldjury.prediction import Prediction
from foldjury.resources import Resources
from foldjury.secondary.consensus import DEFAULT, Secondary, method_name
from foldjury.secondary.files import combine_outside
from foldjury.servers.base import Server
from foldjury.servers.registry import create_server, server_names
from foldjury.servers.remote.base import RemoteServer
from foldjury.servers.result import ServerResult, run_server
from foldjury.servers.search import Search
from foldjury.settings import Settings, load_settings
from foldjury.structure.query import Query
from foldjury.structure.sequences import parse_query
from foldjury.threads import available_cores

SERVER_WEIGHTS = ("probe", "distogram", "towers", "codebooks", "potentials", "judges", "significance")
MODEL_WEIGHTS = ("weigher", "restraints", "members", "combiners", "natural")


def with_alignments(query: Query, results: Iterable[ServerResult]) -> Query:
    """With the homologues that remote servers found, unless the user gave some."""
    rows = tuple(row for result in results for row in result.alignment)
    return replace(query, homologues=rows) if rows and not query.homologues else query


class Predictor:
    """Keeps the library and the networks loaded between queries. It may be shared between threads."""

    def __init__(self, settings: Settings | None = None, threads: int | None = None) -> None:
        self.settings = settings or load_settings()
        self.resources = Resources(self.settings)
        self.threads = threads or available_cores()
        # The matrices that NumPy multiplies here are too small to be worth waking threads for.
        threadpool_limits(1, "blas")

    def load(self, threads: int | None = None) -> None:
        """Fetch and build whatever is not yet on disk, which no server's deadline should pay for."""
        self.resources.language()
        torch.set_num_threads(threads or self.threads)
        self.resources.index()
        torch.set_num_threads(self.threads)

    def servers(self, names: Iterable[str | Server] | str | None = None) -> list[Server]:
        if names is None or isinstance(names, str):
            return [create_server(name) for name in server_names(names or self.settings.servers)]
        return [server for each in names for server in ([each] if isinstance(each, Server) else self.servers(each))]

    def search(self, query: Query, exclude: Iterable[str] = ()) -> Search:
        self.load()
        return Search(query, self.resources, [exclude] if isinstance(exclude, str) else exclude, self.threads)

    def run(self, server: Server, search: Search) -> ServerResult:
        # A remote server keeps its own deadline, and can say more exactly what it was waiting for.
        return run_server(
            server, search, self.settings.remote_deadline + 5 if server.remote else self.settings.server_deadline
        )

    def _evidence(self) -> list[Any]:
        database = self.settings.sequence_database
        return [
            not isinstance(self.resources.language(), UnavailableError),
            database and (database.name, database.stat().st_size, database.stat().st_mtime),
        ]

    def cache_key(self, server: Server, search: Search) -> str:
        """Equal for two searches only if the server would answer them alike."""
        inputs = [
            (server.name, server.version, search.query.sequence, search.query.homologues, sorted(search.exclude)),
            (self.resources.digest(*SERVER_WEIGHTS), search.library.digest, search.library.labels_digest),
            self.settings.esm,
            self._evidence(),
            server.address(self.settings) if isinstance(server, RemoteServer) else None,
        ]
        return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()

    def fingerprint(self) -> str:
        """Equal for two machines only if they have the same release, library and weights."""
        library, digest = (
            self.resources.library(),
            self.resources.digest(*SERVER_WEIGHTS, *MODEL_WEIGHTS, *NETWORKS, "pool"),
        )
        inputs = [version("foldjury"), library.digest, library.labels_digest, digest, self._evidence()]
        return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]

    def gather(
        self, search: Search, servers: Sequence[Server], ask: Ask | None = None, *, whole: bool = False
    ) -> Findings:
        """`ask` stands in for `run`, for a caller that keeps results."""
        findings = gather(search, servers, cache(ask or self.run), whole=whole)
        findings.provenance["weights_digest"] = self.resources.digest(*SERVER_WEIGHTS, *MODEL_WEIGHTS)
        return findings

    def judge(self, findings: Findings, network: str | None = None) -> Prediction:
        return judge(findings, network_name(network), self.resources, self.threads)

    def replay(self, bundle: bytes, network: str | None = None) -> Prediction:
        """Rank `Prediction.bundle` again, by default with the network that it was ranked with."""
        findings = Findings.from_bytes(bundle)
        return self.judge(findings, network or str(findings.provenance.get("network", DEFAULT_NETWORK)))

    def secondary(
        self,
        query: str | Query,
        *,
        method: str | None = None,
        exclude: Iterable[str] = (),
        given: Sequence[tuple[str, str]] = (),
    ) -> Secondary:
        """Only the default method searches for templates, and only with the local servers.

        `given` are the names and texts of predictions made elsewhere, which the default then joins as one more.
        """
        query = parse_query(query) if isinstance(query, str) else query
        if given:
            combine_outside(query.sequence, given, method)  # for its errors, before the work
            return combine_outside(query.sequence, given, method, self.secondary(query, exclude=exclude))
        method, search = method_name(method), self.search(query, exclude)
        if method != DEFAULT:
            return secondary_structure(search, method)
        searched = search_part(search, core_span(search, whole=False), self.servers("local"), self.run)
        return secondary_structure(search, method, [searched])

    def compare_templates(self, prediction: Prediction) -> tuple[list[str], np.ndarray]:
        """The library templates of a prediction, and LGscore2 between every two. Pairs are cached across jobs."""
        library = self.resources.library()
        ids = [name for name in dict.fromkeys(m.hit.template.id for m in prediction.models) if name in library.index]
        cache = self.settings.home / "cache" / "template-pairs.sqlite"
        return ids, lgscore2_matrix([library.ca(library.index[name]) for name in ids], cache, self.threads)

    def predict(
        self,
        query: str | Query,
        *,
        exclude: Iterable[str] = (),
        servers: Iterable[str | Server] | str | None = None,
        network: str | None = None,
        whole: bool = False,
    ) -> Prediction:
        """`query` is a bare sequence, one FASTA record or an alignment. `exclude` names templates to hide.

        `whole` keeps the query in one piece: its ends are not trimmed, and its domains not searched apart.
        """
        query, chosen = parse_query(query) if isinstance(query, str) else query, self.servers(servers)
        network = network_name(network)
        if not chosen:
            raise InputError("no server was chosen")
        remote = [server for server in chosen if server.remote]
        if off := [server.name for server in remote if server.name not in self.settings.enabled_remote]:
            raise InputError(
                f"{off[0]} would send the sequence to another machine; to allow that, add it to FOLDJURY_REMOTE"
            )
        search = self.search(query, exclude)
        # Remote servers spend their time waiting, so they all start at once.
        with ThreadPoolExecutor(len(remote) + 1) as pool, ExitStack() as leaving:
            leaving.callback(setattr, search, "wanted", lambda: False)
            waiting = {server: pool.submit(self.run, server, search) for server in remote}
            aligned = with_alignments(query, [waiting[s].result() for s in remote if s.gives_alignment])
            findings = self.gather(
                search if aligned is query else self.search(aligned, search.exclude),
                chosen,
                lambda server, part: waiting[server].result() if server in waiting else self.run(server, part),
                whole=whole,
            )
        return self.judge(findings, network)


@cache
def _default_predictor() -> Predictor:
    return Predictor()


def predict(query: str | Query, **options: Any) -> Prediction:
    """`Predictor.predict`, with the environment's settings."""
    return _default_predictor().predict(query, **options)
