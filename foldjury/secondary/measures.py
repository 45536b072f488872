"""How good a secondary-structure prediction is."""

import numpy as np

from foldjury.regions.flags import runs
from foldjury.secondary.combiners import States


def sov(true: States, predicted: States) -> float:
    """Segment overlap (Zemla et al. 1999), from 0 to 1."""
    total = weight = 0.0
    for state in range(3):
        guesses = runs(predicted == state)
        for a, b in runs(true == state):
            overlapping = [(c, d) for c, d in guesses if c < b and a < d]
            weight += (b - a) * max(len(overlapping), 1)
            for c, d in overlapping:
                common, extent = min(b, d) - max(a, c), max(b, d) - min(a, c)
                total += (b - a) * (common + min(extent - common, common, (b - a) // 2, (d - c) // 2)) / extent
    return total / weight


def upper_limits(true: States, members: States) -> tuple[float, float]:
    """Q3 of the best member, and of whichever member is right at each residue."""
    right = members == true
    return float(right.mean(1).max()), float(np.mean(right.any(0)))
