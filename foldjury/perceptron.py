"""A network with one hidden layer, which standardises its own inputs."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

OUTLIER = 6.0  # standard deviations, beyond which an input says no more


def logistic(x: NDArray[np.floating]) -> NDArray[np.float32]:
    return (0.5 + 0.5 * np.tanh(x / 2)).astype(np.float32)


class Perceptron(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, inputs: int, hidden: int, outputs: int = 1) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))
        self.hidden, self.out = nn.Linear(inputs, hidden), nn.Linear(hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.out(torch.tanh(self.hidden(((x - self.mean) / self.spread).clamp(-OUTLIER, OUTLIER))))

    @torch.no_grad()
    def predict(self, x: NDArray[np.floating]) -> NDArray[np.float32]:
        return self(torch.tensor(x, dtype=torch.float32)).numpy()

    def named(self, name: str) -> dict[str, Tensor]:
        """The weights, for a file that holds several networks."""
        return self.state_dict(prefix=f"{name}/")

    @classmethod
    def restore(cls, tensors: dict[str, Tensor], name: str) -> "Perceptron":
        own = {key.rpartition("/")[2]: tensor for key, tensor in tensors.items() if key.rpartition("/")[0] == name}
        network = cls(len(own["mean"]), len(own["hidden.bias"]), len(own["out.bias"]))
        network.load_state_dict(own)
        return network
