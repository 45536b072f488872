"""What is kept of an ESM-2 pass: some layers' outputs, and its attention maps mixed down to a few channels."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from foldjury.errors import UnavailableError
from foldjury.features.esm import Esm

DEPTH, HEADS, WIDTH = 30, 20, 640  # ESM-2 150M, which the weights are trained for
LAYERS = (20, 26, 30)
PAIR_CHANNELS = 20


@dataclass(frozen=True)
class LanguageFeatures:
    residues: Tensor  # (residues, len(LAYERS) * WIDTH)
    pairs: Tensor  # (PAIR_CHANNELS, residues, residues), symmetric


def load_esm(folder: Path) -> Esm:
    esm = Esm(folder)
    if (esm.depth, esm.heads, esm.width) != (DEPTH, HEADS, WIDTH):
        raise UnavailableError(f"{folder} is not ESM-2 150M, which Foldjury's weights are trained for")
    return esm


@torch.no_grad()
def language_features(esm: Esm, probe: Tensor, sequence: str) -> LanguageFeatures:
    """`probe` is (PAIR_CHANNELS, DEPTH, HEADS): the weights of the attention maps' square roots."""
    n = len(sequence)
    kept, pairs = [], torch.zeros(len(probe), n * n)
    for depth, (output, attention) in enumerate(esm.layers(sequence)):
        pairs.addmm_(probe[:, depth], attention.sqrt().flatten(1))
        if depth + 1 in LAYERS:
            kept.append(functional.layer_norm(output, (WIDTH,)))
    pairs = pairs.view(-1, n, n)
    return LanguageFeatures(torch.cat(kept, 1), pairs + pairs.transpose(1, 2))
