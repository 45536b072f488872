"""Train the secondary-structure members on one set of chains, and their combiners on another."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from torch import Tensor
from torch.nn import functional

from foldjury.benchmark.report import calibration_error
from foldjury.features.query import QueryFeatures
from foldjury.models.cases import consensus_cases, folding_cases
from foldjury.models.fitting import fit_perceptron
from foldjury.models.pools import observe
from foldjury.models.searches import CONTROLS, Case, Searches
from foldjury.models.workspace import Workspace
from foldjury.perceptron import Perceptron
from foldjury.secondary import members as m
from foldjury.secondary.combiners import LEARNED, Panel, learned_inputs
from foldjury.secondary.consensus import DEFAULT, METHODS, combine, stacked_inputs
from foldjury.structure.alphabet import DSSP_STATES, STATES, THREE_STATE, UNKNOWN
from foldjury.structure.geometry import unit

STORED_CHAINS = 180  # whose windows the nearest-neighbour members keep
DIMENSIONS, STEP = 24, 0.02
HIDDEN = {"window-network": 9, "network": 6}
COMBINER_CHAINS, VALIDATION = 400, 200


def _matrix(model: LinearDiscriminantAnalysis | LogisticRegression, inputs: np.ndarray, states: np.ndarray) -> Tensor:
    model.fit(inputs, states)
    return torch.tensor(np.c_[model.coef_, model.intercept_].T, dtype=torch.float32)


def _classifier(
    inputs: np.ndarray, states: np.ndarray, hidden: int, rounds: int = 80, decay: float = 2e-4
) -> Perceptron:
    truth = torch.tensor(states, dtype=torch.long)
    return fit_perceptron(inputs, hidden, 3, lambda out: functional.cross_entropy(out, truth), decay, rounds)


def _store(name: str, table: np.ndarray, states: np.ndarray, count: int) -> dict[str, Tensor]:
    """Windows count less at their edges, and are kept as bytes along principal and discriminant axes."""
    taper = np.tile(np.hanning(15)[1:-1], table.shape[1] // 13)
    axes = PCA(DIMENSIONS - 2, svd_solver="covariance_eigh").fit(table * taper).components_.T * taper[:, None]
    discriminant = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.01).fit(table, states)
    axes = np.c_[axes / (table @ axes).std(), 2.5 * discriminant.scalings_[:, :2]]
    axes *= 0.4 / STEP / (table @ axes).std()
    centre = table.mean(0) @ axes
    return {
        f"{name}/projection": torch.tensor(np.r_[axes, -centre[None]], dtype=torch.float32),
        f"{name}/windows": torch.tensor(table[:count] @ axes - centre).round().clamp(-127, 127).to(torch.int8),
        f"{name}/states": torch.tensor(states[:count], dtype=torch.uint8),
    }


def _bond_propensities(workspace: Workspace) -> Tensor:
    """Log-odds of two residue types at i and i + 4 of a helix, and paired in parallel and antiparallel strands."""
    library, counts = workspace.library, np.ones((3, UNKNOWN + 1, UNKNOWN + 1))
    for chain in workspace.training_queries[:1500]:
        codes, dssp, ca = library.sequence[library.rows(chain)], library.dssp[library.rows(chain)], library.ca(chain)
        helix, strand = (np.flatnonzero(dssp[1:-4] == DSSP_STATES.index(state)) + 1 for state in "HE")
        np.add.at(counts[0], (codes[helix], codes[helix + 4]), dssp[helix + 4] == dssp[helix])
        i, j = strand[np.argwhere(np.linalg.norm(ca[strand, None] - ca[strand], axis=2) < 5.5).T]
        opposed = (unit(ca[i + 1] - ca[i - 1]) * unit(ca[j + 1] - ca[j - 1])).sum(1) < 0
        np.add.at(counts, (1 + opposed, codes[i], codes[j]), np.abs(i - j) > 2)
    background = np.bincount(library.sequence[:500_000])[:UNKNOWN] / 500_000
    counts = counts[:, :UNKNOWN, :UNKNOWN]
    return torch.tensor(np.log(counts / counts.sum((1, 2), keepdims=True) / np.outer(background, background))).float()


def _states(workspace: Workspace, case: Case) -> np.ndarray:
    return THREE_STATE[workspace.library.dssp[workspace.library.rows(case.chain)]]


def train_members(workspace: Workspace) -> None:
    """On chains that the query tower never saw, whose predicted profiles are as good as a new query's."""
    searches, cases = Searches(workspace), list(folding_cases(workspace))[: len(workspace.folding_queries)]
    queries = [searches.results(case, ())[0] for case in cases]
    labels, tensors = [_states(workspace, case) for case in cases], {"predator/bonds": _bond_propensities(workspace)}
    states, stored = np.concatenate(labels), sum(map(len, labels[:STORED_CHAINS]))

    def table(inputs: Callable[[QueryFeatures], np.ndarray], chains: slice = slice(None)) -> np.ndarray:
        return np.concatenate([inputs(query) for query in queries[chains]])

    def discriminant(name: str, inputs: Callable[[QueryFeatures], np.ndarray]) -> None:
        tensors[name] = _matrix(LinearDiscriminantAnalysis(solver="lsqr", shrinkage=1e-3), table(inputs), states)

    def regression(name: str, inputs: Callable[[QueryFeatures], np.ndarray]) -> None:
        # On chains that are not among the stored windows, which would find themselves.
        rows = table(inputs, slice(STORED_CHAINS, 2 * STORED_CHAINS))
        tensors[name] = _matrix(LogisticRegression(max_iter=300), rows, states[stored:][: len(rows)])

    first = _classifier(profiles := table(lambda q: m.profile_windows(q.profile)), states, 24)
    second = _classifier(
        table(lambda q: m.windows(m.softmax(first.predict(m.profile_windows(q.profile))), 17)), states, 9
    )
    tensors |= first.named("phd/sequence") | second.named("phd/structure")
    discriminant("dsc/propensities", lambda q: m.windows(q.profile, 17))
    discriminant("dsc/discriminant", lambda q: m.dsc_attributes(tensors, q.profile))
    regression(
        "dsc/smoothing",
        lambda q: m.windows(m.softmax(m.linear(tensors, "dsc/discriminant", m.dsc_attributes(tensors, q.profile))), 7),
    )
    tensors |= _store("nnssp", profiles, states, stored)
    tensors |= _store("predator", table(lambda q: m.sequence_windows(q.codes)), states, stored)
    loaded = {name: tensor.float() for name, tensor in tensors.items()}
    regression(
        "nnssp/smoothing",
        lambda q: m.windows(
            np.log(m.neighbour_votes(loaded, "nnssp", m.profile_windows(q.profile), m.NNSSP_NEIGHBOURS)), 5
        ),
    )
    regression("predator/decision", lambda q: m.predator_attributes(loaded, q.codes, q.profile))
    workspace.weights.save("members", tensors)


def fit_learned(name: str, panels: Sequence[Panel], states: np.ndarray) -> dict[str, Tensor]:
    inputs = np.concatenate([learned_inputs(name, panel) for panel in panels])
    if name == "linear":
        return {name: _matrix(LinearDiscriminantAnalysis(solver="lsqr", shrinkage=1e-3), inputs, states)}
    if name in HIDDEN:
        return _classifier(inputs, states, HIDDEN[name]).named(name)
    tree = DecisionTreeClassifier(max_leaf_nodes=100, min_samples_leaf=50, random_state=0).fit(inputs, states).tree_
    leaf = tree.children_left < 0
    children = np.where(leaf, np.arange(tree.node_count), [tree.children_left, tree.children_right]).T
    return {
        name: torch.tensor(np.c_[tree.feature * ~leaf, tree.threshold, children, tree.value[:, 0]], dtype=torch.float32)
    }


def train_combiners(workspace: Workspace) -> None:
    searches, members = Searches(workspace), workspace.weights.tensors("members")
    cases = [case for case in consensus_cases(workspace) if case.kind not in CONTROLS]
    validating = {case.chain for case in cases[:VALIDATION]}

    def row(case: Case) -> tuple[np.ndarray, QueryFeatures, np.ndarray]:
        features = searches.results(case, ())[0]
        return m.predict_members(members, features), features, observe(searches, case).votes

    checks = searches.each("validation", row, cases[:VALIDATION])
    cases, true = (
        [case for case in cases if case.chain not in validating],
        [_states(workspace, c) for c in cases[:VALIDATION]],
    )

    def inputs(case: Case) -> tuple[np.ndarray, np.ndarray]:
        chances, features, votes = row(case)
        return chances, stacked_inputs(chances, features, votes if case.chain % 4 else None)

    chances, stacked = zip(*searches.each("combiners", inputs, cases), strict=True)
    labels = [_states(workspace, case) for case in cases]
    torch.set_num_threads(workspace.threads)
    tensors = _classifier(np.concatenate(stacked), np.concatenate(labels), 16, 80, 1e-3).named(DEFAULT)
    for name in LEARNED:
        panels = [Panel.of(m.MEMBERS, each) for each in chances[:COMBINER_CHAINS]]
        tensors |= fit_learned(name, panels, np.concatenate(labels[:COMBINER_CHAINS]))
    workspace.weights.save("combiners", tensors)
    for method in METHODS:
        found = [combine(method, tensors, *check) for check in checks]
        right = np.array([STATES.index(state) for each in found for state in each.states]) == np.concatenate(true)
        sure = np.concatenate([each.reliability for each in found])
        workspace.report(f"{method}: Q3 {right.mean():.1%}, calibration error {calibration_error(sure, right, 10):.3f}")
