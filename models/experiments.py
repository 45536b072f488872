"""The experiments of Lundström et al. (2001), on the six servers that follow theirs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from foldjury.benchmark import report
from foldjury.benchmark.running import EASY_EVALUE, Answer, Outcome, Quality
from foldjury.compare.lgscore import SIMILAR
from foldjury.consensus.networks import PAPER_NETWORKS, NNCombined
from foldjury.models.consensus import FOLDS, fit_network, hit_examples, subset
from foldjury.models.pools import Example
from foldjury.models.workspace import Workspace
from foldjury.servers.local.base import expected_wrong
from foldjury.servers.registry import LOCAL
from foldjury.tables import records_tsv

CLASSIC = tuple(LOCAL)[:6]
NO_JURY, PLAIN = ", no jury", ", plain P"


def _predictions(examples: Sequence[Example], random: np.random.Generator) -> dict[str, list[np.ndarray]]:
    """Each method's -log10 P for each model, by a network that never saw its target."""
    found: dict[str, dict[int, np.ndarray]] = {}
    for fold in range(FOLDS):
        rest, inside = [e for i, e in enumerate(examples) if i % FOLDS != fold], range(fold, len(examples), FOLDS)
        for kind in PAPER_NETWORKS:
            network = fit_network(kind, rest, random)
            for suffix in ("", NO_JURY):
                outputs = {i: network.predict(examples[i].pool, jury=not suffix)[:, 0] for i in inside}
                found.setdefault(kind.name + suffix, {}).update(outputs)
        # 1 - P, stretched so that a correct model's label still passes the servers' cut-off test.
        plain = [e._replace(lgscore2=(1 - 10**-e.lgscore2) * SIMILAR / (1 - 10**-SIMILAR)) for e in rest]
        network = fit_network(NNCombined, plain, random)
        found.setdefault(NNCombined.name + PLAIN, {}).update(
            {i: network.predict(examples[i].pool)[:, 0] for i in inside}
        )
    return {name: [outputs[i] for i in range(len(examples))] for name, outputs in found.items()}


def _answer(example: Example, scores: np.ndarray) -> Answer:
    first = int(scores.argmax())
    quality = Quality(example.tm[first], 0.0, example.lgscore2[first]) if np.isfinite(scores[first]) else Quality()
    return Answer(quality, float(scores[first]), float(example.tm[np.isfinite(scores)].max(initial=0)), 0.0)


def _accuracy(name: str, predicted: np.ndarray, true: np.ndarray) -> dict[str, Any]:
    """The paper's specificity is the share of the models called correct that are."""
    row = {"method": name, "correlation": round(np.corrcoef(predicted, true)[0, 1], 3)}
    for level in () if name.endswith(PLAIN) else (3, 5):
        called, correct = predicted > level, true > SIMILAR
        row[f"matthews_{level}"] = round(np.corrcoef(called, correct)[0, 1], 3)
        row[f"sensitivity_{level}"], row[f"specificity_{level}"] = (
            round(called[correct].mean(), 3),
            round(correct[called].mean(), 3),
        )
    return row


def _picks(examples: Sequence[Example], predictions: dict[str, list[np.ndarray]]) -> Iterator[dict[str, Any]]:
    for kind in PAPER_NETWORKS:
        firsts = [(e.pool, scores.argmax()) for e, scores in zip(examples, predictions[kind.name], strict=True)]
        servers, ranks = Counter(pool.servers[k] for pool, k in firsts), Counter(pool.ranks[k] for pool, k in firsts)
        yield {"method": kind.name, **{s: servers[s] for s in CLASSIC}, **{f"rank_{r}": ranks[r] for r in range(1, 11)}}


def run_experiments(workspace: Workspace) -> None:
    examples = [subset(e, np.isin(e.pool.servers, CLASSIC)) for e in hit_examples(workspace)]
    predictions, outcomes = _predictions(examples, workspace.random), []
    tail, templates = workspace.weights.tensors("significance")[CLASSIC[0]].tolist(), int((~workspace.held_out).sum())
    for i, example in enumerate(examples):
        servers = {
            s: _answer(example, np.where(example.pool.servers == s, example.pool.scores, -np.inf)) for s in CLASSIC
        }
        blast = servers[CLASSIC[0]]
        easy = (
            blast.first.lgscore2 > SIMILAR
            and expected_wrong(tail, blast.confidence, example.pool.length, templates) < EASY_EVALUE
        )
        networks = {name: _answer(example, scores[i]) for name, scores in predictions.items()}
        outcomes.append(Outcome(str(i), "easy" if easy else "hard", servers, networks, {}, {}))
    true, folder = np.concatenate([example.lgscore2 for example in examples]), workspace.cache / "experiments"
    columns = (
        "tier",
        "method",
        "targets",
        "correct_lgscore2",
        "correct_tm",
        "mean_tm",
        "before_wrong_5",
        "before_wrong_10",
    )
    tables = {
        "first_models": [{key: row[key] for key in columns} for row in report.summary(outcomes)],
        "accuracy": [_accuracy(name, np.concatenate(scores), true) for name, scores in predictions.items()],
        "picks": list(_picks(examples, predictions)),
    }
    folder.mkdir(exist_ok=True)
    for name, rows in tables.items():
        (folder / f"{name}.tsv").write_text(
            text := records_tsv(list(rows[0]), [dict.fromkeys(rows[0]) | row for row in rows])
        )
        workspace.report(text)
    report.plot(outcomes, folder / "cumulative.png", [*CLASSIC, *(kind.name for kind in PAPER_NETWORKS)])
    workspace.report(f"The tables and the plot are in {folder}")
