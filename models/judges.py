"""Train the networks by which `threader` and `contacts` rank their alignments."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from foldjury.benchmark.targets import Target
from foldjury.compare.measures import similarity
from foldjury.models.cases import judge_cases
from foldjury.models.fitting import fit_perceptron, within_groups
from foldjury.models.searches import Case, Searches
from foldjury.models.workspace import Workspace
from foldjury.perceptron import Perceptron
from foldjury.servers.local.contacts import Contacts
from foldjury.servers.local.threader import Threader
from foldjury.servers.search import Search

SERVERS = (Threader(), Contacts())
HIDDEN = 12
DECAY = 2e-5
CHOICE_WEIGHT = 4.0
FOLDS = 4
Table = tuple[np.ndarray, np.ndarray]  # one query's inputs and TM-scores


def observe(search: Search, target: Target) -> dict[str, Table]:
    tables = {}
    for server in SERVERS:
        threadings, length = server.threadings(search), len(target.native)
        scores = [
            similarity(search.library.ca(c)[p[:, 1]], target.native[p[:, 0]], length, 2).tm_score
            for c, p, _ in threadings
        ]
        tables[server.name] = np.array([threading.features for threading in threadings]), np.array(scores, np.float32)
    return tables


def fit_judge(tables: list[Table]) -> Perceptron:
    tm = torch.from_numpy(np.concatenate([scores for _, scores in tables]))
    queries = torch.repeat_interleave(torch.tensor([len(scores) for _, scores in tables]))

    def loss(out: Tensor) -> Tensor:
        choice = within_groups(out[:, 0].sigmoid() - tm, queries).square().mean()
        return functional.binary_cross_entropy_with_logits(out[:, 0], tm) + CHOICE_WEIGHT * choice

    return fit_perceptron(np.concatenate([inputs for inputs, _ in tables]), HIDDEN, 1, loss, DECAY)


def train_judges(workspace: Workspace) -> None:
    name = f"judges-{workspace.weights.digest('distogram', 'towers', 'potentials')}-{Contacts.version}"
    searches, tensors = Searches(workspace), dict[str, Tensor]()

    def row(case: Case) -> dict[str, Table]:
        return searches.cached(case, name, lambda: observe(searches.search(case), searches.target(case)))

    rows = searches.each("judges", row, judge_cases(workspace))
    for server in SERVERS:
        tables, chosen = [row[server.name] for row in rows], []
        for fold in range(FOLDS):
            judge = fit_judge([table for i, table in enumerate(tables) if i % FOLDS != fold])
            chosen += [scores[judge.predict(inputs).argmax()] for inputs, scores in tables[fold::FOLDS]]
        first, best = (np.mean([pick(scores) for _, scores in tables]) for pick in (lambda s: s[0], np.max))
        workspace.report(
            f"{server.name}: mean TM-score {np.mean(chosen):.3f} cross-validated; "
            f"{first:.3f} unjudged, {best:.3f} at best"
        )
        tensors |= fit_judge(tables).named(server.name)
    workspace.weights.save("judges", tensors)
