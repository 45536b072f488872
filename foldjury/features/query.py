"""Everything that is predicted about the query before any template is seen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from foldjury.features.distogram import DistogramNetwork
from foldjury.features.language import LAYERS, WIDTH, LanguageFeatures
from foldjury.features.profile import Profile
from foldjury.features.towers import Batch, QueryTower, evidence
from foldjury.structure.alphabet import encode
from foldjury.structure.geometry import DISTANCE_BINS

Floats = NDArray[np.float32]
WINDOW = 700
OVERLAP = 200


class Embedding(NamedTuple):
    vectors: Floats
    gaps: Floats


@dataclass(frozen=True, eq=False)
class QueryFeatures:
    codes: NDArray[np.uint8]
    profile: Profile
    dssp: Floats  # probabilities of alphabet.DSSP_STATES
    burial: Floats  # probabilities of the burial classes
    structure: Embedding
    embedding: Embedding
    distances: Floats | None  # (residues, residues, DISTANCE_BINS); zero for pairs in no window, None without ESM-2
    attention: NDArray[np.float16] | None  # `LanguageFeatures.pairs`, if the query fits in one window

    def rounded(self) -> "QueryFeatures":
        """At the precision at which features are stored, so that stored ones rank models exactly as fresh ones do."""
        return self if self.distances is None else replace(self, distances=self.distances.astype(np.float16))


def windows(length: int) -> list[slice]:
    count = max(1, -(-(length - OVERLAP) // (WINDOW - OVERLAP)))
    size = -(-(length + (count - 1) * OVERLAP) // count)
    return [slice(start, start + size) for start in np.linspace(0, length - size, count).round().astype(int).tolist()]


def _read_language(
    sequence: str, language: Callable[[str], LanguageFeatures], distogram: DistogramNetwork
) -> tuple[torch.Tensor, Floats, NDArray[np.float16] | None]:
    n = len(sequence)
    residues, totals = torch.zeros(n, len(LAYERS) * WIDTH), torch.zeros(n, 1)
    distances = torch.zeros(n, n, DISTANCE_BINS)
    for window in windows(n):
        features = language(sequence[window])
        # A residue is trusted most in the window that has it nearest the middle.
        rising = torch.arange(1.0, len(features.residues) + 1)[:, None]
        weight = torch.minimum(rising, rising.flip(0)).square()
        residues[window] += weight * features.residues
        totals[window] += weight
        distances[window, window] += distogram.predict(**vars(features)) * torch.minimum(weight, weight.T)[..., None]
    distances /= distances.sum(2, keepdim=True).clamp(min=1e-9)
    return residues / totals, distances.numpy(), features.pairs.half().numpy() if n <= WINDOW else None


@torch.no_grad()
def describe_query(
    sequence: str,
    homologues: Profile,
    tower: QueryTower,
    distogram: DistogramNetwork,
    language: Callable[[str], LanguageFeatures] | None,
) -> QueryFeatures:
    """`homologues` is the profile of what is known, at the least the sequence itself."""
    n, codes = len(sequence), encode(sequence)
    if language:
        residues, distances, attention = _read_language(sequence, language, distogram)
    else:
        residues, distances, attention = torch.zeros(n, len(LAYERS) * WIDTH), None, None
    batch = Batch([n])
    known = batch.join([evidence(codes, homologues)])
    out = tower(batch, known, batch.join([residues]), batch.mask * bool(language))
    profile, dssp, burial = (logits[:n].softmax(1).numpy() for logits in (out.profile, out.dssp, out.burial))
    structure, embedding = (Embedding(*(part[:n].numpy() for part in m)) for m in (out.structure, out.embedding))
    return QueryFeatures(codes, profile, dssp, burial, structure, embedding, distances, attention)
