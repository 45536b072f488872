"""A resumable training loop."""

import time
from collections.abc import Callable

import torch
from torch import Tensor, nn

from foldjury.files import staged_file
from foldjury.models.workspace import Workspace

CHECKPOINT_EVERY = 250


def _orthogonalise(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Muon(torch.optim.Optimizer):
    """Jordan et al. (2024), in float32: PyTorch's own uses bfloat16, which most CPUs emulate slowly."""

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight)).lerp_(weight.grad, 0.08)
                update = _orthogonalise(weight.grad.lerp(momentum, 0.92).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update.reshape(weight.shape), alpha=-group["lr"] * 0.2 * max(update.shape) ** 0.5)


def optimise(
    workspace: Workspace,
    name: str,
    network: nn.Module,
    loss: Callable[[], Tensor],
    validate: Callable[[], str],
    *,
    steps: int,
    rate: float,
    decay: float,
    every: int = CHECKPOINT_EVERY,
) -> None:
    """Minimise `loss` and save the weights as `name`, validating after `every` so many steps."""
    matrices = [p for p in network.parameters() if p.ndim > 1]
    optimisers = [
        Muon(matrices, {"lr": rate, "weight_decay": decay}),
        torch.optim.Adam([p for p in network.parameters() if p.ndim == 1], rate),
    ]
    parts: list[nn.Module | torch.optim.Optimizer] = [network, *optimisers]
    checkpoint, done, began = workspace.cache / f"{name}.checkpoint", 0, time.process_time()
    if checkpoint.exists():
        done, workspace.random.bit_generator.state, states = torch.load(checkpoint)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    for step in range(done + 1, steps + 1):
        network.train().zero_grad()
        loss().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min(step / 30, 1.0, 0.02 + (1 - step / steps) / 0.75)
            optimiser.step()
        if step % CHECKPOINT_EVERY == 0 or step == steps:
            with staged_file(checkpoint) as path:
                torch.save((step, workspace.random.bit_generator.state, [part.state_dict() for part in parts]), path)
        if step % every == 0 or step == steps:
            with torch.no_grad():
                network.eval()
                workspace.report(f"{name} {step}/{steps}, {time.process_time() - began:.0f} s: {validate()}")
    workspace.weights.save(name, {key: tensor.half() for key, tensor in network.state_dict().items()})
    checkpoint.unlink()
