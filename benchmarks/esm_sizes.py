"""Time each size of ESM-2 on one core, and measure how much structure its own contact head knows."""

import time

import numpy as np
import torch

from foldjury.features.esm import Esm, locate
from foldjury.models.workspace import Workspace
from foldjury.settings import load_settings
from foldjury.structure.geometry import CONTACT_BINS, distance_bins

SIZES = ("t6_8M", "t12_35M", "t30_150M", "t33_650M")
CHAINS = 24
LONG_RANGE = 24


def contact_logits(esm: Esm, attention: torch.Tensor) -> np.ndarray:
    """Rao et al. (2021): symmetrise, subtract the average product, and regress."""
    maps = attention + attention.transpose(1, 2)
    maps -= maps.sum(1, keepdim=True) * maps.sum(2, keepdim=True) / maps.sum((1, 2), keepdim=True)
    return torch.einsum("c,cij->ij", esm.weights["esm.contact_head.regression.weight"][0], maps).numpy()


def main() -> None:
    settings = load_settings()
    workspace = Workspace(settings, settings.home / "models", threads=1)
    library = workspace.library
    chains = [chain for chain in workspace.validation_queries if 100 <= library.lengths[chain] <= 200][:CHAINS]
    print("model\tprecision of L long-range contacts\tCPU s for 150 residues")
    for size in SIZES:
        esm, precisions, seconds = Esm(locate(f"facebook/esm2_{size}_UR50D")), [], 0.0
        for chain in chains:
            began = time.process_time()
            attention = [maps for _, maps in esm.layers(library.letters(chain))]
            seconds += time.process_time() - began
            far = np.triu_indices(library.lengths[chain], LONG_RANGE)
            likeliest = np.argsort(-contact_logits(esm, torch.cat(attention))[far])[: library.lengths[chain]]
            precisions.append(
                np.mean(distance_bins(library.backbone[library.rows(chain)])[far][likeliest] < CONTACT_BINS)
            )
        print(f"{size}\t{np.mean(precisions):.2f}\t{150 * seconds / library.lengths[chains].sum():.2f}", flush=True)


if __name__ == "__main__":
    main()
