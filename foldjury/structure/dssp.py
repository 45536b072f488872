"""Secondary structure from backbone hydrogen bonds, after Kabsch and Sander (1983)."""

import numpy as np
from numpy.typing import NDArray

from foldjury.simd import helper, kernel
from foldjury.structure.alphabet import DSSP_STATES
from foldjury.structure.coordinates import breaks

Floats = NDArray[np.float32]
H, G, PI, E, B, T, S, COIL = range(len(DSSP_STATES))
COUPLING = 27.888  # kcal/mol Å
BOND_ENERGY = -0.5
BEND = np.cos(np.radians(70))


@helper
def _distance(a: Floats, b: Floats) -> float:
    return max(np.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2), 0.5)


@kernel
def _bonds(backbone: Floats, hydrogens: Floats, donors: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """[i, j]: the C=O of i is one of the two best partners of the N-H of j."""
    n = len(backbone)
    bonded = np.zeros((n, n), np.bool_)
    for j in np.flatnonzero(donors):
        nitrogen, hydrogen = backbone[j, 0], hydrogens[j]
        first, second = (BOND_ENERGY, -1), (BOND_ENERGY, -1)
        for i in range(n):
            if i != j and i != j - 1 and abs(backbone[i, 1, 0] - backbone[j, 1, 0]) < 9:
                c, o = backbone[i, 2], backbone[i, 3]
                energy = 1 / _distance(o, nitrogen) + 1 / _distance(c, hydrogen)
                found = (COUPLING * (energy - 1 / _distance(o, hydrogen) - 1 / _distance(c, nitrogen)), i)
                if found[0] < first[0]:
                    first, second = found, first
                elif found[0] < second[0]:
                    second = found
        for _, i in (first, second):
            if i >= 0:
                bonded[i, j] = True
    return bonded


def _strands(bonded: NDArray[np.bool_], piece: NDArray[np.int64], states: NDArray[np.uint8]) -> None:
    before, here, after = slice(None, -2), slice(1, -1), slice(2, None)
    parallel = bonded[before, here] & bonded[here, after].T
    mutual = (bonded[here, here] & bonded[here, here].T) | (bonded[before, after] & bonded[before, after].T)
    whole = piece[before] == piece[after]
    for bridges, direction in ((parallel | parallel.T, 1), (mutual, -1)):
        i, j = np.nonzero(bridges)
        kept = (j - i > 2) & whole[i] & whole[j]
        i, j = i[kept] + 1, j[kept] + 1
        for partners in (i, j):
            states[partners] = np.minimum(states[partners], B)
        # Bridges join into a ladder across a bulge of at most one residue on one strand and four on the other.
        steps = i - i[:, None], direction * (j - j[:, None])
        short, long = np.minimum(*steps), np.maximum(*steps)
        for a, b in np.argwhere((short >= 0) & (long > 0) & (short < 3) & (long < 6)):
            if piece[i[a]] == piece[i[b]] and piece[j[a]] == piece[j[b]]:
                states[i[a] : i[b] + 1] = states[min(j[a], j[b]) : max(j[a], j[b]) + 1] = E


def assign_dssp(backbone: Floats, prolines: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Indices into DSSP_STATES."""
    n, ca = len(backbone), backbone[:, 1]
    starts = np.r_[True, breaks(ca)]
    carbonyl = np.roll(backbone[:, 2] - backbone[:, 3], 1, 0)
    hydrogens = backbone[:, 0] + carbonyl / np.maximum(
        np.linalg.norm(carbonyl, axis=1, keepdims=True), np.float32(1e-6)
    )
    bonded, piece = _bonds(np.array(backbone), hydrogens, ~starts & ~prolines), np.cumsum(starts)
    states = np.full(n, COIL, np.uint8)
    _strands(bonded, piece, states)

    turns = {span: bonded.diagonal(span) & (piece[span:] == piece[:-span]) for span in (3, 4, 5)}
    # A pi helix takes residues from an alpha helix, as in DSSP since version 2.1.
    for span, state, yields in ((4, H, range(COIL)), (3, G, [G]), (5, PI, [PI, H])):
        for i in np.flatnonzero(turns[span][1:] & turns[span][:-1]) + 1:
            if set(states[i : i + span].tolist()) <= {COIL, *yields}:
                states[i : i + span] = state
    for span, turn in turns.items():
        inside = (np.flatnonzero(turn)[:, None] + np.arange(1, span)).ravel()
        states[inside] = np.minimum(states[inside], T)
    inward, outward = ca[2:-2] - ca[:-4], ca[4:] - ca[2:-2]
    bent = (inward * outward).sum(1) < BEND * np.linalg.norm(inward, axis=1) * np.linalg.norm(outward, axis=1)
    states[2:-2][bent & (piece[4:] == piece[:-4]) & (states[2:-2] == COIL)] = S
    return states
