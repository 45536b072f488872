"""Train the consensus networks, and calibrate each server's significance, on chains that no server was trained on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from foldjury.benchmark.report import calibration_error
from foldjury.benchmark.running import CORRECT_TM
from foldjury.compare.lgscore import SIMILAR
from foldjury.consensus.evidence import FINISHED, EvidenceNetwork
from foldjury.consensus.layers import OTHER, Network
from foldjury.consensus.networks import PAPER_NETWORKS, Graded, HitNetwork
from foldjury.folding.folded import SERVER as FOLD
from foldjury.models.cases import consensus_cases
from foldjury.models.fitting import fit_perceptron, within_groups
from foldjury.models.pools import Example, evidence_examples, hit_example, pool_example
from foldjury.models.searches import CONTROLS, Case, Searches
from foldjury.models.workspace import Workspace
from foldjury.servers.registry import LOCAL

FOLDS = 4
CUTOFF_PRECISION = 0.8  # of a server's models near its cut-off, this share is correct
PAPER_DECAY = 2e-3
SIZE_WEIGHT = 2.0
# Weight decay, and the weight of the choice among one target's models. Pools of decoys are easily overfitted.
JOB, POOL = (2e-4, 10.0), (2e-3, 30.0)
LIKELY_FIRST = 8.0  # the weight of a folded or finished model, against a hit's
ROWS = 60_000  # of hits, for one fit
WRONG_TM, WRONG_LGSCORE2 = 0.3, 1.5  # a wrong template's model is below both
TAIL = (0.02, 0.6)  # the range of E-values that the significance is fitted on
TAIL_TARGETS = 200


def subset(example: Example, kept: np.ndarray) -> Example:
    return Example(example.pool.subset(kept), example.tm[kept], example.lgscore2[kept])


def _column(examples: Sequence[Example], server: str, value: Callable[[Example], np.ndarray]) -> np.ndarray:
    return np.concatenate([value(example)[example.pool.servers == server] for example in examples])


def _cutoff(examples: Sequence[Example], server: str) -> float:
    scores, correct = (
        _column(examples, server, lambda e: e.pool.scores),
        _column(examples, server, lambda e: e.lgscore2 > SIMILAR),
    )
    order = np.argsort(-scores)
    # The lowest score down to which the models are correct often enough to pay for the wrong ones.
    return float(scores[order][np.argmax(np.cumsum(correct[order] - CUTOFF_PRECISION))])


def _significance(examples: Sequence[Example], server: str, templates: int) -> Tensor:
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
    slope, intercept = np.polyfit(scores[tail], np.log(expected[tail] / templates), 1)
    return torch.tensor([intercept, slope, power], dtype=torch.float32)


def variants(examples: Sequence[Example], random: np.random.Generator) -> Iterator[Example]:
    """Each pool as it is; and, for half, with some servers missing, or one passed off as a stranger."""
    for k, example in enumerate(examples):
        yield example
        if k % 2 == 0:
            pool, present = example.pool, np.unique(example.pool.servers)
            some = random.choice(present, random.integers(1, len(present) + 1), replace=False)
            servers = np.where((pool.servers == some[0]) & (k % 6 < 4), OTHER, pool.servers)
            yield subset(
                example._replace(pool=replace(pool, servers=servers)),
                np.isin(pool.servers, some) | (random.random() < 0.4),
            )


def _loss(outputs: tuple[str, ...], choice: float, *labels: np.ndarray) -> Callable[[Tensor], Tensor]:
    tm, score, groups, weights = map(torch.from_numpy, labels)
    weights = weights / weights.sum()
    if outputs == ("score",):
        return lambda out: (out[:, 0] - score).square() @ weights

    def loss(out: Tensor) -> Tensor:
        error = out[:, 0].sigmoid() - tm
        return weights @ (
            functional.smooth_l1_loss(error, 0 * tm, reduction="none", beta=0.03) * SIZE_WEIGHT
            + choice * within_groups(error, groups).square()
            + 0.5 * functional.binary_cross_entropy_with_logits(out[:, 1], (tm >= CORRECT_TM).float(), reduction="none")
            + 0.02 * functional.smooth_l1_loss(out[:, 2], score, reduction="none")
        )

    return loss


def fit_network(
    kind: type[Network], examples: Sequence[Example], random: np.random.Generator, aims: tuple[float, float] = JOB
) -> Network:
    """Every server among the examples gets a network, and a cut-off."""
    servers = np.concatenate([example.pool.servers for example in examples])
    network = kind({server: _cutoff(examples, server) for server in np.unique(servers).tolist() if server != OTHER}, {})
    tables, seats = [network.first_inputs(e.pool) for e in examples], [network.seats(e.pool) for e in examples]
    columns = zip(*((e.tm, e.lgscore2, np.full(len(e.tm), i)) for i, e in enumerate(examples)), strict=True)
    special = np.isin(servers, [FOLD, FINISHED])
    labels = [*map(np.concatenate, columns), np.where(special, LIKELY_FIRST, 1).astype(np.float32)]
    drawn = special | (random.random(len(servers)) < ROWS / len(servers))

    def fit(name: str, table: np.ndarray, rows: np.ndarray, hidden: int) -> None:
        loss = _loss(kind.outputs, aims[1], *(column[rows] for column in labels))
        # The fewer the rows, the more the weights are held back.
        decay = PAPER_DECAY if kind.outputs == ("score",) else aims[0] * max(1, 20_000 / rows.sum())
        network.layers[name] = fit_perceptron(
            table[rows], hidden, len(kind.outputs), loss, decay, 60 if len(kind.outputs) == 1 else 150
        )

    inputs = np.concatenate(tables, dtype=np.float32)
    for seat in np.unique(servers).tolist():
        fit(seat, inputs, (servers == seat) & (drawn | (random.random(len(servers)) < 0.5)), kind.hidden[0])
    first = np.split(network.first_layer(inputs, np.concatenate(seats)), np.cumsum([len(each) for each in seats])[:-1])
    fit(
        "jury",
        np.concatenate([network.jury_inputs(e.pool, own) for e, own in zip(examples, first, strict=True)]),
        drawn,
        kind.hidden[1],
    )
    return network


def _residue_table(
    network: Network, examples: Sequence[Example], share: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    rows = []
    for example in examples:
        assert example.sample
        chosen, testimony, scores = example.sample
        inputs = EvidenceNetwork.residue_inputs(testimony, network.predict(example.pool)[chosen, 0], slice(None))
        rows.append((inputs[kept := random.random(scores.shape[:2]) < share], scores[kept]))
    return np.concatenate([inputs for inputs, _ in rows]), np.concatenate([scores for _, scores in rows])


def fit_evidence(examples: Sequence[Example], random: np.random.Generator, aims: tuple[float, float]) -> Network:
    network = fit_network(EvidenceNetwork, examples, random, aims)
    inputs, scores = _residue_table(network, examples, 0.12, random)
    truth = torch.from_numpy(scores)
    network.layers["residues"] = fit_perceptron(
        inputs, 24, 2, lambda out: functional.binary_cross_entropy_with_logits(out, truth), 2e-5
    )
    return network


def _repeated(case: Case, examples: list[Example]) -> list[Example]:
    """The rare cases where confidence does most harm count for more."""
    return examples + examples[:1] * (3 if case.kind in CONTROLS else 0 if case.esm else 1)


def folds(cases: Sequence[Case]) -> np.ndarray:
    """Each chain is from a different sequence cluster, so related cases, which share a chain, share a fold."""
    chains = {chain: i for i, chain in enumerate(dict.fromkeys(case.chain for case in cases))}
    return np.array([chains[case.chain] % FOLDS for case in cases])


def _first_models(title: str, found: Sequence[tuple[np.ndarray, Example]]) -> str:
    tm = np.array([example.tm[out[:, 0].argmax()] for out, example in found])
    first = np.array([out[out[:, 0].argmax()] for out, _ in found])
    miscalibration = calibration_error(first[:, 1], tm >= CORRECT_TM)
    return (
        f"{title}, {len(tm)}: first model {tm.mean():.3f} (best {np.mean([e.tm.max() for _, e in found]):.3f}), "
        f"{(tm >= CORRECT_TM).sum()} correct; predicted_tm off by {np.abs(first[:, 0] - tm).mean():.3f}; "
        f"calibration error {miscalibration:.3f}; p_correct under 0.1 for {np.mean(first[:, 1] < 0.1):.0%}"
    )


def cross_validate_evidence(workspace: Workspace) -> None:
    searches, cases, random = Searches(workspace), consensus_cases(workspace), workspace.random
    examples = searches.each("pools", lambda case: evidence_examples(searches, case), cases)
    torch.set_num_threads(workspace.threads)
    groups, dealt = dict[str, list[tuple[np.ndarray, Example]]](), folds(cases)
    for fold in range(FOLDS):
        network = fit_network(
            EvidenceNetwork,
            [e for i in np.flatnonzero(dealt != fold) for e in _repeated(cases[i], examples[i])],
            random,
        )
        for i in np.flatnonzero(dealt == fold):
            case, (plain, varied) = cases[i], examples[i]
            title = case.kind if case.esm else "controls without ESM-2" if case.kind in CONTROLS else "without ESM-2"
            groups.setdefault(title, []).append((out := network.predict(plain.pool), plain))
            if i < workspace.targets:
                groups.setdefault("all targets", []).append((out, plain))
                groups.setdefault("hits alone", []).append((out * (plain.pool.votes > 0)[:, None], plain))
                title = "with strangers' models" if FINISHED in varied.pool.servers else "servers missing or unknown"
                groups.setdefault(title, []).append((network.predict(varied.pool), varied))
    for title, found in groups.items():
        workspace.report(_first_models(title, found))


def hit_examples(workspace: Workspace) -> list[Example]:
    searches = Searches(workspace)
    examples = searches.each(
        "hits", lambda case: hit_example(searches, case, aligned=True), consensus_cases(workspace)[: workspace.targets]
    )
    torch.set_num_threads(workspace.threads)
    return examples


def train_hit_networks(workspace: Workspace) -> None:
    examples, templates = hit_examples(workspace), int((~workspace.held_out).sum())
    for server in workspace.servers:
        tm = _column(examples, server, lambda e: np.where(e.pool.ranks == 1, e.tm, 0))
        workspace.report(f"{server}: first model {tm.sum() / len(examples):.3f}, {(tm >= CORRECT_TM).sum()} correct")
    # A tail cannot be fitted on few targets; the shipped one then stays.
    own = [server for server in workspace.servers if server in LOCAL and len(examples) >= TAIL_TARGETS]
    fitted = {server: _significance(examples, server, templates) for server in own}
    workspace.weights.save("significance", workspace.weights.tensors("significance") | fitted)
    varied = list(variants(examples, workspace.random))
    kinds: list[type[HitNetwork]] = [Graded, *PAPER_NETWORKS]
    for kind in kinds:
        workspace.weights.save(kind.name, fit_network(kind, varied, workspace.random).tensors())


def train_evidence(workspace: Workspace) -> None:
    searches = Searches(workspace)
    found = searches.each("pools", lambda case: evidence_examples(searches, case), cases := consensus_cases(workspace))
    jobs = [example for case, own in zip(cases, found, strict=True) for example in _repeated(case, own)]
    torch.set_num_threads(workspace.threads)
    workspace.weights.save("evidence", fit_evidence(jobs, workspace.random, JOB).tensors())


def train_pool(workspace: Workspace) -> None:
    searches, cases = (
        Searches(workspace),
        [case for case in consensus_cases(workspace)[::2] if case.kind not in CONTROLS],
    )
    examples = searches.each("decoys", lambda case: pool_example(searches, case), cases)
    torch.set_num_threads(workspace.threads)
    workspace.weights.save("pool", fit_evidence(examples, workspace.random, POOL).tensors())
