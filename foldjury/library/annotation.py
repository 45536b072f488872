"""What a library holds for each residue besides its backbone, worked out for a new chain."""

import numpy as np
import torch
from numpy.typing import NDArray

from foldjury.features.environment import environment
from foldjury.features.profile import Profile, one_hot
from foldjury.features.towers import Batch, load_towers
from foldjury.library.format import pack_profile
from foldjury.perceptron import Perceptron
from foldjury.structure.alphabet import AMINO_ACIDS
from foldjury.structure.dssp import assign_dssp
from foldjury.weights import Weights

# A profile from n sequences counts n / (n + this) against the one guessed from the structure.
GUESS_WEIGHT = 3


def burial_inputs(
    codes: NDArray[np.uint8], backbone: NDArray[np.float32], dssp: NDArray[np.uint8]
) -> NDArray[np.float32]:
    """Burial is estimated from the backbone, so that a chain without side chains is treated like any other."""
    nodes, _, edges = environment(backbone, dssp, np.zeros(len(codes), np.uint8))
    return np.hstack([one_hot(codes), nodes[:, :-1], edges[:, :, [0, 1, 2, 10]].reshape(len(codes), -1)])


class Annotator:
    def __init__(self, weights: Weights) -> None:
        self.burial, self.tower = Perceptron.restore(weights.tensors("burial"), "burial"), load_towers(weights)[1]

    @torch.no_grad()
    def arrays(
        self, codes: NDArray[np.uint8], backbone: NDArray[np.float32], known: tuple[Profile, int] | None
    ) -> dict[str, np.ndarray]:
        """`known` is the profile of an alignment, and its number of sequences."""
        dssp = assign_dssp(backbone, codes == AMINO_ACIDS.index("P"))
        burial = np.rint(100 / (1 + np.exp(-self.burial.predict(burial_inputs(codes, backbone, dssp))[:, 0]))).astype(
            np.uint8
        )
        batch = Batch([len(codes)])
        hidden = self.tower.read_structure(batch, [environment(backbone, dssp, burial)])[0][: len(codes)]
        profile = self.tower.guess_profile(hidden, torch.from_numpy(one_hot(codes))).softmax(1).numpy()
        if known:
            profile = (known[1] * known[0] + GUESS_WEIGHT * profile) / (known[1] + GUESS_WEIGHT)
        return {
            "sequence": codes,
            "backbone": backbone,
            "dssp": dssp,
            "burial": burial,
            "profile": pack_profile(profile),
        }
