"""Distances between the query's residues, predicted from ESM-2's attention."""

import torch
from torch import Tensor, nn

from foldjury.features.language import LAYERS, PAIR_CHANNELS, WIDTH
from foldjury.structure.geometry import DISTANCE_BINS

CHANNELS = 40
DILATIONS = (1, 2, 4, 1, 3)
MAX_SEPARATION = 48


class DistogramNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.residues = nn.Sequential(
            nn.Linear(len(LAYERS) * WIDTH + PAIR_CHANNELS, 96), nn.GELU(), nn.Dropout(0.2), nn.Linear(96, 2 * CHANNELS)
        )
        self.pairs = nn.Linear(PAIR_CHANNELS, CHANNELS)
        self.separation = nn.Embedding(2 * MAX_SEPARATION + 1, CHANNELS)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.ReLU(),
                nn.Conv2d(CHANNELS, CHANNELS, 3, padding=dilation, dilation=dilation),
                nn.ReLU(inplace=True),
                nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1),
            )
            for dilation in DILATIONS
        )
        self.out = nn.Sequential(nn.ReLU(), nn.Linear(CHANNELS, DISTANCE_BINS))
        nn.init.normal_(self.separation.weight, std=0.1)

    def tile(self, residues: Tensor, pairs: Tensor, rows: slice, columns: slice) -> Tensor:
        """The network's input for part of the map: (rows, columns, CHANNELS)."""
        totals = pairs.float().mean(2).T
        (added, multiplied), (other_added, other_multiplied) = (
            self.residues(torch.cat([residues[part].float(), totals[part]], 1)).chunk(2, 1) for part in (rows, columns)
        )
        positions = torch.arange(len(residues))
        separation = (positions[columns] - positions[rows, None]).clamp(-MAX_SEPARATION, MAX_SEPARATION)
        x = self.pairs(pairs[:, rows, columns].permute(1, 2, 0).float()) + self.separation(separation + MAX_SEPARATION)
        return x + added[:, None] + other_added + multiplied[:, None] * other_multiplied

    def forward(self, tiles: Tensor) -> Tensor:
        """Logits (tiles, rows, columns, DISTANCE_BINS)."""
        x = tiles.permute(0, 3, 1, 2)
        for block in self.blocks:
            x = x + block(x)
        return self.out(x.permute(0, 2, 3, 1))

    def predict(self, residues: Tensor, pairs: Tensor) -> Tensor:
        """Probabilities (residues, residues, DISTANCE_BINS)."""
        logits = self(self.tile(residues, pairs, slice(None), slice(None))[None])[0]
        return torch.softmax((logits + logits.transpose(0, 1)) / 2, -1)
