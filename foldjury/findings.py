"""All that ranking needs, so that it can be repeated with no server, library or ESM-2: a replay bundle."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldjury.errors import FoldjuryError, InputError
from foldjury.modelling.threaded import Model, models_of
from foldjury.quality.forecast import Forecast
from foldjury.regions.flags import Flag
from foldjury.secondary.consensus import Secondary
from foldjury.servers.result import ServerResult, check_hits
from foldjury.storage import dump, load
from foldjury.structure.alphabet import STATES
from foldjury.structure.geometry import DISTANCE_BINS
from foldjury.structure.query import Query
from foldjury.structure.sequences import parse_query

FORMAT_VERSION = 1
MAX_MODELS = 2000


@dataclass(frozen=True, eq=False)
class Part:
    """A stretch that was searched as a query of its own. Positions within it count from its start."""

    start: int
    sequence: str
    forecast: Forecast
    natural: float  # the chance that it is neither shuffled nor repetitive
    results: tuple[ServerResult, ...]
    folded: tuple[Model, ...]

    @property
    def end(self) -> int:
        return self.start + len(self.sequence)

    def hits(self) -> list[Model]:
        return models_of(self.sequence, self.results)

    def check(self, whole: str) -> None:
        n, forecast, sources = len(self.sequence), self.forecast, [s for model in self.folded for s in model.sources]
        check_hits((model.hit for model in (*self.hits(), *self.folded, *sources)), n)
        shapes: list[tuple[np.ndarray, tuple[int, ...]]] = [
            (forecast.codes, (n,)),
            (forecast.states, (n, 3)),
            (forecast.burial, (n,)),
            (forecast.entropy, (n,)),
            *([] if forecast.packed is None else [(forecast.packed, (n * (n - 1) // 2, DISTANCE_BINS))]),
            *((np.asarray(model.expected, np.float32), (n, 2)) for model in self.folded),
        ]
        if (
            not (self.start >= 0 and n >= 20 and whole[self.start : self.end] == self.sequence)
            or not 0 <= self.natural <= 1
            or any(array.shape != shape or not np.isfinite(array).all() for array, shape in shapes)
            or any(model.sequence != self.sequence for model in (*self.folded, *sources))
            or forecast.codes.dtype != np.uint8
            or forecast.codes.max() > 20
            or len(self.hits()) + len(self.folded) > MAX_MODELS
        ):
            raise FoldjuryError("a part does not fit its sequence")


@dataclass(frozen=True, eq=False)
class Findings:
    query: Query
    flags: tuple[Flag, ...]
    secondary: Secondary
    core: Part  # the query less its unfolded ends
    domains: tuple[Part, ...]  # none if it is one piece
    placed: bool  # whether anything says how the domains lie against each other
    missing: dict[str, str]
    notes: tuple[str, ...]
    provenance: dict[str, Any]

    def to_bytes(self) -> bytes:
        return dump(self, FORMAT_VERSION)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Findings":
        findings = load(cls, data, FORMAT_VERSION, "replay bundle")
        sequence, secondary = findings.query.sequence, findings.secondary
        try:
            origin = findings.provenance
            kinds = [type(origin.get(key)) for key in ("library", "servers", "sent_to")]
            if kinds != [str, dict, list] or not all(isinstance(host, str) for host in origin["sent_to"]):
                raise FoldjuryError("it does not say where it came from")
            if parse_query(sequence).sequence != sequence or len(findings.domains) > len(sequence) // 20:
                raise FoldjuryError("its query is garbled")
            if secondary.chances.shape != (len(sequence), 3) or sum(map(secondary.states.count, STATES)) != len(
                sequence
            ):
                raise FoldjuryError("its secondary structure does not fit its sequence")
            for part in (findings.core, *findings.domains):
                part.check(sequence)
        except FoldjuryError as error:
            raise InputError(f"the replay bundle is damaged: {error}") from error
        return findings
