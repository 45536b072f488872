"""Five predictors of helix, strand and coil. Four follow programs of the 1990s, on the query's predicted profile."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from torch import Tensor

from foldjury.features.profile import BACKGROUND, Profile, contrast, one_hot, substitutions
from foldjury.features.query import QueryFeatures
from foldjury.perceptron import Perceptron
from foldjury.regions.flags import HYDROPATHY
from foldjury.structure.alphabet import THREE_STATE, UNKNOWN

Table = NDArray[np.float32]
Tensors = Mapping[str, Tensor]
MEMBERS = ("phd", "dsc", "nnssp", "predator", "esm")
TURNS = np.radians([100, 180])  # from one residue to the next, in a helix and in a strand
NNSSP_NEIGHBOURS, PREDATOR_NEIGHBOURS = (50, 100), (25,)
STRAND_WINDOW = 5


def windows(values: np.ndarray, width: int) -> Table:
    """(residues, width * columns), with zeros beyond the ends."""
    padded = np.pad(values.reshape(len(values), -1), ((width // 2, width // 2), (0, 0)))
    return sliding_window_view(padded, width, axis=0).reshape(len(values), -1).astype(np.float32)


def softmax(logits: np.ndarray) -> Table:
    return np.exp(logits - np.logaddexp.reduce(logits, -1, keepdims=True)).astype(np.float32)


def linear(tensors: Tensors, name: str, inputs: np.ndarray) -> np.ndarray:
    """The last row of the stored matrix is the intercept."""
    matrix = tensors[name].numpy()
    return inputs @ matrix[:-1] + matrix[-1]


def _conservation(profile: Profile) -> np.ndarray:
    return (profile * np.log(profile / BACKGROUND + 1e-9)).sum(1)


def profile_windows(profile: Profile) -> Table:
    return windows(np.c_[contrast(profile), _conservation(profile) / 5, np.full(len(profile), 0.3)], 13)


def sequence_windows(codes: NDArray[np.uint8]) -> Table:
    return windows(np.c_[contrast(substitutions())[codes], np.full(len(codes), 0.3)], 13)


def phd(tensors: Tensors, profile: Profile) -> Table:
    """Rost and Sander (1993): a network on a window of the profile, and a second on a window of the first's output."""
    first = softmax(Perceptron.restore(dict(tensors), "phd/sequence").predict(profile_windows(profile)))
    return softmax(Perceptron.restore(dict(tensors), "phd/structure").predict(windows(first, 17)))


def dsc_attributes(tensors: Tensors, profile: Profile) -> Table:
    n, scales = len(profile), np.c_[profile @ HYDROPATHY[:UNKNOWN], _conservation(profile)]
    around = windows(scales - scales.mean(0), 7).reshape(n, 2, 7)
    moments = np.abs(around @ np.exp(1j * np.outer(np.arange(7), TURNS))).reshape(n, -1)
    edge = np.minimum(np.minimum(np.arange(n), np.arange(n)[::-1]), 5)
    own = np.c_[linear(tensors, "dsc/propensities", windows(profile, 17)), edge, moments]
    return np.c_[own, windows(own, 5).reshape(n, -1, 5) @ np.array([1, 2, 3, 2, 1]) / 9].astype(np.float32)


def dsc(tensors: Tensors, profile: Profile) -> Table:
    """King and Sternberg (1996): linear discrimination on propensities, edge distance and moments, then smoothing."""
    first = softmax(linear(tensors, "dsc/discriminant", dsc_attributes(tensors, profile)))
    return softmax(linear(tensors, "dsc/smoothing", windows(first, 7)))


def neighbour_votes(tensors: Tensors, name: str, table: Table, counts: tuple[int, ...]) -> Table:
    """(residues, 3 for each count): the states of the stored windows that are nearest."""
    stored = tensors[f"{name}/windows"]
    own, lengths = torch.tensor(linear(tensors, f"{name}/projection", table)), stored.square().sum(1) / 2
    nearest = torch.cat([torch.addmm(-lengths, part, stored.T).topk(max(counts)).indices for part in own.split(256)])
    states = np.eye(3, dtype=np.float32)[tensors[f"{name}/states"].long()[nearest].numpy()]
    return np.hstack([(states[:, :count].sum(1) + 0.5) / (count + 1.5) for count in counts])


def nnssp(tensors: Tensors, profile: Profile) -> Table:
    """Salamov and Solovyev (1995): the votes of the 50 and the 100 nearest profile windows, smoothed."""
    votes = neighbour_votes(tensors, "nnssp", profile_windows(profile), NNSSP_NEIGHBOURS)
    return softmax(linear(tensors, "nnssp/smoothing", windows(np.log(votes), 5)))


def predator_attributes(tensors: Tensors, codes: NDArray[np.uint8], profile: Profile) -> Table:
    n, letters = len(codes), (one_hot(codes) + profile) / 2
    helix, *bridges = (letters @ table @ letters.T for table in tensors["predator/bonds"].numpy())
    columns = [np.pad(helix.diagonal(4), (2, 2))]
    # Each strand's best partner anywhere in the chain: parallel, then antiparallel.
    for pairs, way in zip(bridges, (1, -1), strict=True):
        padded, half = np.pad(pairs, STRAND_WINDOW // 2), STRAND_WINDOW // 2
        ladders = sum(padded[half + k :, half + way * k :][:n, :n] for k in range(-half, half + 1))
        columns.append(np.where(np.abs(np.arange(n)[:, None] - np.arange(n)) > 4, ladders, -9).max(1))
    votes = neighbour_votes(tensors, "predator", sequence_windows(codes), PREDATOR_NEIGHBOURS)
    return windows(np.c_[np.stack(columns, 1), np.log(votes)], 9)


def predator(tensors: Tensors, codes: NDArray[np.uint8], profile: Profile) -> Table:
    """Frishman and Argos (1996): propensities of pairs to share hydrogen bonds, and the nearest sequence windows."""
    return softmax(linear(tensors, "predator/decision", predator_attributes(tensors, codes, profile)))


def predict_members(tensors: Tensors, features: QueryFeatures) -> Table:
    """(members, residues, 3), in the order of MEMBERS."""
    profile, esm = features.profile, features.dssp @ np.eye(3, dtype=np.float32)[THREE_STATE]
    classic = [member(tensors, profile) for member in (phd, dsc, nnssp)]
    return np.stack([*classic, predator(tensors, features.codes, profile), esm])
