"""The two layers of Lundström et al. (2001): a network for each server, then a jury."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from foldjury.perceptron import Perceptron, logistic

Table = NDArray[np.floating]
# Stands for every server that has no network of its own. It sees no score, whose scale it cannot know.
OTHER = "other"
CALIBRATED = ("predicted_tm", "p_correct", "score")


class Network(ABC):
    """Its `pool` has at least the arrays `servers` and `scores`."""

    name: ClassVar[str]
    outputs: ClassVar[tuple[str, ...]]  # the first sorts the models
    hidden: ClassVar[tuple[int, int]]  # nodes in each layer
    hears_scores: ClassVar[bool] = True

    def __init__(self, cutoffs: dict[str, float], layers: dict[str, Perceptron]) -> None:
        """`cutoffs` has the score above which a server is usually right, for each that has a network of its own."""
        self.cutoffs, self.layers = cutoffs, layers

    @abstractmethod
    def agreement(self, pool: Any) -> Table:
        """The first layer's inputs, besides the server's score."""

    @abstractmethod
    def jury_inputs(self, pool: Any, first: Table) -> Table: ...

    def finish(self, outputs: Table) -> Table:
        bounded = len(self.outputs) - 1  # the last is `score`
        return np.c_[logistic(outputs[:, :bounded]), np.maximum(outputs[:, bounded:], 0)]

    def seats(self, pool: Any) -> NDArray[np.str_]:
        return np.where(np.isin(pool.servers, list(self.cutoffs)), pool.servers, OTHER)

    def seat_table(self, pool: Any) -> NDArray[np.bool_]:
        return self.seats(pool)[:, None] == [*sorted(self.cutoffs), OTHER]

    def first_inputs(self, pool: Any) -> Table:
        heard = (self.seats(pool) != OTHER) & self.hears_scores
        return np.c_[self.agreement(pool), np.where(heard, np.arcsinh(pool.scores), 0)]

    def first_layer(self, inputs: Table, seats: NDArray[np.str_]) -> Table:
        out = np.zeros((len(inputs), len(self.outputs)))
        for seat in np.unique(seats):
            out[seats == seat] = self.layers[seat].predict(inputs[seats == seat])
        return out

    def predict(self, pool: Any, *, jury: bool = True) -> Table:
        """(models, outputs)."""
        first = self.first_layer(self.first_inputs(pool), self.seats(pool))
        return self.finish(self.layers["jury"].predict(self.jury_inputs(pool, first)) if jury else first)

    def tensors(self) -> dict[str, Tensor]:
        cutoffs = {f"cutoffs/{server}": Tensor([cutoff]) for server, cutoff in self.cutoffs.items()}
        return cutoffs | {key: t for name, layer in self.layers.items() for key, t in layer.named(name).items()}

    @classmethod
    def restore(cls, tensors: dict[str, Tensor]) -> Self:
        cutoffs = {key.partition("/")[2]: tensors[key].item() for key in tensors if key.startswith("cutoffs/")}
        names = {key.rpartition("/")[0] for key in tensors if key.endswith("/spread")}
        return cls(cutoffs, {name: Perceptron.restore(tensors, name) for name in names})


def look_alikes(overlap: Table, quality: Table, votes: Table | float = 1.0) -> list[Table]:
    """What the first layer thinks of the voters that resemble each model."""
    # A model is at least about as good as the part that it shares with a good one.
    backing = np.sort(overlap * (quality * (np.asarray(votes) > 0)).astype(np.float32), 1)[:, ::-1]
    shares = [np.exp((quality - 1) / warmth, dtype=np.float64) * votes for warmth in (0.02, 0.1)]
    heard = [overlap @ (share / max(share.sum(), 1e-300)).astype(np.float32) for share in shares]
    return [backing[:, 0], backing[:, :5].mean(1), *heard]
