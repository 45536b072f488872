"""The two layers of Lundström et al. (2001): a network for each server, then a jury."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from foldjury.consensus.agreement import Pool, fractions, mean_over
from foldjury.errors import InputError
from foldjury.perceptron import Perceptron

Table = NDArray[np.floating]
# Stands for every server that has no network of its own. It sees no score, whose scale it cannot know.
OTHER = "other"


class Network(ABC):
    name: ClassVar[str]
    outputs: ClassVar[tuple[str, ...]]  # the first sorts the models
    hidden: ClassVar[tuple[int, int]]  # nodes in each layer

    def __init__(self, cutoffs: dict[str, float], layers: dict[str, Perceptron]) -> None:
        self.cutoffs, self.layers = cutoffs, layers

    @abstractmethod
    def agreement(self, pool: Pool) -> Table:
        """The first layer's inputs, besides the server's score."""

    @abstractmethod
    def jury_inputs(self, pool: Pool, first: Table) -> Table: ...

    def finish(self, outputs: Table) -> Table:
        return np.maximum(outputs, 0)

    def seats(self, pool: Pool) -> NDArray[np.str_]:
        return np.where(np.isin(pool.servers, list(self.cutoffs)), pool.servers, OTHER)

    def first_inputs(self, pool: Pool) -> Table:
        return np.c_[self.agreement(pool), np.where(self.seats(pool) == OTHER, 0, np.arcsinh(pool.scores))]

    def first_layer(self, pool: Pool) -> Table:
        inputs, seats, out = self.first_inputs(pool), self.seats(pool), np.zeros((len(pool.scores), len(self.outputs)))
        for seat in set(seats):
            out[seats == seat] = self.layers[seat].predict(inputs[seats == seat])
        return out

    def predict(self, pool: Pool) -> Table:
        """(models, outputs)."""
        return self.finish(self.layers["jury"].predict(self.jury_inputs(pool, self.first_layer(pool))))

    def tensors(self) -> dict[str, Tensor]:
        cutoffs = {f"cutoffs/{server}": Tensor([cutoff]) for server, cutoff in self.cutoffs.items()}
        return cutoffs | {key: t for name, layer in self.layers.items() for key, t in layer.named(name).items()}

    @classmethod
    def restore(cls, tensors: dict[str, Tensor]) -> "Network":
        cutoffs = {key.partition("/")[2]: tensors[key].item() for key in tensors if key.startswith("cutoffs/")}
        return cls(cutoffs, {name: Perceptron.restore(tensors, name) for name in (*cutoffs, OTHER, "jury")})


class NNModel(Network):
    """The paper's NN-model: the server's score and three fractions of similar models predict LGscore2."""

    name, outputs, hidden = "nn-model", ("score",), (7, 5)

    def agreement(self, pool: Pool) -> Table:
        return fractions(pool, self.cutoffs)

    def jury_inputs(self, pool: Pool, first: Table) -> Table:
        return first * (self.seats(pool)[:, None] == [*sorted(self.cutoffs), OTHER])


class Graded(Network):
    """Agreement counts by degree, and the jury hears what the first layer thinks of a model's look-alikes."""

    name, outputs, hidden = "graded", ("predicted_tm", "p_correct", "score"), (9, 12)

    def agreement(self, pool: Pool) -> Table:
        everyone, elsewhere = np.ones(len(pool.ranks), bool), pool.servers[:, None] != pool.servers
        means = [mean_over(pool.overlap, group) for group in (everyone, elsewhere, pool.ranks == 1, ~elsewhere)]
        nearest = np.sort(pool.overlap * elsewhere, 1)[:, -5:].mean(1)
        # Longer queries are outside what the networks have seen.
        size = np.full(len(nearest), np.log(min(pool.length, 350)))
        return np.stack([*means, nearest, pool.coverage, np.minimum(pool.identity, 0.5), np.log(pool.ranks), size], 1)

    def jury_inputs(self, pool: Pool, first: Table) -> Table:
        quality = _logistic(first[:, 0])
        # A model is at least about as good as the part that it shares with a good one.
        backing = np.sort(pool.overlap * quality, 1)[:, ::-1]
        heard = [pool.overlap @ _softmax(quality / warmth) for warmth in (0.02, 0.1)]
        context = np.broadcast_to([quality.max(), quality.mean()], (len(quality), 2))
        seats = self.seats(pool)[:, None] == [*sorted(self.cutoffs), OTHER]
        return np.c_[first, backing[:, 0], backing[:, :5].mean(1), *heard, pool.coverage, context, seats]

    def finish(self, outputs: Table) -> Table:
        return np.c_[_logistic(outputs[:, :2]), np.maximum(outputs[:, 2], 0)]


def _logistic(x: Table) -> Table:
    return 1 / (1 + np.exp(-x))


def _softmax(x: Table) -> Table:
    return np.exp(x - np.logaddexp.reduce(x))


NETWORKS: dict[str, type[Network]] = {network.name: network for network in (Graded, NNModel)}
DEFAULT_NETWORK = Graded.name


def network_name(name: str | None) -> str:
    name = DEFAULT_NETWORK if name is None else name.lower()
    if name not in NETWORKS:
        raise InputError(f"there is no network {name!r}; choose from {', '.join(NETWORKS)}")
    return name
