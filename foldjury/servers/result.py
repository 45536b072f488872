"""What one server made of one query, and running it so that it cannot fail the job."""

import atexit
import logging
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from foldjury.errors import FoldjuryError
from foldjury.servers.base import MAX_HITS, MIN_PAIRS, Hit, Server
from foldjury.servers.search import Search
from foldjury.storage import dump, load
from foldjury.structure.coordinates import MAX_COORDINATE

FORMAT_VERSION = 2
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ServerResult:
    server: str
    version: str
    hits: tuple[Hit, ...] = ()
    error: str | None = None
    seconds: float = 0.0
    notes: tuple[str, ...] = ()
    alignment: tuple[str, ...] = ()  # homologues that it found, as `Query.homologues`
    sent_to: tuple[str, ...] = ()

    def within(self, start: int, end: int) -> "ServerResult":
        """For a stretch of the query."""
        hits = []
        for hit in self.hits:
            kept = (hit.pairs[:, 0] >= start) & (hit.pairs[:, 0] < end)
            if kept.sum() >= min(MIN_PAIRS, len(kept)):
                hits.append(
                    replace(hit, pairs=hit.pairs[kept] - np.array([start, 0], np.int32), backbone=hit.backbone[kept])
                )
        return replace(self, hits=tuple(hits), alignment=())

    def to_bytes(self) -> bytes:
        return dump(self, FORMAT_VERSION)

    @classmethod
    def from_bytes(cls, data: bytes) -> "ServerResult":
        return load(cls, data, FORMAT_VERSION, "server result")


def check_hits(hits: Iterable[Hit], length: int) -> None:
    """Servers from other packages, and bundles, pass through here too."""
    for hit in hits:
        lengths = length, len(hit.template.sequence)
        if hit.pairs.ndim != 2 or hit.backbone.shape != (len(hit.pairs), 4, 3) or not len(hit.pairs):
            raise FoldjuryError(f"its hit to {hit.template.id} lacks a backbone for each aligned pair")
        if (np.diff(hit.pairs, axis=0, prepend=-1) < 1).any() or (hit.pairs >= lengths).any():
            raise FoldjuryError(f"its alignment to {hit.template.id} is out of order or runs past a sequence's end")
        if not (np.isfinite(hit.score) and np.isfinite(hit.backbone[:, 1]).all()):
            raise FoldjuryError(f"its hit to {hit.template.id} has a score or a CA atom that is not a number")
        if (np.abs(hit.backbone) > MAX_COORDINATE).any():
            raise FoldjuryError(f"its hit to {hit.template.id} has coordinates that are out of range")


def run_server(server: Server, search: Search, deadline: float) -> ServerResult:
    """A failure, or no answer within `deadline` seconds, becomes the result's `error`."""
    outcome: list[tuple[Hit, ...] | str] = []

    def work() -> None:
        try:
            check_hits(hits := server.search(search), len(search.query.sequence))
            outcome.append(tuple(hit for hit in hits if not search.excludes(hit.template.id))[:MAX_HITS])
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
    seconds, notes = time.perf_counter() - began, tuple(search.notes.get(server.name, ()))
    alignment = search.found_alignments.get(server.name, ())
    sent_to = tuple(sorted(search.sent_to.get(server.name, ())))
    return ServerResult(server.name, server.version, hits, error, seconds, notes, alignment, sent_to)
