"""Train what folding needs: the weights of the hits' residues, and the restraint network."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from foldjury.compare.measures import residue_scores
from foldjury.features.query import QueryFeatures
from foldjury.folding.restraints import RestraintNetwork, network_inputs
from foldjury.folding.templates import Templates, weigh, weigher_inputs
from foldjury.modelling.energy import KNOT_DISTANCES, KNOTS
from foldjury.modelling.ramachandran import state_shares
from foldjury.modelling.threaded import Model, models_of
from foldjury.models.cases import folding_cases
from foldjury.models.fitting import fit_perceptron
from foldjury.models.optimise import optimise
from foldjury.models.searches import Case, Searches
from foldjury.models.workspace import Workspace
from foldjury.perceptron import Perceptron
from foldjury.quality.evidence import Witness
from foldjury.quality.forecast import Forecast
from foldjury.structure.geometry import beta_carbons, torsions

VALIDATION = 60
WEIGHED_MODELS, WEIGHED_RESIDUES = 10, 20  # from each case, and from each of those
STEPS = 6000
CROP = 112


def observe(searches: Searches, case: Case, servers: tuple[str, ...]) -> tuple[QueryFeatures, Witness, list[Model]]:
    features, results = searches.results(case, servers)
    witness = Witness(Forecast.of(features), searches.resources[True])
    return features, witness, models_of(searches.target(case).query.sequence, results)


def train_weigher(workspace: Workspace) -> None:
    searches, cases = Searches(workspace), folding_cases(workspace)

    def rows(case: Case) -> tuple[np.ndarray, np.ndarray]:
        random, (_, witness, models) = np.random.default_rng(case.chain), observe(searches, case, cases[case])
        stranger = random.choice([*cases[case], *[""] * len(cases[case])])
        models = [replace(model, server="other") if model.server == stranger else model for model in models]
        inputs, native = weigher_inputs(models, witness), searches.target(case).native
        # The best hits of each server matter most.
        chosen = np.argsort([random.random() * (2 + model.server_rank) for model in models])[:WEIGHED_MODELS]
        picks = [(m, random.choice(models[m].positions, WEIGHED_RESIDUES)) for m in chosen]
        labels = [residue_scores(models[m].backbone[:, 1], native, 4)[i] for m, i in picks]
        return np.concatenate([inputs[m, i] for m, i in picks]), np.concatenate(labels)

    tables = searches.each("weigher", rows, list(cases))
    inputs, labels = (np.concatenate(column) for column in zip(*tables[VALIDATION:], strict=True))
    truth = torch.from_numpy(labels)
    network = fit_perceptron(inputs, 24, 2, lambda out: functional.binary_cross_entropy_with_logits(out, truth), 2e-5)
    inputs, labels = (np.concatenate(column) for column in zip(*tables[:VALIDATION], strict=True))
    lddt, s_score = (np.corrcoef(*pair)[0, 1] for pair in zip(network.predict(inputs).T, labels.T, strict=True))
    workspace.report(f"weigher: correlation {lddt:.3f} with lDDT and {s_score:.3f} with the S-score")
    workspace.weights.save("weigher", network.named("weigher"))


def _crop(length: int, random: np.random.Generator) -> np.ndarray:
    """One or two stretches, so that distant pairs are seen too."""
    if length <= CROP:
        return np.arange(length - length % 8) + random.integers(length % 8 + 1)  # fewer shapes for oneDNN to compile
    first, second = np.sort(random.integers(-8, length - CROP + 9, 2).clip(0, length - CROP))
    return np.arange(CROP) + np.where(np.arange(CROP) < random.integers(16, CROP - 16), first, second)


def _losses(
    network: RestraintNetwork, features: QueryFeatures, templates: Templates, native: np.ndarray, kept: np.ndarray
) -> Tensor:
    """Cross-entropies of the distances and of the torsions."""
    distances, angles = network(network_inputs(features, templates, kept))
    atoms, (i, j) = np.stack([native[kept, 1], beta_carbons(native[kept])], 1), np.triu_indices(len(kept), 1)
    true = np.linalg.norm(atoms[i] - atoms[j], axis=2)
    at = torch.tensor(np.interp(true, KNOT_DISTANCES, np.arange(KNOTS)).clip(max=KNOTS - 1.001), dtype=torch.float32)
    around = distances.log_softmax(2).gather(2, torch.stack([at.long(), at.long() + 1], 2))
    states, shares = (torch.from_numpy(each) for each in state_shares(torsions(native)[kept]))
    by_distance = -torch.lerp(around[..., 0], around[..., 1], at.frac()).mean()
    return torch.stack([by_distance, -(angles.log_softmax(1).gather(1, states) * shares).sum(1).mean()])


def train_restraints(workspace: Workspace) -> None:
    searches, cases, library = Searches(workspace), folding_cases(workspace), workspace.library
    weigher, random = Perceptron.restore(workspace.weights.tensors("weigher"), "weigher"), workspace.random

    def prepare(case: Case) -> tuple[QueryFeatures, Templates, np.ndarray]:
        features, witness, models = observe(searches, case, cases[case])
        return features, weigh(models, witness, weigher), library.backbone[library.rows(case.chain)]

    examples, network = searches.each("restraints", prepare, list(cases)), RestraintNetwork()
    torch.set_num_threads(workspace.threads)

    def loss() -> Tensor:
        features, templates, native = examples[random.integers(VALIDATION, len(examples))]
        # Without its best hits, or without any, a target is a new and harder one.
        draw, count = random.random(), len(templates.indices)
        if draw < 0.12 and features.distances is not None:
            templates = templates.subset(slice(0))
        elif draw < 0.45:
            templates = templates.subset((np.arange(count) >= random.integers(12)) & (random.random(count) < 0.7))
        kept = _crop(len(native), random)
        return _losses(network, features, templates, native, kept) @ torch.tensor([len(kept) / CROP, 0.15])

    def validate() -> str:
        found = [_losses(network, *example, np.arange(len(example[2]))) for example in examples[:VALIDATION]]
        return "cross-entropy: distances {:.3f}, torsions {:.3f}".format(*torch.stack(found).mean(0))

    optimise(workspace, "restraints", network, loss, validate, steps=STEPS, rate=2e-3, decay=0.05, every=1000)
