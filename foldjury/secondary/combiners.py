"""The ways of Cuff and Barton (1999) and of King et al. (2000) to make one prediction from several."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from foldjury.errors import InputError
from foldjury.perceptron import Perceptron
from foldjury.secondary.members import Table, linear, softmax, windows

HELIX, STRAND, COIL = range(3)
States = NDArray[np.int64]
CLASSIC = ("phd", "dsc", "nnssp", "predator")  # also the order of precedence in the biased vote
SURE = 7  # of a reliability from 0 to 9
WEIGHTS = {"predator": 1.0}  # the others have 2


@dataclass(frozen=True, eq=False)
class Panel:
    """Predictions for one sequence. The first member breaks ties."""

    names: tuple[str, ...]
    chances: Table  # (members, residues, 3)
    reliabilities: Table  # (members, residues), from 0 to 9

    @classmethod
    def of(cls, names: tuple[str, ...], chances: Table) -> "Panel":
        """With PHD's reliability: the gap between the two likeliest states."""
        ordered = np.sort(chances, 2)
        return cls(names, chances, np.minimum(np.floor(10 * (ordered[..., 2] - ordered[..., 1])), 9))

    @property
    def states(self) -> States:
        return self.chances.argmax(2)

    def counts(self, weights: np.ndarray | float = 1.0) -> np.ndarray:
        return (np.eye(3)[self.states] * np.reshape(weights, (-1, 1, 1))).sum(0)


def _majority(counts: np.ndarray, otherwise: States | int) -> States:
    return np.where((counts == counts.max(1, keepdims=True)).sum(1) == 1, counts.argmax(1), otherwise)


def vote(panel: Panel) -> States:
    return _majority(panel.counts(), panel.states[0])


def vote_coil(panel: Panel) -> States:
    return _majority(panel.counts(), COIL)


def biased_vote(panel: Panel) -> States:
    """The first member that any other agrees with; else the first."""
    states = panel.states
    seconded = (states[:, None] == states).sum(1) > 1
    return np.take_along_axis(states, seconded.argmax(0)[None], 0)[0]


def weighted_vote(panel: Panel) -> States:
    return _majority(panel.counts(np.array([WEIGHTS.get(name, 2.0) for name in panel.names])), panel.states[0])


def reliability_override(panel: Panel) -> States:
    """Where PHD or Predator is sure, it decides. Among other members, any may."""
    entitled = np.isin(panel.names, ("phd", "predator") if "phd" in panel.names else panel.names)
    reliabilities = panel.reliabilities * entitled[:, None]
    surest = np.take_along_axis(panel.states, reliabilities.argmax(0)[None], 0)[0]
    return np.where(reliabilities.max(0) > SURE, surest, vote(panel))


def without_lone_helices(panel: Panel) -> States:
    states = vote(panel)
    helix = np.r_[False, states == HELIX, False]
    return np.where(helix[1:-1] & ~helix[:-2] & ~helix[2:], COIL, states)


RULES: dict[str, Callable[[Panel], States]] = {
    "vote": vote,
    "vote-coil": vote_coil,
    "biased-vote": biased_vote,
    "weighted-vote": weighted_vote,
    "reliability": reliability_override,
    "no-lone-helices": without_lone_helices,
}
LEARNED = ("linear", "window-network", "network", "tree")


def learned_inputs(name: str, panel: Panel) -> Table:
    """Cuff and Barton's network reads 17 residues' states. King's methods read one's chances and counts of votes."""
    if name == "window-network":
        return windows(np.eye(3)[panel.states].transpose(1, 0, 2), 17)
    chances = panel.chances[..., :COIL].transpose(1, 0, 2).reshape(panel.chances.shape[1], -1)
    return np.c_[chances, panel.counts()[:, :COIL]].astype(np.float32)


def _tree(nodes: np.ndarray, inputs: Table) -> Table:
    """A node is a feature, a threshold, two children and three chances. A leaf is its own children."""
    at, rows = np.zeros(len(inputs), int), np.arange(len(inputs))
    while (nodes[at, 2] != at).any():
        at = np.where(inputs[rows, nodes[at, 0].astype(int)] <= nodes[at, 1], nodes[at, 2], nodes[at, 3]).astype(int)
    return nodes[at, 4:]


def learned(name: str, tensors: Mapping[str, Tensor], panel: Panel) -> Table:
    inputs = learned_inputs(name, panel)
    if name == "tree":
        return _tree(tensors[name].numpy(), inputs)
    if name == "linear":
        return softmax(linear(tensors, name, inputs))
    return softmax(Perceptron.restore(dict(tensors), name).predict(inputs))


def as_states(text: str) -> States:
    """DSSP's letters too: H, G and I are helix, E and B strand, and the rest coil."""
    if found := re.search(r"[^HGIEBCLTSP_.\-~ ]", text := text.upper()):
        raise InputError(f"{found[0]!r} at position {found.start() + 1} is not H, E or C")
    letters = np.array(list(text))
    return np.select([np.isin(letters, list("HGI")), np.isin(letters, list("EB"))], [HELIX, STRAND], COIL)
