"""Predict targets and score every model, keeping each server's result for the next run."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldjury.benchmark.targets import Target
from foldjury.compare.lgscore import SIMILAR
from foldjury.compare.lgscore2 import lgscore2
from foldjury.compare.measures import similarity
from foldjury.files import staged_file
from foldjury.pipeline import Predictor
from foldjury.servers.base import Hit, Server
from foldjury.servers.result import ServerResult

CORRECT_TM = 0.5
CORRECT_MAXSUB = 0.3
EASY_EVALUE = 1e-5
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


def assess(hit: Hit, native: NDArray[np.float32]) -> Quality:
    known = ~np.isnan(native[:, 0])
    ca, positions = hit.backbone[:, 1], hit.pairs[:, 0]
    found = similarity(ca[known[positions]], native[positions[known[positions]]], int(known.sum()), STARTS)
    return Quality(found.tm_score, found.maxsub, lgscore2(ca, native[known]))


def _answer(qualities: list[Quality], confidence: float, seconds: float) -> Answer:
    return Answer(
        qualities[0] if qualities else Quality(), confidence, max((q.tm_score for q in qualities), default=0), seconds
    )


def _qualities(result: ServerResult, target: Target, path: Path) -> list[Quality]:
    path = path.with_suffix(f".{hashlib.sha256(target.native.tobytes()).hexdigest()[:12]}.npy")
    if result.hits and not path.exists():
        with staged_file(path) as staging:
            np.save(staging, [assess(hit, target.native) for hit in result.hits])
    return [Quality(*row) for row in np.load(path).tolist()] if result.hits else []


def run_target(
    predictor: Predictor, target: Target, servers: Sequence[Server], networks: Sequence[str], cache: Path
) -> Outcome:
    """Times are elapsed seconds. What servers share is paid for by the first to need it."""
    search, results, answers, quality = predictor.search(target.query, target.exclude), [], {}, dict[Hit, Quality]()
    for server in servers:
        path = cache / predictor.cache_key(server, search)
        result = ServerResult.from_bytes(path.read_bytes()) if path.exists() else predictor.run(server, search)
        if not result.error and not path.exists():
            with staged_file(path) as staging:
                staging.write_bytes(result.to_bytes())
        qualities = _qualities(result, target, path)
        quality |= dict(zip(result.hits, qualities, strict=True))
        answers[server.name] = _answer(qualities, result.hits[0].score if result.hits else -np.inf, result.seconds)
        results.append(result)

    verdicts, missing = {}, {result.server: result.error for result in results if result.error}
    for network in networks if len(missing) < len(results) else ():
        began = time.perf_counter()
        models = predictor.rank(search, results, network).models
        seconds = time.perf_counter() - began + sum(result.seconds for result in results)
        confidence = models[0].quality.get("p_correct", models[0].score) if models else -np.inf
        verdicts[network] = _answer([quality[model.hit] for model in models], confidence, seconds)
    # The paper's rule: PDB-BLAST, or here its successor, is sure and right.
    sure = next((r.hits[0] for r in results if r.server == "profile-sequence" and r.hits), None)
    easy = sure and sure.evalue is not None and sure.evalue < EASY_EVALUE and quality[sure].lgscore2 > SIMILAR
    tier = target.tier or ("all" if "profile-sequence" not in answers else "easy" if easy else "hard")
    return Outcome(
        target.query.name, tier, answers, {name: _answer([], -np.inf, 0) for name in networks} | verdicts, missing
    )
