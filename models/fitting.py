"""Fit a small network to a table."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from foldjury.perceptron import Perceptron


def fit_perceptron(
    inputs: np.ndarray, hidden: int, outputs: int, loss: Callable[[Tensor], Tensor], decay: float, rounds: int = 150
) -> Perceptron:
    """Minimise `loss` of the outputs for all rows, plus weight decay, by L-BFGS."""
    x, network = torch.tensor(inputs, dtype=torch.float32), Perceptron(inputs.shape[1], hidden, outputs)
    network.mean, network.spread = x.mean(0), x.std(0).nan_to_num().clamp(min=0.02)
    optimiser = torch.optim.LBFGS(network.parameters(), max_iter=rounds, history_size=20, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimiser.zero_grad()
        total = loss(network(x)) + decay * (network.hidden.weight.square().sum() + network.out.weight.square().sum())
        total.backward()
        return total

    optimiser.step(objective)
    return network


def within_groups(values: Tensor, groups: Tensor) -> Tensor:
    """Each value less its group's mean: what matters when choosing among one query's models."""
    return (
        values
        - (torch.zeros(int(groups.max()) + 1).index_add(0, groups, values) / groups.bincount().clamp(min=1))[groups]
    )
