"""Split a query where neither the predicted contacts nor the hits join its two sides."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from foldjury.features.query import WINDOW
from foldjury.folding.templates import Templates
from foldjury.quality.evidence import Witness

Floats = NDArray[np.float32]
SHORTEST = 45
LOOSE = 0.12  # contacts across a cut, as a share of the lesser side's, below which it is made
CONTACT = 8.5  # Å between CA atoms
PLACED = 4.0  # sure contacts, from which two domains count as placed against each other


def contact_map(witness: Witness, templates: Templates) -> Floats:
    """Above the diagonal. Squared chances, so that many faint contacts do not add up to a real one."""
    chances = np.zeros_like(witness.expected.contacts)
    for backbone, weights in zip(templates.backbones, templates.weights()[0], strict=True):
        at = np.flatnonzero(weights)
        ca = backbone[at, 1] - backbone[at, 1].mean(0)
        squares = np.square(ca).sum(1)
        chances[np.ix_(at, at)] += np.outer(weights[at], weights[at]) * (
            squares[:, None] + squares - 2 * ca @ ca.T < CONTACT**2
        )
    return np.triu(np.square(chances) + np.square(witness.expected.contacts), 5)


def best_cut(contacts: Floats) -> tuple[int, float]:
    """Where the two sides are least joined, and by what share of the lesser side's contacts."""
    n = len(contacts)
    cuts = np.arange(SHORTEST, n - SHORTEST + 1)
    before, after = np.cumsum(contacts.sum(0))[cuts - 1], np.cumsum(contacts.sum(1)[::-1])[::-1][cuts]
    # A side that nothing covers has no contacts, and is still worth a search of its own.
    sides = np.minimum(before + 0.15 * cuts, after + 0.15 * (n - cuts))
    shares = (contacts.sum() - before - after + 0.5) / sides
    return int(cuts[shares.argmin()]), float(shares.min())


def split_domains(contacts: Floats, stretches: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    domains = []
    for start, end in stretches:
        cut, share = best_cut(contacts[start:end, start:end]) if end - start >= 2 * SHORTEST else (0, np.inf)
        if share < LOOSE or end - start > WINDOW:
            domains += split_domains(contacts, [(start, start + cut), (start + cut, end)])
        else:
            domains.append((start, end))
    return domains


def all_placed(contacts: Floats, domains: list[tuple[int, int]]) -> bool:
    """Whether sure contacts link every domain to the others."""
    linked = np.array([[contacts[a:b, c:d].sum() >= PLACED for c, d in domains] for a, b in domains])
    return bool(np.linalg.matrix_power(linked | linked.T | np.eye(len(domains), dtype=bool), len(domains)).all())
