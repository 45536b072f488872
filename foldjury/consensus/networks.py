"""The networks by name: the default, the paper's five, and `graded`. All but the default rank hits alone."""

from typing import ClassVar

import numpy as np

from foldjury.compare.lgscore import SIMILAR
from foldjury.consensus.agreement import Pool, fractions, mean_over
from foldjury.consensus.evidence import EvidenceNetwork
from foldjury.consensus.layers import CALIBRATED, Network, Table, look_alikes
from foldjury.errors import InputError
from foldjury.perceptron import logistic


class HitNetwork(Network):
    needs_alignments: ClassVar[bool] = False  # whether it reads `Pool.aligned`


class PaperNetwork(HitNetwork):
    """Predicts LGscore2. The jury has an input for each server, of which only the model's own is set."""

    outputs, hidden = ("score",), (7, 5)

    def jury_inputs(self, pool: Pool, first: Table) -> Table:
        return first * self.seat_table(pool)


class NNScore(PaperNetwork):
    name = "nn-score"

    def agreement(self, pool: Pool) -> Table:
        return np.zeros((len(pool.scores), 0))


class NNCombined(PaperNetwork):
    name, hidden, needs_alignments = "nn-combined", (9, 5), True

    def agreement(self, pool: Pool) -> Table:
        assert pool.aligned is not None
        return np.hstack([fractions(pool, pool.aligned[..., k], self.cutoffs) for k in range(2)])


class NNAll(NNCombined):
    name, hidden = "nn-all", (7, 5)

    def agreement(self, pool: Pool) -> Table:
        return super().agreement(pool)[:, ::3]


class NNNoScore(NNCombined):
    name, hears_scores = "nn-noscore", False


class NNModel(PaperNetwork):
    name = "nn-model"

    def agreement(self, pool: Pool) -> Table:
        return fractions(pool, pool.lgscore > SIMILAR, self.cutoffs)


class Graded(HitNetwork):
    """Agreement counts by degree, and the jury hears what the first layer thinks of a model's look-alikes."""

    name, outputs, hidden = "graded", CALIBRATED, (9, 12)

    def agreement(self, pool: Pool) -> Table:
        everyone, elsewhere = np.ones(len(pool.ranks), bool), pool.servers[:, None] != pool.servers
        means = [mean_over(pool.overlap, group) for group in (everyone, elsewhere, pool.ranks == 1, ~elsewhere)]
        nearest = np.sort(pool.overlap * elsewhere, 1)[:, -5:].mean(1)
        # Longer queries are outside what the networks have seen.
        size = np.full(len(nearest), np.log(min(pool.length, 350)))
        return np.stack([*means, nearest, pool.coverage, np.minimum(pool.identity, 0.5), np.log(pool.ranks), size], 1)

    def jury_inputs(self, pool: Pool, first: Table) -> Table:
        quality = logistic(first[:, 0])
        context = np.broadcast_to([quality.max(), quality.mean()], (len(quality), 2))
        return np.c_[first, *look_alikes(pool.overlap, quality), pool.coverage, context, self.seat_table(pool)]


PAPER_NETWORKS: tuple[type[PaperNetwork], ...] = (NNScore, NNAll, NNCombined, NNNoScore, NNModel)
NETWORKS: dict[str, type[Network]] = {EvidenceNetwork.name: EvidenceNetwork, Graded.name: Graded}
NETWORKS |= {network.name: network for network in PAPER_NETWORKS}
DEFAULT_NETWORK = EvidenceNetwork.name


def network_name(name: str | None) -> str:
    name = DEFAULT_NETWORK if name is None else name.strip().lower()
    if name not in NETWORKS:
        raise InputError(f"there is no network {name!r}; choose from {', '.join(NETWORKS)}")
    return name
