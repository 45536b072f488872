"""The threader's potentials, and the estimate of burial from a backbone."""

import numpy as np
import torch
from torch.nn import functional

from foldjury.features.towers import BURIAL_CLASSES, burial_classes
from foldjury.library.annotation import burial_inputs
from foldjury.models.fitting import fit_perceptron
from foldjury.models.workspace import Workspace
from foldjury.servers.local.threader import SEPARATION
from foldjury.structure.geometry import DISTANCE_BINS, distance_bins

BURIAL_CHAINS = 400


def fit_potentials(workspace: Workspace) -> None:
    """Log-odds of a distance given two residue types, and of a burial class given one."""
    library, pair, solvation = workspace.library, np.zeros((21, DISTANCE_BINS, 21)), np.zeros((21, BURIAL_CLASSES))
    for chain in workspace.training_queries:
        rows = library.rows(chain)
        codes, (i, j) = library.sequence[rows], np.triu_indices(library.lengths[chain], SEPARATION)
        cells = np.ravel_multi_index((codes[i], distance_bins(library.backbone[rows])[i, j], codes[j]), pair.shape)
        pair += np.bincount(cells, minlength=pair.size).reshape(pair.shape)
        np.add.at(solvation, (codes, burial_classes(library.burial[rows])), 1)

    def log_odds(counts: np.ndarray) -> torch.Tensor:
        background = counts.sum(tuple(axis for axis in range(counts.ndim) if axis != 1), keepdims=True) / counts.sum()
        counts = counts + 100 * background
        return torch.tensor(np.log(counts / counts.sum(1, keepdims=True) / background), dtype=torch.float32)

    workspace.weights.save("potentials", {"pair": log_odds(pair + pair.T), "solvation": log_odds(solvation)})


def fit_burial(workspace: Workspace) -> None:
    library = workspace.library

    def table(chains: list[int]) -> tuple[np.ndarray, torch.Tensor]:
        rows = [library.rows(chain) for chain in chains]
        inputs = [burial_inputs(library.sequence[r], library.backbone[r], library.dssp[r]) for r in rows]
        return np.concatenate(inputs), torch.tensor(np.concatenate([library.burial[r] for r in rows])) / 100

    inputs, burial = table(workspace.training_queries[:BURIAL_CHAINS])
    network = fit_perceptron(
        inputs, 24, 1, lambda out: functional.binary_cross_entropy_with_logits(out[:, 0], burial), 1e-5
    )
    inputs, burial = table(workspace.validation_queries)
    estimate = torch.from_numpy(network.predict(inputs)[:, 0]).sigmoid()
    workspace.report(f"burial: correlation {np.corrcoef(estimate, burial)[0, 1]:.3f} on the validation chains")
    workspace.weights.save("burial", network.named("burial"))
