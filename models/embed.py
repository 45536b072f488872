"""Fit the attention probe, then run ESM-2 over the training chains, one cached file a chain."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from foldjury.features.esm import locate
from foldjury.features.language import DEPTH, HEADS, PAIR_CHANNELS, LanguageFeatures, language_features, load_esm
from foldjury.files import staged_file
from foldjury.models.workspace import Workspace
from foldjury.progress import progress_bar
from foldjury.structure.geometry import DISTANCE_BINS, distance_bins

PROBE_CHAINS = 110
PAIRS_PER_CHAIN = 3500
PROBE_STEPS = 6000


@torch.no_grad()
def _probe_examples(workspace: Workspace) -> tuple[torch.Tensor, torch.Tensor]:
    library, esm = workspace.library, load_esm(locate(workspace.settings.esm))
    inputs, targets = [], []
    for chain in [c for c in workspace.training_queries if 80 < library.lengths[c] < 170][:PROBE_CHAINS]:
        bins = distance_bins(library.backbone[library.rows(chain)])
        i, j = np.triu_indices(len(bins), 4)
        # Near pairs are rare, and are the ones that matter.
        order = np.argsort(workspace.random.random(len(i)) * (2 + bins[i, j]))[:PAIRS_PER_CHAIN]
        i, j = i[order], j[order]
        maps = [a[:, i, j].sqrt() + a[:, j, i].sqrt() for _, a in esm.layers(library.letters(chain))]
        inputs.append(torch.cat(maps).T)
        targets.append(torch.from_numpy(bins[i, j]).long())
    return torch.cat(inputs), torch.cat(targets)


def train_probe(workspace: Workspace) -> None:
    """The probe is the first layer of a small network that predicts a pair's distance from its attention."""
    inputs, targets = _probe_examples(workspace)
    spread = inputs.std(0) + 0.01
    inputs.sub_(inputs.mean(0)).div_(spread)
    probe = nn.Linear(DEPTH * HEADS, PAIR_CHANNELS)
    network = nn.Sequential(probe, nn.Linear(PAIR_CHANNELS, 64), nn.GELU(), nn.Linear(64, DISTANCE_BINS))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=PROBE_STEPS)
    for batch in torch.randint(len(inputs), (PROBE_STEPS, 512)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(inputs[batch]), targets[batch]).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        workspace.report(f"probe: cross-entropy {nn.functional.cross_entropy(network(inputs), targets):.3f}")
        weights = probe.weight / spread / probe(inputs).std(0)[:, None]
    shutil.rmtree(workspace.cache / "esm", ignore_errors=True)  # it was mixed by the previous probe
    workspace.weights.save("probe", {"weights": weights.view(PAIR_CHANNELS, DEPTH, HEADS)})


def embedding_path(workspace: Workspace, chain: int) -> Path:
    return workspace.cache / "esm" / f"{workspace.library.ids[chain]}.safetensors"


def embed(workspace: Workspace, chains: Iterable[int]) -> None:
    if not (missing := [chain for chain in chains if not embedding_path(workspace, chain).exists()]):
        return
    esm, probe = load_esm(locate(workspace.settings.esm)), workspace.weights.tensors("probe")["weights"]
    with progress_bar("ESM-2", len(missing)) as advance:
        for chain in missing:
            features = language_features(esm, probe, workspace.library.letters(chain))
            with staged_file(embedding_path(workspace, chain)) as path:
                save_file({name: tensor.half() for name, tensor in vars(features).items()}, path)
            advance(1)


def embed_training_queries(workspace: Workspace) -> None:
    embed(workspace, workspace.validation_queries + workspace.training_queries)


def embedded(workspace: Workspace, chain: int) -> LanguageFeatures:
    """A chain's cached features, at half precision."""
    return LanguageFeatures(**load_file(embedding_path(workspace, chain)))
