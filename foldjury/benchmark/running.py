"""Predict targets and score every model, keeping each server's result for the next run."""

import hashlib
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldjury.benchmark.targets import Target
from foldjury.compare.lgscore import SIMILAR
from foldjury.compare.lgscore2 import lgscore2
from foldjury.compare.measures import similarity
from foldjury.errors import FoldjuryError
from foldjury.files import staged_file
from foldjury.findings import Findings
from foldjury.gathering import secondary_structure
from foldjury.pipeline import MODEL_WEIGHTS, Predictor
from foldjury.secondary.consensus import DEFAULT, METHODS
from foldjury.servers.base import Hit, Server
from foldjury.servers.result import ServerResult
from foldjury.servers.search import Search

CORRECT_TM = 0.5
CORRECT_MAXSUB = 0.3
BLAST, EASY_EVALUE = "profile-sequence", 1e-5
STARTS = 12  # of the TM-score search, for each fragment length


class Quality(NamedTuple):
    tm_score: float = 0.0
    maxsub: float = 0.0
    lgscore2: float = 0.0


class Answer(NamedTuple):
    """What a server or a network made of one target."""

    first: Quality
    confidence: float
    best_tm: float
    seconds: float


@dataclass(frozen=True)
class Outcome:
    name: str
    tier: str
    servers: dict[str, Answer]
    networks: dict[str, Answer]
    missing: dict[str, str]
    secondary: dict[str, str]  # each method's states, and the "true" ones, which have "?" where unknown


def assess(hit: Hit, native: NDArray[np.float32]) -> Quality:
    known = ~np.isnan(native[:, 0])
    ca, positions = hit.backbone[:, 1], hit.pairs[:, 0]
    found = similarity(ca[known[positions]], native[positions[known[positions]]], int(known.sum()), STARTS)
    return Quality(found.tm_score, found.maxsub, lgscore2(ca, native[known]))


def _answer(qualities: list[Quality], confidence: float, seconds: float) -> Answer:
    return Answer(
        qualities[0] if qualities else Quality(), confidence, max((q.tm_score for q in qualities), default=0), seconds
    )


def _kept(path: Path, make: Callable[[], bytes | None]) -> bytes | None:
    if not path.exists() and (data := make()):
        with staged_file(path) as staging:
            staging.write_bytes(data)
    return path.read_bytes() if path.exists() else None


def _findings(
    predictor: Predictor, search: Search, servers: Sequence[Server], cache: Path
) -> tuple[Findings, dict[str, Any]]:
    """With the seconds that they took, and each method's secondary structure. A failure is not kept."""

    def ask(server: Server, part: Search) -> ServerResult:
        if (path := cache / predictor.cache_key(server, part)).exists():
            return ServerResult.from_bytes(path.read_bytes())
        result = predictor.run(server, part)
        _kept(path, lambda: None if result.error else result.to_bytes())
        return result

    keys = [predictor.resources.digest(*MODEL_WEIGHTS), *(predictor.cache_key(server, search) for server in servers)]
    path = cache / hashlib.sha256(" ".join(keys).encode()).hexdigest()
    if path.exists():
        return Findings.from_bytes(path.read_bytes()), json.loads(path.with_suffix(".json").read_text())
    began, findings = time.perf_counter(), predictor.gather(search, servers, ask)
    extras = {"seconds": time.perf_counter() - began, DEFAULT: findings.secondary.states}
    extras |= {method: secondary_structure(search, method).states for method in METHODS if method != DEFAULT}
    if not any(result.error for result in findings.core.results):
        _kept(path.with_suffix(".json"), json.dumps(extras).encode)
        _kept(path, findings.to_bytes)
    return findings, extras


def run_target(
    predictor: Predictor, target: Target, servers: Sequence[Server], networks: Sequence[str], cache: Path
) -> Outcome:
    """Times are elapsed seconds. What servers share is paid for by the first to need it."""
    name, nothing = target.query.name, _answer([], -np.inf, 0)
    try:
        findings, extras = _findings(predictor, predictor.search(target.query, target.exclude), servers, cache)
    except FoldjuryError as error:
        failed = {server.name: nothing for server in servers}
        return Outcome(
            name, target.tier or "all", failed, dict.fromkeys(networks, nothing), {"every server": str(error)}, {}
        )
    core, seconds = findings.core, extras.pop("seconds")
    models = [model.moved(target.query.sequence, core.start) for model in (*core.hits(), *core.folded)]
    quality, answers, verdicts = {(m.server, m.server_rank): assess(m.hit, target.native) for m in models}, {}, {}
    for result in core.results:
        qualities = [quality[result.server, rank] for rank in range(1, len(result.hits) + 1)]
        answers[result.server] = _answer(qualities, result.hits[0].score if result.hits else -np.inf, result.seconds)
    for network in networks:
        began, ranked = time.perf_counter(), predictor.judge(findings, network).models
        confidence = ranked[0].quality.get("p_correct", ranked[0].score) if ranked else -np.inf
        verdicts[network] = _answer(
            [quality[m.server, m.server_rank] for m in ranked], confidence, time.perf_counter() - began + seconds
        )
    # The paper's rule: PDB-BLAST, or here its successor, is sure and right.
    sure = next((r.hits[0] for r in core.results if r.server == BLAST and r.hits), None)
    easy = sure and sure.evalue is not None and sure.evalue < EASY_EVALUE and quality[BLAST, 1].lgscore2 > SIMILAR
    tier = target.tier or ("all" if BLAST not in answers else "easy" if easy else "hard")
    missing = {result.server: result.error for result in core.results if result.error}
    return Outcome(
        name, tier, answers, verdicts, missing, {"true": target.secondary, **extras} if target.secondary else {}
    )
