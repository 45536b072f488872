"""Train the distogram network on tiles of the training chains' distance maps."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from foldjury.features.distogram import DistogramNetwork
from foldjury.models.embed import embedded
from foldjury.models.optimise import optimise
from foldjury.models.workspace import Workspace
from foldjury.structure.geometry import CONTACT_BINS, distance_bins

STEPS = 2750
TILES = 5
TILE = 64
LONG_RANGE = 24


def train_distogram(workspace: Workspace) -> None:
    library, random, network = workspace.library, workspace.random, DistogramNetwork()
    chains = np.array([chain for chain in workspace.training_queries if library.lengths[chain] >= TILE])
    chances = library.lengths[chains] / library.lengths[chains].sum()

    def loss() -> Tensor:
        tiles, targets = [], []
        for chain in random.choice(chains, TILES, p=chances):
            # Starts beyond the ends are pulled in, so that the ends are seen as often as the middle.
            last = int(library.lengths[chain]) - TILE
            rows, columns = (slice(s, s + TILE) for s in random.integers(-16, last + 17, 2).clip(0, last))
            features = embedded(workspace, chain)
            tiles.append(network.tile(features.residues, features.pairs, rows, columns))
            targets.append(torch.from_numpy(distance_bins(library.backbone[library.rows(chain)])[rows, columns]))
        return functional.cross_entropy(
            network(torch.stack(tiles)).flatten(0, 2), torch.stack(targets).flatten().long()
        )

    def validate() -> str:
        losses, precisions = [], []
        for chain in workspace.validation_queries[:40]:
            predicted = network.predict(**vars(embedded(workspace, chain))).numpy()
            true = distance_bins(library.backbone[library.rows(chain)])
            losses.append(-np.log(np.take_along_axis(predicted, true[..., None], 2)).mean())
            far = np.triu_indices(len(true), LONG_RANGE)
            likeliest = np.argsort(-predicted[far][:, :CONTACT_BINS].sum(1))[: len(true)]
            precisions.append(np.mean(true[far][likeliest] < CONTACT_BINS))
        return f"cross-entropy {np.mean(losses):.3f}, precision of L long-range contacts {np.mean(precisions):.3f}"

    optimise(workspace, "distogram", network, loss, validate, steps=STEPS, rate=3e-3, decay=0.05)
