"""Side chains: backbone-dependent rotamers (Shapovalov and Dunbrack 2011), chosen by mean-field annealing."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldjury.modelling.energy import Floats, Indices, between, close_pairs, dot
from foldjury.modelling.ramachandran import DATA
from foldjury.modelling.residues import (
    CA,
    CB,
    CYSTEINE,
    ELEMENTS,
    GAMMA,
    OXT,
    PROLINE,
    RECIPES,
    SLOTS,
    TYPES,
    with_side_chains,
)
from foldjury.simd import kernel
from foldjury.structure.geometry import torsions

BINS = 36
ROTAMER_WEIGHT, REPULSION, ATTRACTION, HYDROGEN_BOND, DISULPHIDE = 1.0, 3.0, 0.08, 0.6, 3.0
RADII = {"C": 1.8, "N": 1.6, "O": 1.5, "S": 1.8, "": 0.0}
REACH = 5.0
# A rigid ring or branch often clashes at the rotamer's own angles, and fits a few degrees away.
FLEXIBLE, NUDGE, NUDGE_COST = "FYWHLIM", np.radians(10), 0.5
TEMPERATURES = np.geomspace(4, 0.1, 14)
DONOR, ACCEPTOR, SULPHUR, APOLAR = 1, 2, 4, 8


class Groups(NamedTuple):
    """Rigid sets of atoms. Each residue has its backbone with CB, and then its rotamers."""

    first: NDArray[np.int64]  # each residue's first group, and the end
    starts: NDArray[np.int64]  # each group's first atom, and the end
    centres: Floats
    sizes: Floats
    x: Floats
    radii: Floats
    kinds: NDArray[np.int64]


@cache
def _library() -> tuple[NDArray[np.uint8], NDArray[np.int8], Floats, NDArray[np.int64]]:
    """Rotamers' energies in tenths and chi angles in threes of degrees; each atom's radius and kind."""
    with np.load(DATA / "rotamers.npz") as tables:
        energy, chi = tables["energy"], tables["chi"]
    names = RECIPES.names
    kinds = DONOR * ((ELEMENTS == "N") | np.isin(names, ["OG", "OG1", "OH"])) + ACCEPTOR * (ELEMENTS == "O")
    kinds += SULPHUR * (names == "SG") + APOLAR * np.isin(ELEMENTS, ["C", "S"])
    kinds[TYPES.index("H"), GAMMA:] |= ACCEPTOR * (ELEMENTS[TYPES.index("H"), GAMMA:] == "N")
    kinds[PROLINE, 0] = 0
    return energy, chi, np.vectorize(RADII.get, [np.float32])(ELEMENTS), kinds


@kernel
def _interactions(groups: Groups, neighbours: Indices, strengths: tuple) -> tuple[Indices, Floats]:
    """The pairs of groups that feel each other, and their energies."""
    first, starts, centres, sizes, x, radii, kinds = groups
    repulsion, attraction, hydrogen_bond, disulphide = strengths
    found, energies, count = np.empty((1 << 16, 2), np.int32), np.empty(1 << 16, np.float32), 0
    for k in range(len(neighbours)):
        i, j = neighbours[k, 0], neighbours[k, 1]
        while count + (first[i + 1] - first[i]) * (first[j + 1] - first[j]) > len(found):
            found, energies = np.concatenate((found, found)), np.concatenate((energies, energies))
        for g in range(first[i], first[i + 1]):
            for h in range(first[j] + (g == first[i]), first[j + 1]):
                apart, total = between(centres, g, h), 0.0
                if dot(apart, apart) > (sizes[g] + sizes[h] + REACH - 1) ** 2:
                    continue
                for a in range(starts[g], starts[g + 1]):
                    for b in range(starts[h], starts[h + 1]):
                        along = between(x, a, b)
                        if dot(along, along) > REACH * REACH:
                            continue
                        d, touch, both = np.sqrt(dot(along, along)), radii[a] + radii[b], kinds[a] & kinds[b]
                        if both & SULPHUR and d < 3:
                            total += disulphide * (abs(d - 2.05) - 1)
                            continue
                        if (kinds[a] << 1 & kinds[b] | kinds[b] << 1 & kinds[a]) & ACCEPTOR:
                            touch = 2.6
                            total -= hydrogen_bond * max(1 - abs(d - 2.85) / 0.6, 0)
                        elif (kinds[a] | kinds[b]) & SULPHUR:
                            touch -= 0.4
                        if both & APOLAR:
                            total -= attraction * min(REACH - d, 1)
                        if d < touch:
                            total += repulsion * (touch - d) * min(touch - d, 1)
                if total:
                    found[count, 0], found[count, 1], energies[count] = g, h, total
                    count += 1
    return found[:count], energies[:count]


@kernel
def _anneal(first: NDArray[np.int64], own: Floats, pairs: Indices, energies: Floats) -> Floats:
    """Each group's final share of its residue. Shares move half-way each round, or neighbours would flip together."""
    shares, field = np.ones(len(own), np.float32), own.copy()
    for step in range(3 * len(TEMPERATURES)):
        temperature, kept = TEMPERATURES[step // 3], 0.5 if step else 0.0
        for i in range(len(first) - 1):
            lowest, total, rotamers = np.inf, 0.0, range(first[i] + 1, first[i + 1])
            for g in rotamers:
                lowest = min(lowest, field[g])
            for g in rotamers:
                field[g] = np.exp((lowest - field[g]) / temperature)
                total += field[g]
            for g in rotamers:
                shares[g], field[g] = kept * shares[g] + (1 - kept) * field[g] / total, own[g]
        for k in range(len(pairs)):
            field[pairs[k, 0]] += energies[k] * shares[pairs[k, 1]]
            field[pairs[k, 1]] += energies[k] * shares[pairs[k, 0]]
    return shares


def _rotamers(codes: NDArray[np.uint8], backbone: Floats) -> tuple[NDArray[np.int64], np.ndarray, np.ndarray]:
    """The residue, chi angles and energy of every candidate."""
    energy, chi, *_ = _library()
    angles = np.where(np.isnan(found := torsions(backbone)), np.radians([-70, 140]), found)
    cells = (codes % len(energy), *(np.rint((angles.T + np.pi) * BINS / (2 * np.pi)).astype(int) % BINS))
    residues, k = np.nonzero(energy[cells] < 255)
    angles, costs = np.radians(3.0 * chi[cells][residues, k]), ROTAMER_WEIGHT * energy[cells][residues, k] / 10
    varied = np.isin(codes[residues], [TYPES.index(letter) for letter in FLEXIBLE]) & (costs < 3.5 * ROTAMER_WEIGHT)
    nudged = [
        angles[varied] + sign * NUDGE * np.array(way) for sign in (1, -1) for way in ([1, 0, 0, 0], [0, 1.5, 0, 0])
    ]
    costs = np.r_[costs, np.tile(costs[varied] + NUDGE_COST, 4)]
    return np.r_[residues, np.tile(residues[varied], 4)], np.concatenate([angles, *nudged]), costs


def pack(codes: NDArray[np.uint8], backbone: Floats) -> Floats:
    """(residues, SLOTS, 3), NaN where a residue has no atom."""
    n, (*_, radii, kinds), (owners, chi, costs) = len(codes), _library(), _rotamers(codes, backbone)
    order = np.argsort(np.r_[np.arange(n), owners], kind="stable")
    owners, chi, costs = (
        np.r_[np.arange(n), owners][order],
        np.r_[np.zeros((n, 4)), chi][order],
        np.r_[np.zeros(n), costs],
    )
    atoms, slots = with_side_chains(codes[owners], backbone[owners], chi), np.arange(SLOTS)
    members = np.where((order < n)[:, None], slots <= CB, (slots > CB) & (slots < OXT)) & ~np.isnan(atoms[..., 0])
    # Proline's CD is bonded to the backbone, and both its puckers put it in about one place.
    members[codes[owners] == PROLINE, GAMMA + 1] = False
    x, counts, first = atoms[members], members.sum(1), np.r_[np.flatnonzero(order < n), len(order)]
    starts, group = np.r_[0, np.cumsum(counts)], np.nonzero(members)[0]
    centres = (np.add.reduceat(x, starts[:-1]) / counts[:, None]).astype(np.float32)
    sizes = np.maximum.reduceat(np.linalg.norm(x - centres[group], axis=1), starts[:-1])
    groups = Groups(first, starts, centres, sizes, x, radii[codes[owners]][members], kinds[codes[owners]][members])
    extents = np.maximum.reduceat(np.linalg.norm(x - backbone[owners[group], CA], axis=1), starts[first[:-1]])
    apart = np.c_[np.arange(n), np.full((n, 2), 2)].astype(np.int32)
    neighbours = close_pairs(np.ascontiguousarray(backbone[:, CA]), extents, apart, REACH - 2)
    strengths = REPULSION, ATTRACTION, HYDROGEN_BOND, DISULPHIDE
    shares = _anneal(first, costs[order].astype(np.float32), *_interactions(groups, neighbours, strengths))
    shares[first[:-1]] = -1  # a residue without rotamers keeps this group
    packed = atoms[np.lexsort((shares, owners))[first[1:] - 1]]
    packed[:-1, OXT] = np.nan
    return packed


def disulphides(codes: NDArray[np.uint8], atoms: Floats, limit: float) -> list[tuple[int, int]]:
    """Pairs of cysteines whose sulphurs are each other's nearest, and within `limit`."""
    if len(cysteines := np.flatnonzero(codes == CYSTEINE)) < 2:
        return []
    distances = np.linalg.norm(atoms[cysteines, None, GAMMA] - atoms[cysteines, GAMMA], axis=2)
    distances[np.abs(cysteines[:, None] - cysteines) < 3] = np.inf
    nearest = distances.argmin(1)
    mutual = ((a, b) for a, b in enumerate(nearest) if a < b and nearest[b] == a and distances[a, b] < limit)
    return [(int(cysteines[a]), int(cysteines[b])) for a, b in mutual]
