"""What the sequence alone says about the structure, small enough to keep with a job."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldjury.features.profile import entropy
from foldjury.features.query import QueryFeatures
from foldjury.structure.alphabet import THREE_STATE
from foldjury.structure.geometry import DISTANCE_BINS


@dataclass(frozen=True, eq=False)
class Forecast:
    codes: NDArray[np.uint8]
    states: NDArray[np.float32]  # (residues, 3): helix, strand and coil
    burial: NDArray[np.float32]  # from -1 to 1
    entropy: NDArray[np.float32]  # of the profile
    packed: (
        NDArray[np.uint8] | None
    )  # (pairs above the diagonal, DISTANCE_BINS): 255 * sqrt(chance). None without ESM-2

    @classmethod
    def of(cls, features: QueryFeatures) -> "Forecast":
        packed, above = None, np.triu_indices(len(features.codes), 1)
        if features.distances is not None:
            packed = np.rint(255 * np.sqrt(features.distances[above], dtype=np.float32)).astype(np.uint8)
        return cls(
            features.codes,
            features.dssp @ np.eye(3, dtype=np.float32)[THREE_STATE],
            features.burial @ np.linspace(-1, 1, features.burial.shape[1], dtype=np.float32),
            entropy(features.profile),
            packed,
        )

    def distances(self) -> NDArray[np.float32]:
        """As `QueryFeatures.distances`, but zero without ESM-2."""
        n = len(self.codes)
        distances, (i, j) = np.zeros((n, n, DISTANCE_BINS), np.float32), np.triu_indices(n, 1)
        if self.packed is not None:
            distances[i, j] = distances[j, i] = np.square(self.packed / np.float32(255))
        return distances
