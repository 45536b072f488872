"""Residual vector quantisation, which turns a dot product with a template residue into the scan's table look-ups."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foldjury.align.scan import CODES, STAGES

ROUNDS = 12
BLOCK = 1024  # keeps the distances in the cache


def _nearest(vectors: Tensor, centres: Tensor) -> Tensor:
    bias = -0.5 * centres.square().sum(1)
    nearest = [torch.addmm(bias, block, centres.T).numpy().argmax(1) for block in vectors.split(BLOCK)]
    return torch.from_numpy(np.concatenate(nearest))


def fit_codebook(vectors: Tensor) -> Tensor:
    """(STAGES, CODES, dimensions): k-means of what the earlier stages leave over."""
    stages = []
    for _ in range(STAGES):
        centres = vectors[torch.randperm(len(vectors))[:CODES]]
        for _ in range(ROUNDS):
            nearest = _nearest(vectors, centres)
            sizes = nearest.bincount(minlength=CODES).clamp(min=1)
            centres = torch.zeros_like(centres).index_add_(0, nearest, vectors) / sizes[:, None]
        vectors = vectors - centres[_nearest(vectors, centres)]
        stages.append(centres)
    return torch.stack(stages)


def quantise(vectors: Tensor, codebook: Tensor) -> NDArray[np.uint8]:
    codes = []
    for centres in codebook:
        codes.append(_nearest(vectors, centres))
        vectors = vectors - centres[codes[-1]]
    return torch.stack(codes, 1).numpy().astype(np.uint8)


def score_tables(query: NDArray[np.float32], codebook: Tensor, shift: float = 0.0) -> list[NDArray[np.floating]]:
    """The scan's tables for the score `query · template + shift`."""
    return list(codebook.numpy() @ query.T + shift / STAGES)
