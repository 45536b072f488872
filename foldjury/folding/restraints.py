"""The network that merges the hits with ESM-2's predictions into distributions of distances and torsions."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from foldjury.features.language import PAIR_CHANNELS
from foldjury.features.query import QueryFeatures
from foldjury.folding.templates import Templates
from foldjury.modelling.energy import KNOTS
from foldjury.modelling.ramachandran import CLASSES, STATES, residue_classes, state_energies
from foldjury.structure.geometry import DISTANCE_BINS

CHANNELS, TRIANGLE_CHANNELS, RESIDUE_CHANNELS = 48, 16, 96
DILATIONS = (1, 2, 1, 3, 1)
RESIDUE_INPUTS = 8 + 5 + 20 + 32 + CLASSES + PAIR_CHANNELS + 4
MAX_SEPARATION = 64
BAND = ((0, 1), (-1, 0), (-1, 1), (-1, 2), (-2, 1), (-2, 2))  # the pairs around a residue that fix its torsions


class Inputs(NamedTuple):
    positions: Tensor
    residues: Tensor
    pairs: Tensor
    histograms: Tensor  # (residues, residues, 3, KNOTS), from `Templates.distances`
    torsions: Tensor  # (residues, STATES), from `Templates.torsions`
    prior: Tensor  # (residues, STATES)


class Restraints(NamedTuple):
    distances: NDArray[
        np.float32
    ]  # (residues, residues, 2, KNOTS): probabilities, between CA atoms and between CB atoms
    torsions: NDArray[np.float32]  # (residues, STATES): log probabilities


def network_inputs(features: QueryFeatures, templates: Templates, kept: NDArray[np.int64]) -> Inputs:
    """For the residues `kept`: all of them, but for training."""
    n, positions = len(features.codes), torch.from_numpy(kept)
    if features.distances is None or features.attention is None:
        pairs, totals = torch.zeros(len(kept), len(kept), DISTANCE_BINS + PAIR_CHANNELS), torch.zeros(n, PAIR_CHANNELS)
    else:
        attention = torch.from_numpy(features.attention)
        distances = torch.from_numpy(features.distances)[positions][:, positions].float()
        pairs = torch.cat(
            [(distances + 0.003).log() / 2 + 1.5, attention[:, positions][..., positions].permute(1, 2, 0)], 2
        )
        totals = attention.mean(2, dtype=torch.float32).T
    whole = [np.log(min(n, 400) / 140) * 2, features.distances is not None, 4 * templates.best - 2]
    own = [features.dssp, features.burial, 3 * features.profile, features.structure.vectors]
    own += [np.eye(CLASSES)[residue_classes(features.codes)], totals.numpy(), np.tile(whole, (n, 1))]
    residues = torch.tensor(np.c_[np.hstack(own), 2 * templates.support][kept], dtype=torch.float32)
    histograms, torsions = torch.from_numpy(templates.distances(kept)), torch.from_numpy(templates.torsions()[kept])
    return Inputs(
        positions, residues, pairs, histograms, torsions, -torch.from_numpy(state_energies(features.codes)[kept])
    )


def _mix(layer: nn.Linear, channels: Tensor) -> Tensor:
    """With the channels first, as the products need them, and as oneDNN trains fastest."""
    return torch.addmm(layer.bias[:, None], layer.weight, channels)


class _Block(nn.Module):
    """Two residues' relations to every third (Jumper et al. 2021), then a convolution."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.sides = nn.Linear(CHANNELS, 2 * TRIANGLE_CHANNELS)
        self.joined = nn.Linear(TRIANGLE_CHANNELS, CHANNELS)
        self.window = nn.Conv2d(CHANNELS, CHANNELS, 3, padding=dilation, dilation=dilation)
        self.out = nn.Linear(CHANNELS, CHANNELS)
        nn.init.constant_(self.sides.bias, -0.2)
        self.joined.weight.data *= 0.3

    def forward(self, x: Tensor) -> Tensor:
        """`x` is (1, CHANNELS, residues, residues)."""
        flat = x.view(CHANNELS, -1)
        left, right = _mix(self.sides, flat).relu().view(2, -1, *x.shape[2:])
        x = x + _mix(self.joined, (torch.bmm(left, right.mT).flatten(1) * 0.2).log1p()).view_as(x)
        return x + _mix(self.out, self.window(x.relu()).relu_().view(CHANNELS, -1)).view_as(x)


class RestraintNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.residues = nn.Linear(RESIDUE_INPUTS, RESIDUE_CHANNELS)
        self.template_torsions = nn.Linear(STATES, RESIDUE_CHANNELS, bias=False)
        self.outer = nn.Linear(RESIDUE_CHANNELS, 4 * CHANNELS)
        self.pairs = nn.Linear(DISTANCE_BINS + PAIR_CHANNELS, CHANNELS)
        self.templates = nn.Linear(3 * KNOTS, CHANNELS, bias=False)
        self.separation = nn.Embedding(2 * MAX_SEPARATION + 1, CHANNELS)
        self.blocks = nn.ModuleList(_Block(dilation) for dilation in DILATIONS)
        self.distances, self.trust = nn.Linear(CHANNELS, 2 * KNOTS), nn.Linear(CHANNELS, 2)
        self.torsions = nn.Sequential(
            nn.Linear(RESIDUE_CHANNELS + len(BAND) * CHANNELS, 128), nn.GELU(), nn.Linear(128, STATES + 1)
        )
        nn.init.normal_(self.separation.weight, std=0.1)
        nn.init.constant_(self.trust.bias, 0.4)

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """Logits: of the distances above the diagonal (pairs, 2, KNOTS), and of the torsions."""
        positions, n = inputs.positions, len(inputs.positions)
        residues = functional.gelu(self.residues(inputs.residues) + self.template_torsions(2 * inputs.torsions.sqrt()))
        residues = functional.dropout(residues, 0.1, self.training)
        row, column, left, right = self.outer(residues).chunk(4, 1)
        # Empty bins are zero, and a bin with a tenth of the weight counts about half as much as one with all.
        templates = (50 * inputs.histograms).log1p()
        x = self.separation((positions - positions[:, None]).clamp(-MAX_SEPARATION, MAX_SEPARATION) + MAX_SEPARATION)
        x = x + self.pairs(inputs.pairs) + self.templates(templates.flatten(2))
        x = (x + torch.addcmul(row[:, None] + column, left[:, None], right)).permute(2, 0, 1).contiguous()[None]
        for block in self.blocks:
            x = block(x)
        x = x.view(CHANNELS, -1).T.contiguous().relu()
        i, j = torch.triu_indices(n, n, 1)
        pairs = x.index_select(0, i * n + j) + x.index_select(0, j * n + i)
        direct = templates.flatten(0, 1).index_select(0, i * n + j)[:, :2]
        distances = torch.addcmul(self.distances(pairs).view(-1, 2, KNOTS), self.trust(pairs)[..., None], direct)
        near = (torch.arange(n)[:, None, None] + torch.tensor(BAND)).clamp(0, n - 1)
        band = x.index_select(0, (near[..., 0] * n + near[..., 1]).flatten()).view(n, -1)
        torsions = self.torsions(torch.cat([residues, band], 1))
        return distances, inputs.prior + torsions[:, 1:] + (torsions[:, :1] + 0.3) * (50 * inputs.torsions).log1p()

    @torch.no_grad()
    def predict(self, features: QueryFeatures, templates: Templates) -> Restraints:
        n = len(features.codes)
        logits, torsions = self(network_inputs(features, templates, np.arange(n)))
        distances, (i, j) = torch.zeros(n, n, 2, KNOTS), torch.triu_indices(n, n, 1)
        distances[i, j] = distances[j, i] = logits.softmax(2)
        return Restraints(distances.numpy(), torsions.log_softmax(1).numpy())
