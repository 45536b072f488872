"""One query's secondary structure, by a member or a combiner chosen by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from foldjury.errors import InputError
from foldjury.features.query import QueryFeatures
from foldjury.folding.templates import Templates
from foldjury.library.format import Library
from foldjury.modelling.residues import PROLINE
from foldjury.modelling.threaded import Model
from foldjury.perceptron import Perceptron
from foldjury.secondary.combiners import LEARNED, RULES, Panel, learned
from foldjury.secondary.members import MEMBERS, Table, softmax, windows
from foldjury.structure.alphabet import STATES, THREE_STATE, encode
from foldjury.structure.dssp import assign_dssp
from foldjury.structure.geometry import CONTACT_BINS

DEFAULT, ALONE = "consensus", "sequence"  # with the templates' votes, and without
METHODS = (DEFAULT, ALONE, *RULES, *LEARNED, *MEMBERS)
VOTES = 6


@dataclass(frozen=True, eq=False)
class Secondary:
    method: str
    states: str
    chances: NDArray[np.float32]  # (residues, 3): helix, strand, coil

    @classmethod
    def of(cls, method: str, chances: Table, states: np.ndarray | None = None) -> "Secondary":
        return cls(method, "".join(np.array(list(STATES))[chances.argmax(1) if states is None else states]), chances)

    @property
    def reliability(self) -> NDArray[np.float32]:
        """The chance of each residue's state."""
        return self.chances[np.arange(len(self.states)), [STATES.index(state) for state in self.states]]


def method_name(name: str | None) -> str:
    if (name := (name or DEFAULT).strip().lower()) not in METHODS:
        raise InputError(f"there is no method {name!r}; choose from {', '.join(METHODS)}")
    return name


def template_votes(templates: Templates, hits: Sequence[Model], library: Library) -> Table:
    """(residues, VOTES): the weight for each state, among many hits and among the very best."""
    votes = np.zeros((templates.local.shape[1], 2, 3), np.float32)
    for index, weights in zip(templates.indices, np.square(templates.weights()).transpose(1, 2, 0), strict=True):
        model, template = hits[index], hits[index].hit.template
        if (chain := library.index.get(template.id)) is not None and library.letters(chain) == template.sequence:
            dssp = library.dssp[library.rows(chain)][model.hit.pairs[:, 1]]
        elif not np.isnan(model.hit.backbone).any():
            dssp = assign_dssp(model.hit.backbone, encode(template.sequence)[model.hit.pairs[:, 1]] == PROLINE)
        else:
            continue
        votes[model.positions, :, THREE_STATE[dssp]] += weights[model.positions]
    return votes.reshape(-1, VOTES)


def stacked_inputs(members: Table, features: QueryFeatures, votes: Table | None) -> Table:
    """For the default: the members, the templates, and the predicted distances that mark helices and sheets."""
    n = len(features.codes)
    marks = np.zeros((n, 5), np.float32)
    if features.distances is not None:
        near = features.distances[..., : CONTACT_BINS - 1].sum(2, dtype=np.float32)
        far = np.sort(np.triu(near, 5) + np.tril(near, -5), 1)
        marks = np.c_[np.pad(near.diagonal(3), (1, 2)), np.pad(near.diagonal(4), 2), far[:, -2:], np.ones(n)]
    logs = np.log(members + 0.003)
    own = np.c_[logs[-1], logs[:-1].mean(0), marks[:, :4], np.zeros((n, VOTES)) if votes is None else votes]
    others = logs[:-1].transpose(1, 0, 2).reshape(n, -1)
    return np.c_[windows(own, 7), others, np.log(features.dssp + 0.003), marks[:, 4]].astype(np.float32)


def by_rule(method: str, panel: Panel) -> Secondary:
    """A rule gives states alone, so the chances are the members' mean."""
    return Secondary.of(method, panel.chances.mean(0), RULES[method](panel))


def combine(
    method: str, tensors: Mapping[str, Tensor], members: Table, features: QueryFeatures, votes: Table | None = None
) -> Secondary:
    if method in MEMBERS:
        return Secondary.of(method, members[MEMBERS.index(method)])
    if method in RULES:
        return by_rule(method, Panel.of(MEMBERS, members))
    if method in LEARNED:
        return Secondary.of(method, learned(method, tensors, Panel.of(MEMBERS, members)))
    inputs = stacked_inputs(members, features, votes if method == DEFAULT else None)
    return Secondary.of(method, softmax(Perceptron.restore(dict(tensors), DEFAULT).predict(inputs)))
