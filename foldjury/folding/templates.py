"""The hits as evidence for a fold: each residue of each hit, weighted by how likely it is to be right."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldjury.modelling.energy import KNOTS, knot
from foldjury.modelling.ramachandran import STATES, state_shares
from foldjury.modelling.threaded import Model
from foldjury.perceptron import Perceptron, logistic
from foldjury.quality.evidence import Witness, residue_inputs
from foldjury.servers.registry import LOCAL
from foldjury.simd import kernel
from foldjury.structure.geometry import beta_carbons, torsions, trace_beta_carbons

Floats = NDArray[np.float32]
KEPT = 24
# A hit's weight falls by e for this much less quality: among many hits, and among the very best.
WARMTH = (0.06, 0.015)


@kernel
def _histograms(ca: Floats, cb: Floats, weights: Floats) -> Floats:
    """`weights` is (2, hits, residues), and a pair has the product of its residues'."""
    n = ca.shape[1]
    out = np.zeros((n, n, 3, KNOTS), np.float32)
    for i in range(n):
        for m in range(len(ca)):
            for j in range(i if weights[0, m, i] > 0 else 0):
                for k in range(3 if weights[0, m, j] > 0 else 0):
                    x, share = (cb if k == 1 else ca), weights[k // 2, m, i] * weights[k // 2, m, j]
                    square = (x[m, i, 0] - x[m, j, 0]) ** 2 + (x[m, i, 1] - x[m, j, 1]) ** 2
                    at = min(max(knot(np.sqrt(square + (x[m, i, 2] - x[m, j, 2]) ** 2)), 0), KNOTS - 1.001)
                    out[i, j, k, int(at)] += share * (1 - at + int(at))
                    out[i, j, k, int(at) + 1] += share * (at - int(at))
        out[:i, i] = out[i, :i]
    return out


@dataclass(frozen=True, eq=False)
class Templates:
    """Best first."""

    backbones: Floats  # (hits, residues, 4, 3), NaN where a hit lacks an atom
    local: Floats  # (hits, residues, 2): each residue's expected lDDT and S-score, zero where absent
    indices: NDArray[np.int64]  # among the models that were weighed

    def subset(self, kept: np.ndarray | slice) -> "Templates":
        return Templates(self.backbones[kept], self.local[kept], self.indices[kept])

    @property
    def best(self) -> float:
        return float(self.local[..., 1].mean(1).max(initial=0))

    def weights(self) -> Floats:
        """(2, hits, residues), for each WARMTH. Hits compete only where they overlap, so one domain hides no other."""
        present = self.local[..., 0] > 0
        quality = self.local.mean(2).sum(1) / np.sqrt(np.maximum(present.sum(1), 1) * present.shape[1])
        merit = (0.7 * quality[:, None] + 0.3 * self.local.mean(2)).astype(np.float64)
        shares = np.stack([np.exp(merit / warmth) * present for warmth in WARMTH])
        shares /= np.maximum(shares.sum(1, keepdims=True), 1e-300)
        return np.sqrt(shares * self.local[..., 0]).astype(np.float32)

    @property
    def support(self) -> Floats:
        """From 0 to 1 for each residue."""
        return np.square(self.weights()[0]).sum(0)

    def distances(self, kept: NDArray[np.int64]) -> Floats:
        """(kept, kept, 3, KNOTS): weighted histograms for CA and CB atoms, and for the CA atoms of the very best."""
        ca = self.backbones[:, :, 1]
        cb = beta_carbons(self.backbones.reshape(-1, 4, 3)).reshape(ca.shape)
        cb = np.where(np.isnan(cb), trace_beta_carbons(ca), cb)
        return _histograms(*(np.ascontiguousarray(x) for x in (ca[:, kept], cb[:, kept], self.weights()[..., kept])))

    def torsions(self) -> Floats:
        """(residues, STATES): a weighted histogram."""
        n, (states, shares) = self.local.shape[1], state_shares(torsions(self.backbones))
        cells, weights = np.arange(n)[:, None] * STATES + states, shares * np.square(self.weights()).mean(0)[..., None]
        return np.bincount(cells.ravel(), weights.ravel(), n * STATES).reshape(n, STATES).astype(np.float32)


def weigher_inputs(models: Sequence[Model], witness: Witness, threads: int = 1) -> Floats:
    evidence = witness.evidence(np.stack([m.backbone[:, 1] for m in models]), np.ones(len(models), np.float32), threads)
    scores = [[np.arcsinh(m.hit.score) * (m.server == name) for name in LOCAL] for m in models]
    facts = [(m.identity, np.log(m.server_rank), m.server in LOCAL, m.server == "contacts") for m in models]
    return residue_inputs(evidence, witness.residues, np.c_[scores, facts])


def weigh(models: Sequence[Model], witness: Witness, weigher: Perceptron, threads: int = 1) -> Templates:
    """The best hits overall, and the best for each stretch of the query."""
    n = len(witness.residues)
    if not models:
        return Templates(np.zeros((0, n, 4, 3), np.float32), np.zeros((0, n, 2), np.float32), np.zeros(0, np.int64))
    backbones = np.stack([model.backbone for model in models])
    local = logistic(weigher.predict(weigher_inputs(models, witness, threads))) * ~np.isnan(backbones[:, :, 1, :1])
    templates = Templates(backbones, local, np.arange(len(models))).subset(
        np.argsort(-local[..., 1].sum(1), kind="stable")
    )
    return templates.subset(np.sort(np.argsort(-np.square(templates.weights()[0]).sum(1), kind="stable")[:KEPT]))
