"""Find the backbones that best satisfy the predicted distances and torsions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldjury.compare.measures import similarity, tm_d0
from foldjury.folding.restraints import Restraints
from foldjury.modelling.building import Backbone, favoured
from foldjury.modelling.energy import KNOT_DISTANCES, KNOTS, Floats, Indices, minimise
from foldjury.modelling.residues import CA, CB, PROLINE
from foldjury.modelling.tracing import fill, follow, trace_terms
from foldjury.threads import thread_map

NEAR = 15.0  # Å: lDDT's radius
CLOSE_PARTNERS, FAR_PARTNERS = 22, 16  # for each residue; the far ones are a sample that stands for the rest
WEIGHT, BACKBONE_WEIGHT, FAR_WEIGHT, FLOOR = 0.15, 0.5, 0.5, 0.005
# Each pair's likeliest distance, taken alone, makes a fold too loose. This favours shorter ones until it is not.
TILT = 1.6
MARGIN = 0.35  # energy a residue, within which another fold is a real alternative and not just the mirror image
DISTINCT = 0.8  # TM-score, below which two folds are both worth showing
LEVELS = np.linspace(0, 60, 241, dtype=np.float32)


class Fold(NamedTuple):
    backbone: Floats
    expected: Floats  # (residues, 2): what the restraints make of each residue, like lDDT and like the TM-score


def _pair_terms(restraints: Restraints, random: np.random.Generator) -> tuple[Indices, Floats]:
    """Pairs of residues, and (2, pairs, KNOTS) energies for their CA atoms and their CB atoms."""
    n = len(restraints.torsions)
    i, j = np.triu_indices(n, 2)
    closeness = (restraints.distances[:, :, 0] @ np.exp(-KNOT_DISTANCES / 5))[i, j]
    order, close = np.argsort(-closeness), CLOSE_PARTNERS * n
    far = random.permutation(order[close:])[: FAR_PARTNERS * n]
    weights = np.zeros(len(i), np.float32)
    weights[order[:close]], weights[far] = WEIGHT, WEIGHT * FAR_WEIGHT * min(len(order[close:]) / max(len(far), 1), 6)
    i, j, weights = i[weights > 0], j[weights > 0], weights[weights > 0]
    chances = restraints.distances[i, j].transpose(1, 0, 2)
    # A floor that falls away from the likely distances leaves a pair that is far off something to follow.
    apart = np.abs(np.arange(KNOTS) - np.arange(KNOTS)[:, None])
    blur = np.eye(KNOTS) + FLOOR * np.exp(-apart / 4)
    energies = -np.log(chances @ blur.astype(np.float32) + 1e-9) + TILT * np.log(KNOT_DISTANCES)
    return np.c_[i, j].astype(np.int32), np.ascontiguousarray(energies * weights[:, None], np.float32)


def _embedding(restraints: Restraints) -> Floats:
    """Classical scaling of the expected distances. It may be the mirror image."""
    squares = np.square(restraints.distances[:, :, 0] @ KNOT_DISTANCES)
    values, vectors = np.linalg.eigh(squares - squares.mean(0) - squares.mean(1)[:, None] + squares.mean())
    return (vectors[:, :3] * np.sqrt(np.abs(values[:3]) / 2)).astype(np.float32)


def expected_quality(restraints: Restraints, ca: Floats) -> Floats:
    n, errors, chances = len(ca), np.abs(LEVELS[:, None] - KNOT_DISTANCES), restraints.distances[:, :, 0]
    near = (KNOT_DISTANCES < NEAR).astype(np.float32)
    kept, placed = near / (1 + np.square(errors / 1.6)), 1 / (1 + np.square(1.7 * errors / tm_d0(max(n, 40))))
    levels = np.minimum(np.linalg.norm(ca[:, None] - ca, axis=2) / LEVELS[1], len(LEVELS) - 1).round().astype(int)
    local, overall = (np.einsum("ijk,ijk->i", chances, table[levels]) for table in (kept, placed))
    return np.c_[local / (chances @ near).sum(1), overall / (n - 1)].astype(np.float32)


def fold(
    codes: NDArray[np.uint8], restraints: Restraints, starts: Sequence[Floats], count: int, threads: int = 1
) -> list[Fold]:
    """Up to `count` different folds, best first. `starts` are CA traces, which may have holes."""
    n, random = len(codes), np.random.default_rng(0)
    log_states, (pairs, tables) = favoured(codes, restraints.torsions), _pair_terms(restraints, random)
    short = restraints.distances[np.arange(n - 1), np.arange(1, n), 0, 0] > 0.5
    cis = np.r_[short & (codes[1:] == PROLINE), False]
    terms = trace_terms(log_states, cis, 1.0)._replace(pairs=pairs, pair_tables=tables[0])

    def descend(trace: Floats) -> tuple[float, Floats]:
        # At first the chain may pass through itself.
        minimise(trace, terms._replace(repulsion=0.0, radii=np.full(n, -9, np.float32)), 40)
        return minimise(trace, terms, 60), trace

    embedded = _embedding(restraints)
    traces = thread_map(descend, [embedded, -embedded, *(fill(start, random) for start in starts)], threads)
    traces.sort(key=lambda found: found[0])
    chosen: list[Floats] = []
    for energy, trace in traces:
        worthy = len(chosen) < count and energy < traces[0][0] + MARGIN * n
        if worthy and all(similarity(trace, other, n, 2).tm_score < DISTINCT for other in chosen):
            chosen.append(trace)

    backbone, atoms = Backbone(codes, cis, 0.25), np.r_[(CB + 1) * pairs + CA, (CB + 1) * pairs + CB]
    both = BACKBONE_WEIGHT * tables.reshape(-1, KNOTS)

    def finish(trace: Floats) -> tuple[Floats, float]:
        return backbone.settle(follow(trace, np.full(n, 1.0), log_states, cis), 120, pairs=atoms, pair_tables=both)

    finished = sorted(thread_map(finish, chosen, threads), key=lambda found: found[1])
    return [Fold(built, expected_quality(restraints, built[:, CA])) for built, _ in finished]
