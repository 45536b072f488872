"""The default network: agreement by degree and by residue, and evidence from each model itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldjury.compare.measures import tm_d0
from foldjury.consensus.agreement import Floats, Pool, mean_over
from foldjury.consensus.layers import CALIBRATED, Network, Table, look_alikes
from foldjury.modelling.threaded import Model
from foldjury.perceptron import logistic
from foldjury.quality.evidence import BATCH, Witness, residue_inputs

# The seat of someone else's finished model, whatever server it came through.
FINISHED = "model"
CONTEXT = 11  # the first features, on agreement and fit, are also given as the pool's mean and best
MAX_ERROR = 30.0  # Å


@dataclass(frozen=True, eq=False)
class Testimony:
    """All that the network may know about one query's models."""

    servers: NDArray[np.str_]
    scores: Floats  # the server's own
    facts: Floats  # (models, 4): log of the rank at its server, identity, and whether it is folded, and finished
    votes: Floats  # zero for folded models, which are no new opinion
    overlap: Floats  # (models, models)
    residues: Floats  # `Witness.residues`
    variety: float  # `Witness.variety`
    evidence: Floats  # (models, residues, features)

    @classmethod
    def of(cls, models: Sequence[Model], pool: Pool, witness: Witness, threads: int = 1) -> "Testimony":
        folded, finished = np.array([(model.folded, model.finished) for model in models]).T
        votes, ca = (~folded).astype(np.float32), np.stack([model.backbone[:, 1] for model in models])
        # Identity is to a template, which for a folded model is its main one.
        identity = [
            m.sources[0].identity if m.sources else m.identity * (not m.folded and not m.finished) for m in models
        ]
        facts = np.c_[np.log(pool.ranks) * ~finished, identity, folded, finished].astype(np.float32)
        expected = [np.zeros((pool.length, 2), np.float32) if m.expected is None else m.expected for m in models]
        evidence = np.concatenate([witness.evidence(ca, votes, threads), expected], 2)
        servers = np.where(finished, FINISHED, pool.servers)
        return cls(
            servers, pool.scores * ~finished, facts, votes, pool.overlap, witness.residues, witness.variety, evidence
        )

    @classmethod
    def of_strangers(
        cls, ca: Floats, votes: Floats, overlap: Floats, witness: Witness, threads: int = 1
    ) -> "Testimony":
        """For models of which only the coordinates are known."""
        servers, facts = np.full(len(ca), FINISHED), np.zeros((len(ca), 0), np.float32)
        return cls(
            servers,
            0 * votes,
            facts,
            votes,
            overlap,
            witness.residues,
            witness.variety,
            witness.evidence(ca, votes, threads),
        )


class EvidenceNetwork(Network):
    name, outputs, hidden = "evidence", CALIBRATED, (20, 14)

    def agreement(self, pool: Testimony) -> Table:
        means, voting = pool.evidence.mean(1), pool.votes > 0
        others = means[voting if voting.any() else ~voting, :CONTEXT]
        context = np.r_[
            pool.residues.mean(0),
            pool.variety,
            others.mean(0),
            np.quantile(others, 0.9, 0),
            np.log1p(min(pool.votes.sum(), 80)),
        ]
        peers = pool.overlap * voting
        np.fill_diagonal(peers, 0)
        nearest = np.sort(peers, 1)[:, -5:].mean(1)
        return np.c_[means, pool.facts, mean_over(pool.overlap, pool.votes), nearest, np.tile(context, (len(means), 1))]

    def jury_inputs(self, pool: Testimony, first: Table) -> Table:
        quality = logistic(first[:, 0])
        context = np.broadcast_to(
            [quality.max(), (quality * (pool.votes > 0)).max(), quality.mean()], (len(quality), 3)
        )
        return np.c_[first, *look_alikes(pool.overlap, quality, pool.votes), context, self.seat_table(pool)]

    @staticmethod
    def residue_inputs(pool: Testimony, predicted_tm: Table, models: slice | np.ndarray) -> Floats:
        return residue_inputs(pool.evidence[models], pool.residues, np.c_[predicted_tm, pool.facts][models])

    def confidence(self, pool: Testimony, predicted_tm: Table) -> tuple[Floats, Floats]:
        """(models, residues) twice: the expected CA lDDT, and error in Å, once the model's gaps are built."""
        batches = (slice(start, start + BATCH) for start in range(0, len(predicted_tm), BATCH))
        inputs = (self.residue_inputs(pool, predicted_tm, batch) for batch in batches)
        out = np.concatenate([self.layers["residues"].predict(each) for each in inputs])
        # The second output is the logit of the residue's term in the TM-score.
        errors = tm_d0(max(len(pool.residues), 40)) * np.exp(-out[..., 1] / 2)
        return logistic(out[..., 0]), np.minimum(errors, MAX_ERROR)
