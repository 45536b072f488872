"""What one server made of one query, and running it so that it cannot fail the job."""

import atexit
import io
import json
import logging
import threading
import time
from dataclasses import asdict, dataclass

import numpy as np

from foldjury.errors import FoldjuryError
from foldjury.servers.base import MAX_HITS, Hit, Server, Template
from foldjury.servers.search import Search

FORMAT_VERSION = 1
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ServerResult:
    server: str
    version: str
    hits: tuple[Hit, ...] = ()
    error: str | None = None
    seconds: float = 0.0
    notes: tuple[str, ...] = ()

    def to_bytes(self) -> bytes:
        hits = [{"template": asdict(hit.template), "score": hit.score, "evalue": hit.evalue} for hit in self.hits]
        header = json.dumps({**vars(self), "hits": hits, "format": FORMAT_VERSION})
        arrays = {f"{key}{i}": getattr(hit, key) for i, hit in enumerate(self.hits) for key in ("pairs", "backbone")}
        np.savez_compressed(file := io.BytesIO(), header=np.frombuffer(header.encode(), np.uint8), **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "ServerResult":
        arrays = np.load(io.BytesIO(data))
        header = json.loads(arrays["header"].tobytes())
        if header.pop("format") > FORMAT_VERSION:
            raise FoldjuryError("this result was stored by a later release: upgrade Foldjury to read it")
        hits = []
        for i, hit in enumerate(header["hits"]):
            template = Template(**hit["template"] | {key: tuple(hit["template"][key]) for key in ("numbers", "breaks")})
            hits.append(Hit(template, arrays[f"pairs{i}"], arrays[f"backbone{i}"], hit["score"], hit["evalue"]))
        return cls(**header | {"hits": tuple(hits), "notes": tuple(header["notes"])})


def _checked(hits: list[Hit], search: Search) -> tuple[Hit, ...]:
    """The hits that may be shown. Servers from other packages pass through here too."""
    for hit in hits:
        lengths = len(search.query.sequence), len(hit.template.sequence)
        if hit.pairs.ndim != 2 or hit.backbone.shape != (len(hit.pairs), 4, 3) or not len(hit.pairs):
            raise FoldjuryError(f"its hit to {hit.template.id} lacks a backbone for each aligned pair")
        if (np.diff(hit.pairs, axis=0, prepend=-1) < 1).any() or (hit.pairs >= lengths).any():
            raise FoldjuryError(f"its alignment to {hit.template.id} is out of order or runs past a sequence's end")
        if not (np.isfinite(hit.score) and np.isfinite(hit.backbone[:, 1]).all()):
            raise FoldjuryError(f"its hit to {hit.template.id} has a score or a CA atom that is not a number")
    return tuple(hit for hit in hits if not search.excludes(hit.template.id))[:MAX_HITS]


def run_server(server: Server, search: Search, deadline: float) -> ServerResult:
    """A failure, or no answer within `deadline` seconds, becomes the result's `error`."""
    outcome: list[tuple[Hit, ...] | str] = []

    def work() -> None:
        try:
            outcome.append(_checked(server.search(search), search))
        except FoldjuryError as error:
            outcome.append(str(error))
        except Exception as error:
            logger.debug("%s failed", server.name, exc_info=True)
            outcome.append(f"it failed with {type(error).__name__}: {error}")

    began, thread = time.perf_counter(), threading.Thread(target=work, name=server.name, daemon=True)
    thread.start()
    thread.join(deadline)
    if not outcome:
        # Native code that is still running when the interpreter ends aborts the process.
        atexit.register(thread.join, 30)
        outcome.insert(0, f"it gave no answer within its deadline of {deadline:g} s")
    hits, error = ((), outcome[0]) if isinstance(outcome[0], str) else (outcome[0], None)
    seconds = time.perf_counter() - began
    return ServerResult(server.name, server.version, hits, error, seconds, tuple(search.notes.get(server.name, ())))
