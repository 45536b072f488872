"""Each consensus target's pools of models, with the truth about them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from foldjury.benchmark.running import assess
from foldjury.compare.lgscore import PCONS
from foldjury.compare.matrix import all_against_all
from foldjury.compare.measures import residue_scores
from foldjury.consensus.agreement import Floats, align_models, compare_models
from foldjury.consensus.evidence import Testimony
from foldjury.consensus.layers import OTHER
from foldjury.gathering import Searched
from foldjury.modelling.threaded import Model, models_of
from foldjury.models.decoys import Decoys
from foldjury.models.searches import CONTROLS, Case, Searches
from foldjury.pool.votes import independent_weights
from foldjury.quality.evidence import Witness
from foldjury.quality.forecast import Forecast
from foldjury.secondary.consensus import template_votes
from foldjury.servers.base import Hit, Template

VERSION = 1  # of how pools are made, folding included: part of the cache's key


class Example(NamedTuple):
    pool: Any  # a Pool or a Testimony
    tm: np.ndarray
    lgscore2: np.ndarray
    # For the network that judges residues: a few models' numbers, their testimony, and their residues' true scores.
    sample: tuple[np.ndarray, Testimony, Floats] | None = None


class Observed(NamedTuple):
    folded: tuple[Model, ...]
    votes: Floats  # the templates', on the secondary structure


def _key(searches: Searches, name: str, *weights: str) -> str:
    return f"{name}-{VERSION}-{searches.servers_digest()}-{searches.digest(*weights)}"


def _truth(models: list[Model], native: Floats) -> np.ndarray:
    return np.array([assess(model.hit, native) for model in models], np.float32).reshape(-1, 3)[:, ::2].T


def hit_example(searches: Searches, case: Case, *, aligned: bool = False) -> Example:
    target = searches.target(case)

    def hits() -> list[Model]:
        return models_of(target.query.sequence, searches.results(case, searches.workspace.servers)[1])

    example = searches.cached(
        case, _key(searches, "hits"), lambda: Example(compare_models(found := hits()), *_truth(found, target.native))
    )
    if not aligned:
        return example
    matrices = searches.cached(
        case, _key(searches, "aligned"), lambda: align_models(example.pool, hits(), searches.library).aligned
    )
    return example._replace(pool=replace(example.pool, aligned=matrices))


def observe(searches: Searches, case: Case) -> Observed:
    def compute() -> Observed:
        features, results = searches.results(case, searches.workspace.servers)
        searched = Searched.of(searches.search(case, features), 0, results)
        votes = template_votes(searched.templates, searched.hits, searches.library)
        return Observed(searched.fold(searched.restraints()).folded, votes)

    return searches.cached(case, _key(searches, "folded", "weigher", "restraints"), compute)


def _stranger(sequence: str, ca: Floats, like: Model | None) -> Model:
    """A finished model; or a hit from an unknown server, with the template's letters and the rank of `like`."""
    at, backbone = np.flatnonzero(~np.isnan(ca[:, 0])).astype(np.int32), np.full((len(ca), 4, 3), np.nan, np.float32)
    backbone[:, 1], letters = ca, np.array(list(sequence))
    if like:
        letters[np.linspace(0, 1, len(letters)) > like.identity] = "X"
    hit = Hit(Template("", "".join(letters)), np.c_[at, at], backbone[at], 0.0, 1.0 if like else None)
    return Model(sequence, OTHER, like.server_rank if like else 1, hit)


def _example(testimony: Testimony, truth: np.ndarray, traces: dict[int, Floats], native: Floats) -> Example:
    """Only the means of the evidence are kept, but for the models whose closed `traces` are given."""
    chosen, scores = np.array(list(traces)), np.stack([residue_scores(ca, native, 4) for ca in traces.values()])
    sample = replace(
        testimony, evidence=testimony.evidence[chosen], facts=testimony.facts[chosen], overlap=np.zeros(0, np.float32)
    )
    return Example(
        replace(testimony, evidence=testimony.evidence.mean(1, keepdims=True)),
        truth[0],
        truth[1],
        (chosen, sample, scores),
    )


def _evidence_examples(searches: Searches, case: Case) -> list[Example]:
    (features, results), target = searches.results(case, searches.workspace.servers), searches.target(case)
    sequence, native, forecast, hits = (
        target.query.sequence,
        target.native,
        Forecast.of(features),
        hit_example(searches, case),
    )
    witness = Witness(forecast, searches.resources[True])
    random, folded = np.random.default_rng([case.chain, len(case.kind), case.esm]), list(observe(searches, case).folded)
    decoys, real = (
        Decoys(native, own := models_of(sequence, results) + folded, forecast, random),
        case.kind not in CONTROLS,
    )
    strangers = [
        _stranger(sequence, decoys.any([3 * real, 2 * real, 1.5, 3]), own[random.integers(len(own))] if like else None)
        for like in (False, False, random.random() < 0.5)
    ]
    models, truth = own + strangers, np.c_[np.stack([hits.tm, hits.lgscore2]), _truth(folded + strangers, native)]
    pool, servers = compare_models(models), searches.workspace.servers

    def example(kept: np.ndarray, disguised: str) -> Example:
        members = [model for model, wanted in zip(models, kept, strict=True) if wanted]
        part = pool.subset(kept)
        testimony = Testimony.of(
            members, replace(part, servers=np.where(part.servers == disguised, OTHER, part.servers)), witness
        )
        sampled = {
            int(random.integers(len(members))),
            *np.flatnonzero(np.isin(part.servers, ["fold", OTHER]) & (part.ranks == 1)).tolist(),
        }
        return _example(
            testimony, truth[:, kept], {m: decoys.closed(members[m].backbone[:, 1]) for m in sampled}, native
        )

    # As it is; and with strangers, often with servers missing or one passed off as unknown.
    some = random.choice(
        servers, len(servers) if random.random() < 0.4 else random.integers(1, len(servers) + 1), replace=False
    )
    varied = np.isin(pool.servers, [*some, "fold"]) | (pool.servers == OTHER) & (random.random(len(models)) < 0.6)
    return [example(pool.servers != OTHER, ""), example(varied, some[0] if random.random() < 0.5 else "")]


def _pool_example(searches: Searches, case: Case) -> Example:
    """As users bring one: many methods, some in several copies, and good or bad as a whole.

    Others' models were not made to fit our predicted distances, so none that was is among them.
    """
    (features, results), target = searches.results(case, searches.workspace.servers), searches.target(case)
    sequence, native, random = target.query.sequence, target.native, np.random.default_rng(case.chain)
    hits, forecast = models_of(sequence, results), Forecast.of(features)
    decoys = Decoys(native, [hit for hit in hits if hit.server != "contacts"] or hits, forecast, random)
    witness = Witness(forecast, searches.resources[True])
    shares, traces = random.dirichlet([0.25, 1, 1e-3, 1.5]), list[Floats]()
    for _ in range(random.integers(6, 24)):
        traces.append(ca := decoys.any(shares))
        traces += [
            decoys.bent(ca, random.uniform(0.3, 3))
            for _ in range(random.choice([0, 0, 0, 1, 3]) * (not np.isnan(ca).any()))
        ]
    ca = np.stack(traces)
    votes, overlap = (
        independent_weights(ca, list(map(str, range(len(ca)))), 1),
        all_against_all(ca, PCONS).overlap / np.float32(len(native)),
    )
    truth = _truth([_stranger(sequence, trace, None) for trace in ca], native)
    sampled = {int(m): ca[m] for m in random.choice(len(ca), 4, replace=False)}
    return _example(Testimony.of_strangers(ca, votes, overlap, witness), truth, sampled, native)


def evidence_examples(searches: Searches, case: Case) -> list[Example]:
    """For a job's network: the pool as it is, and then varied."""
    name = _key(searches, "evidence", "weigher", "restraints")
    return searches.cached(case, name, lambda: _evidence_examples(searches, case))


def pool_example(searches: Searches, case: Case) -> Example:
    """For `foldjury rank`."""
    return searches.cached(case, _key(searches, "pool"), lambda: _pool_example(searches, case))
