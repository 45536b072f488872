"""Rank what was found."""

from dataclasses import fields, replace
from importlib.metadata import version

import numpy as np

from foldjury.compare.clusters import ALIKE, alike
from foldjury.consensus.agreement import Floats, Pool, align_models, compare_models
from foldjury.consensus.evidence import EvidenceNetwork, Testimony
from foldjury.consensus.layers import Network, Table
from foldjury.consensus.networks import NETWORKS, HitNetwork
from foldjury.findings import Findings, Part
from foldjury.modelling.threaded import Model
from foldjury.output.verdict import RELIABLE
from foldjury.prediction import Prediction, RankedModel
from foldjury.quality.evidence import Witness
from foldjury.resources import Resources, once

ADRIFT = 0.2  # the TM-score of unrelated chains
LEAST_NATURAL = 0.05  # so that a sure hit survives an odd sequence, such as a designed one


# Kept with the part, as a benchmark ranks it by every network.
@once
def _compared_hits(part: Part, threads: int) -> Pool:
    return compare_models(part.hits(), threads)


@once
def _aligned_hits(part: Part, resources: Resources, threads: int) -> Pool:
    return align_models(_compared_hits(part, threads), part.hits(), resources.library(), threads)


def _in_one_domain(model: Model, findings: Findings) -> bool:
    at = findings.core.start + model.positions
    return not model.finished and any(np.mean((at >= d.start) & (at < d.end)) > 0.9 for d in findings.domains)


def _bound(outputs: Table, models: list[Model], findings: Findings, part: Part, *, sound: bool) -> None:
    """Hold the network to what arithmetic says: it has seen few chains of several domains."""
    ceilings = np.array([model.coverage for model in models])
    if part is findings.core and findings.domains and not findings.placed:
        # With the domains placed at random, only one of them can be expected to superpose.
        share = max(len(domain.sequence) for domain in findings.domains) / len(part.sequence)
        ceilings[[model.folded for model in models]] = share + ADRIFT * (1 - share)
    outputs[:, 0], outputs[ceilings < 0.5, 1] = np.minimum(outputs[:, 0], ceilings), 0
    if part is findings.core and findings.domains and part.folded:
        # The joined model holds every domain, so it is no worse than a hit to just one.
        joined, single = models.index(part.folded[0]), [_in_one_domain(model, findings) for model in models]
        outputs[joined] = np.maximum(outputs[joined], outputs[single].max(0, initial=0))
        if sound:  # nor may a guess at the whole chain hide a domain that is known
            guesses = (outputs[:, 1] < RELIABLE) & [not model.folded and not model.finished for model in models]
            outputs[guesses, 0] = np.minimum(outputs[guesses, 0], outputs[joined, 0])


def _rank_part(
    findings: Findings, part: Part, network: Network, resources: Resources, threads: int, *, sound: bool = False
) -> Prediction:
    """`sound` says that one of its domains has a reliable model."""
    models = part.hits() + ([] if isinstance(network, HitNetwork) else list(part.folded))
    prediction = Prediction(findings, part, [], network.outputs, np.zeros((0, 0), np.float32), {})
    if not models:
        return prediction
    confidence: list[tuple[Floats | None, Floats | None]] = [(None, None)] * len(models)
    if isinstance(network, HitNetwork):
        pool = _compared_hits(part, threads)
        outputs = network.predict(_aligned_hits(part, resources, threads) if network.needs_alignments else pool)
    else:
        assert isinstance(network, EvidenceNetwork)
        pool, witness = (
            compare_models(models, threads),
            Witness(part.forecast, resources),
        )
        outputs = network.predict(testimony := Testimony.of(models, pool, witness, threads))
        confidence = list(zip(*network.confidence(testimony, outputs[:, 0]), strict=True))
        # A shuffled helical sequence fits helical templates as well as a small orphan protein does.
        right = outputs[:, 1] * max(part.natural, LEAST_NATURAL)
        outputs[:, 1] = right / (right + 1 - outputs[:, 1])
        _bound(outputs, models, findings, part, sound=sound)
    folded = np.array([model.folded for model in models])
    order, agree = np.lexsort((~folded, -outputs[:, 0])), alike(pool.overlap, pool.coverage)
    if part is findings.core and findings.domains:
        agree[folded] = (
            pool.overlap[folded] >= ALIKE * pool.coverage
        )  # a hit can vouch for one domain of a joined model
    np.fill_diagonal(agree, False)
    moved = [model.moved(findings.query.sequence, part.start) for model in models]
    ranked = [
        RankedModel(
            **{field.name: getattr(moved[i], field.name) for field in fields(Model)},
            rank=rank,
            quality=dict(zip(network.outputs, outputs[i].tolist(), strict=True)),
            agreeing=tuple(dict.fromkeys(pool.servers[agree[i] & ~folded].tolist())),
            lddt=confidence[i][0],
            errors=confidence[i][1],
        )
        for rank, i in enumerate(order, 1)
    ]
    return replace(prediction, models=ranked, similarity=pool.overlap[np.ix_(order, order)])


def judge(findings: Findings, name: str, resources: Resources, threads: int = 1) -> Prediction:
    network = NETWORKS[name].restore(resources.tensors(name))
    provenance = {"foldjury": version("foldjury"), **findings.provenance, "network": name}
    provenance["weights_digest"] = f"{findings.provenance.get('weights_digest')}-{resources.digest(name)}"
    domains = [
        replace(_rank_part(findings, part, network, resources, threads), provenance=provenance)
        for part in findings.domains
    ]
    sound = any(domain.summary()["reliable"] for domain in domains)
    core = _rank_part(findings, findings.core, network, resources, threads, sound=sound)
    return replace(core, provenance=provenance, domains=domains)
