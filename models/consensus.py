"""Train the consensus networks, and calibrate each server's significance, on chains that no server was trained on."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from foldjury.benchmark.running import CORRECT_TM, assess
from foldjury.benchmark.targets import Target
from foldjury.compare.lgscore import SIMILAR
from foldjury.consensus.agreement import Pool, compare_models
from foldjury.consensus.networks import NETWORKS, OTHER, Network
from foldjury.models.fitting import fit_perceptron, within_groups
from foldjury.models.searches import search_chains
from foldjury.models.workspace import Workspace
from foldjury.pipeline import SERVER_WEIGHTS, models_of
from foldjury.servers.local.base import LocalServer
from foldjury.servers.registry import LOCAL, create_server
from foldjury.servers.result import ServerResult
from foldjury.servers.search import Search

FOLDS = 4
CUTOFF_PRECISION = 0.8  # of a server's models near its cut-off, this share is correct
DECAY = {"graded": 1e-4, "nn-model": 2e-3}
CHOICE_WEIGHT = 12.0
WRONG_TM, WRONG_LGSCORE2 = 0.3, 1.5  # a wrong template's model is below both
TAIL = (0.02, 0.6)  # the range of E-values that the significance is fitted on


class Example(NamedTuple):
    pool: Pool
    tm: np.ndarray
    lgscore2: np.ndarray
    templates: int  # that were searched

    def subset(self, kept: np.ndarray) -> "Example":
        return Example(self.pool.subset(kept), self.tm[kept], self.lgscore2[kept], self.templates)


def observe(search: Search, target: Target) -> Example:
    results = [ServerResult(name, "", tuple(create_server(name).search(search))) for name in LOCAL]
    models = models_of(target.query.sequence, results)
    tm, _, lgscore2 = np.array([assess(model.hit, target.native) for model in models], np.float32).T
    return Example(compare_models(models), tm, lgscore2, len(search.chains))


def _column(examples: list[Example], server: str, value: Callable[[Example], np.ndarray]) -> np.ndarray:
    return np.concatenate([value(example)[example.pool.servers == server] for example in examples])


def _cutoff(examples: list[Example], server: str) -> float:
    scores, correct = (
        _column(examples, server, lambda e: e.pool.scores),
        _column(examples, server, lambda e: e.lgscore2 > SIMILAR),
    )
    order = np.argsort(-scores)
    # The lowest score down to which the models are correct often enough to pay for the wrong ones.
    return float(scores[order][np.argmax(np.cumsum(correct[order] - CUTOFF_PRECISION))])


def _significance(examples: list[Example], server: str) -> Tensor:
    """a, b and c, where a template is wrong and reaches a score with the chance exp(a + b * score / length^c)."""
    wrong = [
        e.pool.scores[(e.pool.servers == server) & (e.lgscore2 < WRONG_LGSCORE2) & (e.tm < WRONG_TM)] for e in examples
    ]
    lengths = [example.pool.length for example in examples]
    tops = [(n, scores.max()) for n, scores in zip(lengths, wrong, strict=True) if scores.max(initial=0) > 0]
    # Chance scores of some servers grow with the query's length.
    power = max(np.polyfit(np.log(tops)[:, 0], np.log(tops)[:, 1], 1)[0], 0)
    scores = np.sort(np.concatenate([scores / n**power for n, scores in zip(lengths, wrong, strict=True)]))[::-1]
    expected = np.arange(1, len(scores) + 1) / len(examples)
    tail = (expected >= TAIL[0]) & (expected <= TAIL[1])
    slope, intercept = np.polyfit(scores[tail], np.log(expected[tail] / np.mean([e.templates for e in examples])), 1)
    return torch.tensor([intercept, slope, power], dtype=torch.float32)


def _variants(examples: list[Example], random: np.random.Generator) -> Iterator[Example]:
    """Each pool as it is; with some servers missing; and with one server passed off as a stranger."""
    for example in examples:
        pool, present = example.pool, np.unique(example.pool.servers)
        yield example
        some = random.choice(present, random.integers(1, len(present) + 1), replace=False)
        yield example.subset(np.isin(pool.servers, some))
        disguised = example._replace(pool=replace(pool, servers=np.where(pool.servers == some[0], OTHER, pool.servers)))
        yield disguised if random.random() < 0.7 else disguised.subset(np.isin(pool.servers, some))


def _loss(
    outputs: tuple[str, ...], tm: np.ndarray, lgscore2: np.ndarray, pools: np.ndarray
) -> Callable[[Tensor], Tensor]:
    true_tm, true_score, groups = torch.from_numpy(tm), torch.from_numpy(lgscore2), torch.from_numpy(pools)
    if outputs == ("score",):
        return lambda out: functional.mse_loss(out[:, 0], true_score)

    def loss(out: Tensor) -> Tensor:
        error = out[:, 0].sigmoid() - true_tm
        return (
            10 * (error.square().mean() + CHOICE_WEIGHT * within_groups(error, groups).square().mean())
            + 0.3 * functional.binary_cross_entropy_with_logits(out[:, 1], (true_tm >= CORRECT_TM).float())
            + 0.02 * functional.smooth_l1_loss(out[:, 2], true_score)
        )

    return loss


def fit_network(kind: type[Network], examples: list[Example], random: np.random.Generator) -> Network:
    network, pools = (
        kind({server: _cutoff(examples, server) for server in LOCAL}, {}),
        list(_variants(examples, random)),
    )
    labels = [
        np.concatenate(column)
        for column in zip(*((e.tm, e.lgscore2, np.full(len(e.tm), i)) for i, e in enumerate(pools)), strict=True)
    ]
    inputs = np.concatenate([network.first_inputs(example.pool) for example in pools])
    seats = np.concatenate([network.seats(example.pool) for example in pools])

    def fit(name: str, table: np.ndarray, rows: np.ndarray | slice, hidden: int) -> None:
        loss = _loss(kind.outputs, *(column[rows] for column in labels))
        network.layers[name] = fit_perceptron(table[rows], hidden, len(kind.outputs), loss, DECAY[kind.name])

    for seat in (*LOCAL, OTHER):
        fit(seat, inputs, seats == seat, kind.hidden[0])
    jury = np.concatenate([network.jury_inputs(e.pool, network.first_layer(e.pool)) for e in pools])
    fit("jury", jury, slice(None), kind.hidden[1])
    return network


def cross_validate(kind: type[Network], examples: list[Example], random: np.random.Generator) -> str:
    """Every target is from a different sequence cluster, so the folds are unrelated."""
    outputs: dict[int, np.ndarray] = {}
    for fold in range(FOLDS):
        # Hard and easy targets alternate, so they are dealt in pairs.
        inside = [i for i in range(len(examples)) if i // 2 % FOLDS == fold]
        network = fit_network(kind, [e for i, e in enumerate(examples) if i not in inside], random)
        outputs |= {i: network.predict(examples[i].pool) for i in inside}
    picks = [(outputs[i], int(outputs[i][:, 0].argmax()), example) for i, example in enumerate(examples)]
    tm, first = np.array([e.tm[k] for _, k, e in picks]), np.array([out[k] for out, k, _ in picks])
    scores = np.concatenate([out[:, kind.outputs.index("score")] for out, *_ in picks])
    correlation = np.corrcoef(scores, np.concatenate([example.lgscore2 for example in examples]))[0, 1]
    text = f"first model: mean TM-score {tm.mean():.3f}, {(tm >= CORRECT_TM).sum()} correct"
    text += f"; score: correlation {correlation:.3f}"
    if "p_correct" in kind.outputs:
        bins = np.minimum(first[:, 1] * 5, 4).astype(int)
        miscalibration = np.abs(np.bincount(bins, first[:, 1] - (tm >= CORRECT_TM))).sum() / len(tm)
        text += f"; predicted_tm: off by {np.abs(first[:, 0] - tm).mean():.3f}"
        text += f"; p_correct: calibration error {miscalibration:.3f}"
    return text


def consensus_examples(workspace: Workspace) -> list[Example]:
    digest = workspace.weights.digest(*(name for name in SERVER_WEIGHTS if name != "significance"))
    return search_chains(
        workspace, f"consensus-{digest}-{LocalServer.version}", workspace.consensus_queries, observe, hard_share=1
    )


def train_consensus(workspace: Workspace) -> None:
    examples = consensus_examples(workspace)
    for server in LOCAL:
        tm = _column(examples, server, lambda e: np.where(e.pool.ranks == 1, e.tm, 0))
        workspace.report(
            f"{server}: first model: mean TM-score {tm.sum() / len(examples):.3f}, {(tm >= CORRECT_TM).sum()} correct"
        )
    workspace.weights.save("significance", {server: _significance(examples, server) for server in LOCAL})
    for name, kind in NETWORKS.items():
        workspace.weights.save(name, fit_network(kind, examples, workspace.random).tensors())
    for name, kind in NETWORKS.items():
        workspace.report(
            f"{name}, cross-validated on {len(examples)} targets: {cross_validate(kind, examples, workspace.random)}"
        )
