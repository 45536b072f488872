"""Folded models as members of a query's pool."""

from collections.abc import Sequence

import numpy as np

from foldjury.compare.measures import similarity
from foldjury.compare.superposition import transform
from foldjury.folding.restraints import Restraints
from foldjury.folding.search import Fold, fold
from foldjury.folding.templates import Floats, Templates
from foldjury.modelling.threaded import Model
from foldjury.servers.base import Hit, Template
from foldjury.structure.alphabet import encode
from foldjury.structure.geometry import unit

SERVER = "fold"
MODELS, STARTS = 3, 4
NAMED, NAMED_SHARE = 5, 0.03  # templates, and the least share of the weight that gets one named
DOMAIN_SHARE = 0.75  # of the say on a pair within a domain, which goes to the domain's own search
Placed = tuple[int, Model]  # a domain's start, and its best model


def _model(sequence: str, rank: int, found: Fold, sources: Sequence[Model]) -> Model:
    at = np.flatnonzero(~np.isnan(found.backbone[:, 1, 0])).astype(np.int32)
    template = Template(",".join(dict.fromkeys(source.hit.template.id for source in sources)), sequence)
    hit = Hit(template, np.c_[at, at], found.backbone[at], float(found.expected[:, 1].mean()))
    return Model(sequence, SERVER, rank, hit, sources=tuple(sources), expected=found.expected)


def main_sources(templates: Templates, hits: Sequence[Model]) -> list[Model]:
    """The weightiest hit to each of the weightiest templates."""
    weights, named = np.square(templates.weights()).sum((0, 2)), dict[str, Model]()
    for k in np.argsort(-weights, kind="stable"):
        if len(named) < NAMED and weights[k] >= NAMED_SHARE * weights.sum():
            named.setdefault(hits[templates.indices[k]].hit.template.id, hits[templates.indices[k]])
    return list(named.values())


def merge_restraints(whole: Restraints, start: int, domain: Restraints) -> None:
    part = slice(start, start + len(domain.torsions))
    whole.distances[part, part] += DOMAIN_SHARE * (domain.distances - whole.distances[part, part])
    whole.torsions[part] += DOMAIN_SHARE * (domain.torsions - whole.torsions[part])


def _arranged(length: int, domains: Sequence[Placed], guide: Floats | None) -> Floats:
    """The domains' backbones, on the guide's CA atoms or else in a row, each with its end towards the next."""
    backbone, edge = np.full((length, 4, 3), np.nan, np.float32), np.zeros(3)
    for k, (start, model) in enumerate(domains):
        own, at = model.hit.backbone, start + model.positions
        if guide is not None:
            backbone[at] = transform(similarity(own[:, 1], guide[at], len(at), 4).matrix, own)
            continue
        along = unit(own[-1, 1] - own[0, 1])
        across = unit(np.cross(along, [0.3, 0.5, 0.8]))
        own = (own - own[0, 1]) @ np.stack([along, across, np.cross(along, across)], 1)
        # Slide it out, at a slant so that many domains wind round, until it is clear of those before.
        placed, way = backbone[~np.isnan(backbone[:, 1, 0]), 1], unit(np.array([0.7, np.cos(k), np.sin(k)]))
        while np.linalg.norm(placed[:, None] - (own[:, 1] + edge), axis=2).min(initial=np.inf) < 6:
            edge = edge + 2 * way
        backbone[at] = own + edge
        edge = backbone[at[-1], 1].copy()
    return backbone


def folded_models(
    sequence: str,
    restraints: Restraints,
    templates: Templates,
    sources: Sequence[Model],
    domains: Sequence[Placed],
    threads: int,
) -> list[Model]:
    codes, starts = encode(sequence), list(templates.backbones[:STARTS, :, 1])
    if domains:
        guide = fold(codes, restraints, starts, 1, threads)[0].backbone[:, 1]
        starts = [guide, _arranged(len(codes), domains, guide)[:, 1]]
    found = fold(codes, restraints, starts, MODELS, threads)
    return [_model(sequence, rank, each, sources) for rank, each in enumerate(found, 1)]


def joined_model(sequence: str, domains: Sequence[Placed], sources: Sequence[Model]) -> Model:
    """For a query too long to fold whole. Nothing is known of how its domains lie."""
    expected = np.zeros((len(sequence), 2), np.float32)
    for start, model in domains:
        if model.expected is not None:
            expected[start : start + len(model.expected)] = model.expected * [1, len(model.expected) / len(sequence)]
    return _model(sequence, 1, Fold(_arranged(len(sequence), domains, None), expected), sources)
