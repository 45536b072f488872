"""Train the network that tells proteins from shuffled and repetitive sequences."""

from itertools import cycle

import numpy as np
import torch
from torch.nn import functional

from foldjury.models.cases import consensus_cases
from foldjury.models.consensus import FOLDS, folds
from foldjury.models.fitting import fit_perceptron
from foldjury.models.searches import CONTROLS, Case, Kind, Searches
from foldjury.models.workspace import Workspace
from foldjury.perceptron import Perceptron
from foldjury.quality.natural import NAME, natural_inputs

CHAINS = 500


def train_natural(workspace: Workspace) -> None:
    searches, real = Searches(workspace), consensus_cases(workspace)[: min(CHAINS, workspace.targets)]
    kinds = cycle([Kind.SHUFFLED] * 4 + [Kind.REPETITIVE])
    cases = real + [Case(case.chain, kind) for case, kind in zip(real, kinds, strict=False)]
    inputs = np.array(searches.each(NAME, lambda case: natural_inputs(searches.results(case, ())[0]), cases))
    natural, dealt = np.array([case.kind not in CONTROLS for case in cases]), folds(cases)

    def fit(rows: np.ndarray) -> Perceptron:
        truth = torch.tensor(natural[rows, None], dtype=torch.float32)
        return fit_perceptron(
            inputs[rows], 8, 1, lambda out: functional.binary_cross_entropy_with_logits(out, truth), 0.01
        )

    called = np.zeros(len(cases), bool)
    for fold in range(FOLDS):
        called[dealt == fold] = fit(dealt != fold).predict(inputs[dealt == fold])[:, 0] > 0
    workspace.report(
        f"{NAME}: right for {called[natural].mean():.1%} of proteins, {1 - called[~natural].mean():.1%} of controls"
    )
    workspace.weights.save(NAME, fit(dealt >= 0).named(NAME))
