"""Train the query and template towers together, on structural alignments of remote pairs.

Two losses act on the sum over alignments. One raises the share of it that lies near the true superposition; the other
makes it larger for the query's own partner than for the other templates of the batch.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from foldjury.align.codebook import fit_codebook
from foldjury.align.posterior import log_sum, posterior
from foldjury.compare.superposition import transform
from foldjury.features.environment import environment
from foldjury.features.profile import Profile, one_hot
from foldjury.features.templates import batches, read_templates
from foldjury.features.towers import (
    Batch,
    Match,
    QueryTower,
    TemplateTower,
    burial_classes,
    evidence,
    load_towers,
    paired_towers,
)
from foldjury.library.format import Library, unpack_profile
from foldjury.models.embed import embedded
from foldjury.models.optimise import optimise
from foldjury.models.pairs import load_pairs
from foldjury.models.workspace import Workspace
from foldjury.structure.alphabet import THREE_STATE

STEPS = 4500
BATCH = 14
STRUCTURE_RIVALS = 5
PARTNER_TM = 0.45
REWARD, REWARD_D0, REWARD_FLOOR = 5.0, 3.0, 0.25
SHARPNESS, SOFTENING = 6.0, 15.0
ALIGNMENT_WEIGHT = 3.0
# Shares of examples.
WITH_HOMOLOGUES, WITHOUT_ESM, SELF_PAIRS, GUESSED_PROFILE = 0.2, 0.07, 0.12, 0.1


class Example(NamedTuple):
    query: int
    template: int
    matrix: NDArray[np.floating]


class _Gradients:
    """Gradients by one pair of towers' outputs. The dynamic programming runs outside autograd."""

    def __init__(self, query: Match, template: Match, queries: Batch, templates: Batch) -> None:
        self.outputs = [*query, *template]
        self.values = [output.detach().numpy() for output in self.outputs]
        self.gradients = [np.zeros_like(value) for value in self.values]
        self.queries, self.templates = queries.rows, templates.rows

    def terms(self, q: int, t: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows, columns = self.queries[q], self.templates[t]
        return self.values[0][rows] @ self.values[2][columns].T, self.values[1][rows], self.values[3][columns]

    def add(self, q: int, t: int, weight: float, reward: Any = 0) -> float:
        """Add weight * log(sum over alignments) to the loss, and return that term."""
        scores, *gaps = self.terms(q, t)
        found, rows, columns = posterior(scores + reward, *gaps), self.queries[q], self.templates[t]
        self.gradients[0][rows] += weight * (found.pairs @ self.values[2][columns])
        self.gradients[2][columns] += weight * (found.pairs.T @ self.values[0][rows])
        self.gradients[1][rows] -= weight * found.query_gaps
        self.gradients[3][columns] -= weight * found.template_gaps
        return weight * found.log_sum

    def surrogate(self) -> Tensor:
        terms = [(out * torch.from_numpy(g)).sum() for out, g in zip(self.outputs, self.gradients, strict=True)]
        return torch.stack(terms).sum()


def _reward(library: Library, example: Example) -> NDArray[np.float32]:
    x, y = library.ca(example.query), transform(example.matrix, library.ca(example.template)).astype(np.float32)
    squares = np.square(x).sum(1)[:, None] + np.square(y).sum(1) - 2 * x @ y.T
    return REWARD * (1 / (1 + squares / REWARD_D0**2) - REWARD_FLOOR)


class _Trainer:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.library = workspace, workspace.library
        self.query, self.template = QueryTower(), TemplateTower()
        sample = torch.cat([embedded(workspace, chain).residues for chain in workspace.training_queries[:100]]).float()
        self.query.mean, self.query.spread = sample.mean(0), sample.std(0) + 0.1
        pairs = load_pairs(workspace)
        self.partners: dict[int, np.ndarray] = {}
        self.alike: defaultdict[int, set[int]] = defaultdict(set)
        for group in np.split(pairs, np.flatnonzero(np.diff(pairs["query"])) + 1):
            query = int(group["query"][0])
            self.partners[query] = group[group["tm"] >= PARTNER_TM]
            for template in self.partners[query]["template"].tolist():
                self.alike[query].add(template)
                self.alike[template].add(query)
        self.waiting: list[list[int]] = []

    def profile(self, chain: int) -> Profile:
        return unpack_profile(self.library.profile[self.library.rows(chain)])

    def batches(self, queries: list[int], random: np.random.Generator) -> list[list[int]]:
        """Queries of like secondary structure, whose templates make hard rivals for each other."""
        states = [THREE_STATE[self.library.dssp[self.library.rows(query)]] for query in queries]
        order = np.argsort([np.mean(s == 0) - np.mean(s == 1) + random.normal(0, 0.12) for s in states])
        batches = [[queries[i] for i in order[k : k + BATCH]] for k in range(0, len(order) - BATCH + 1, BATCH)]
        return [batches[i] for i in random.permutation(len(batches))]

    def example(self, query: int, random: np.random.Generator) -> Example:
        partners = self.partners[query]
        if random.random() < max(SELF_PAIRS, 0.5 ** len(partners)):
            return Example(query, query, np.eye(3, 4))
        chances = (partners["tm"] - 0.4).clip(max=0.2) * np.where(partners["identity"] < 0.2, 1.0, 0.4)
        partner = partners[random.choice(len(partners), p=chances / chances.sum())]
        return Example(query, int(partner["template"]), partner["matrix"])

    def query_evidence(self, chain: int, deep: bool, random: np.random.Generator) -> NDArray[np.float32]:
        codes = self.library.sequence[self.library.rows(chain)]
        profile = one_hot(codes)
        if deep:  # an alignment of any depth and breadth
            depth, breadth = int(2 ** random.uniform(1, 9)), random.uniform(0.3, 1)
            sampled = random.multinomial(depth, self.profile(chain).astype(float) * 0.99999) / depth
            profile = ((1 - breadth) * profile + breadth * sampled).astype(np.float32)
        return evidence(codes, profile)

    def template_evidence(self, example: Example, random: np.random.Generator) -> NDArray[np.float32]:
        codes = self.library.sequence[self.library.rows(example.template)]
        profile = one_hot(codes) if random.random() < GUESSED_PROFILE else self.profile(example.template)
        return evidence(codes, profile)

    def losses(self, chains: list[int], random: np.random.Generator, augment: bool) -> tuple[Tensor, dict[str, float]]:
        library, examples = self.library, [self.example(chain, random) for chain in chains]
        queries, templates = Batch(library.lengths[chains]), Batch([library.lengths[e.template] for e in examples])
        has_language = [not augment or random.random() > WITHOUT_ESM for _ in chains]
        deep = [augment and random.random() < (WITH_HOMOLOGUES if esm else 0.5) for esm in has_language]
        query = self.query(
            queries,
            queries.join([self.query_evidence(*each, random) for each in zip(chains, deep, strict=True)]),
            queries.join([embedded(self.workspace, chain).residues for chain in chains]),
            queries.join(
                [np.full((library.lengths[c], 1), float(esm)) for c, esm in zip(chains, has_language, strict=True)]
            ),
        )
        rows = [library.rows(e.template) for e in examples]
        template = self.template(
            templates,
            [environment(library.backbone[r], library.dssp[r], library.burial[r]) for r in rows],
            templates.join([self.template_evidence(example, random) for example in examples]),
        )

        def labelled(logits: Tensor, batch: Batch, labels: list[np.ndarray]) -> Tensor:
            losses = functional.cross_entropy(logits, batch.join(labels), reduction="none")
            return losses @ batch.mask[:, 0] / batch.mask.sum()

        dssp = [library.dssp[library.rows(chain)] for chain in chains]
        terms = {
            "profile": 2 * labelled(query.profile, queries, [self.profile(chain) for chain in chains]),
            "dssp": labelled(query.dssp, queries, dssp),
            "burial": labelled(
                query.burial, queries, [burial_classes(library.burial[library.rows(c)]) for c in chains]
            ),
            "guess": labelled(template.profile, templates, [self.profile(e.template) for e in examples]),
        }
        total, report = torch.stack(list(terms.values())).sum(), {name: term.item() for name, term in terms.items()}
        rewards = [_reward(library, example) for example in examples]
        for name, rivals, weight in (("structure", STRUCTURE_RIVALS, 0.6), ("embedding", BATCH, 1.0)):
            gradients = _Gradients(getattr(query, name), getattr(template, name), queries, templates)
            # A chain's own sequence would give the answer away.
            used = [q for q, e in enumerate(examples) if name == "structure" or e.query != e.template]
            losses = [self.pair_losses(gradients, examples, q, rewards[q], rivals) for q in used]
            report[f"{name} alignment"], report[f"{name} search"] = np.mean(losses or [(0, 0)], 0)
            total = total + weight / BATCH * gradients.surrogate()
        return total, report

    def pair_losses(
        self, gradients: _Gradients, examples: list[Example], q: int, reward: np.ndarray, rivals: int
    ) -> tuple[float, float]:
        query = examples[q].query
        near = self.alike[query] | {query}
        others = [(q + k) % len(examples) for k in range(1, rivals)]
        # Two chains with a partner in common may well share a fold.
        others = [t for t in others if near.isdisjoint(self.alike[examples[t].template] | {examples[t].template})]
        sums = torch.tensor([log_sum(*gradients.terms(q, t)) for t in [q, *others]])
        # Compared as ratios, so that this loss cannot be lowered by inflating every score.
        shares = torch.log_softmax(SHARPNESS * torch.log(sums + SOFTENING), 0)
        slopes, pull = (SHARPNESS / (sums + SOFTENING)).tolist(), 0.0
        for t, share, slope in zip(others, shares[1:].exp().tolist(), slopes[1:], strict=True):
            if share > 0.03:
                gradients.add(q, t, share * slope)
                pull += share
        weight = ALIGNMENT_WEIGHT / len(reward)
        gradients.add(q, q, weight - pull * slopes[0])
        return (weight * sums[0].item() + gradients.add(q, q, -weight, reward)) / ALIGNMENT_WEIGHT, -shares[0].item()

    def loss(self) -> Tensor:
        self.waiting = self.waiting or self.batches(self.workspace.training_queries, self.workspace.random)
        return self.losses(self.waiting.pop(), self.workspace.random, augment=True)[0]

    def validate(self) -> str:
        random = np.random.default_rng(0)
        batches = self.batches(self.workspace.validation_queries, random)
        reports = [self.losses(batch, random, augment=False)[1] for batch in batches]
        return ", ".join(f"{name} {np.mean([report[name] for report in reports]):.3f}" for name in reports[0])


def train_towers(workspace: Workspace) -> None:
    trainer = _Trainer(workspace)
    towers = paired_towers(trainer.query, trainer.template)
    optimise(workspace, "towers", towers, trainer.loss, trainer.validate, steps=STEPS, rate=1.5e-3, decay=0.15)


def fit_codebooks(workspace: Workspace) -> None:
    tower, library = load_towers(workspace.weights)[1], workspace.library
    read = [read_templates(tower, library, chains) for chains in batches(library, workspace.training_templates[::20])]
    names = ("profile", "structure", "embedding")
    workspace.weights.save("codebooks", {n: fit_codebook(torch.cat([part[n] for part in read])).half() for n in names})
