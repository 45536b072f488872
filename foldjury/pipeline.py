"""The steps from a sequence to ranked models. The command line, the Python API and the workers all run these."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.metadata import version

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from foldjury.compare.lgscore2 import lgscore2_matrix
from foldjury.consensus.agreement import compare_models
from foldjury.consensus.caveats import caveats
from foldjury.consensus.networks import NETWORKS, network_name
from foldjury.errors import FoldjuryError, InputError, UnavailableError
from foldjury.modelling.threaded import Model
from foldjury.prediction import Prediction, RankedModel
from foldjury.resources import Resources
from foldjury.servers.base import Server
from foldjury.servers.registry import create_server, server_names
from foldjury.servers.result import ServerResult, run_server
from foldjury.servers.search import Search
from foldjury.settings import Settings, load_settings
from foldjury.structure.query import Query
from foldjury.structure.sequences import parse_query
from foldjury.threads import available_cores

SERVER_WEIGHTS = ("probe", "distogram", "towers", "codebooks", "potentials", "judges", "significance")


def models_of(sequence: str, results: Iterable[ServerResult]) -> list[Model]:
    return [Model(sequence, result.server, rank, hit) for result in results for rank, hit in enumerate(result.hits, 1)]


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
        return Search(query, self.resources, exclude, self.threads)

    def run(self, server: Server, search: Search) -> ServerResult:
        return run_server(server, search, self.settings.server_deadline)

    def cache_key(self, server: Server, search: Search) -> str:
        """Equal for two searches only if the server would answer them alike."""
        database = self.settings.sequence_database
        inputs = [
            (server.name, server.version, search.query.sequence, search.query.homologues, sorted(search.exclude)),
            (self.resources.digest(*SERVER_WEIGHTS), search.library.digest, search.library.labels_digest),
            None if isinstance(self.resources.language(), UnavailableError) else self.settings.esm,
            database and (str(database), database.stat().st_size, database.stat().st_mtime),
        ]
        return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()

    def rank(self, search: Search, results: Sequence[ServerResult], network: str | None = None) -> Prediction:
        query, name = search.query, network_name(network)
        missing = {result.server: result.error for result in results if result.error}
        if len(missing) == len(results):
            raise FoldjuryError("no server answered. " + "; ".join(f"{k}: {cause}" for k, cause in missing.items()))
        notes = [
            *query.notes,
            *caveats(query.sequence),
            *(f"{result.server}: {note}" for result in results for note in result.notes),
        ]
        if isinstance(absent := self.resources.language(), UnavailableError):
            missing["ESM-2"] = f"{absent}. The profile comes from BLOSUM62 and the library, which finds far fewer folds"
        if unknown := search.unknown_exclusions():
            notes.append(f"Excluded, but not in the library: {', '.join(unknown[:10])}")

        jury, ranked = NETWORKS[name].restore(self.resources.tensors(name)), []
        if models := models_of(query.sequence, results):
            outputs = jury.predict(compare_models(models, search.threads))
            for rank, i in enumerate(np.argsort(-outputs[:, 0], kind="stable"), 1):
                quality = dict(zip(jury.outputs, outputs[i].tolist(), strict=True))
                ranked.append(RankedModel(**vars(models[i]), rank=rank, quality=quality))
        else:
            notes.append("No server found a template")
        provenance = {
            "foldjury": version("foldjury"),
            "library": search.library.name,
            "library_digest": search.library.digest,
            "network": name,
            "weights_digest": self.resources.digest(*SERVER_WEIGHTS, name),
            "esm": "ESM-2" not in missing,
            "servers": {result.server: result.version for result in results},
        }
        return Prediction(query, ranked, jury.outputs, missing, notes, provenance)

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
    ) -> Prediction:
        """`query` is a bare sequence, one FASTA record or an alignment. `exclude` names templates to hide."""
        query, chosen = parse_query(query) if isinstance(query, str) else query, self.servers(servers)
        network = network_name(network)
        if not chosen:
            raise InputError("no server was chosen")
        search = self.search(query, [exclude] if isinstance(exclude, str) else exclude)
        return self.rank(search, [self.run(server, search) for server in chosen], network)


@cache
def _default_predictor() -> Predictor:
    return Predictor()


def predict(
    query: str | Query,
    *,
    exclude: Iterable[str] = (),
    servers: Iterable[str | Server] | str | None = None,
    network: str | None = None,
) -> Prediction:
    """`Predictor.predict`, with the environment's settings."""
    return _default_predictor().predict(query, exclude=exclude, servers=servers, network=network)
