"""The heavy atoms of each amino acid, and their ideal geometry (after Engh and Huber 2001)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldjury.structure.alphabet import AMINO_ACIDS
from foldjury.structure.geometry import beta_carbons, unit

N, CA, C, OXYGEN, CB, GAMMA = range(6)
SLOTS = 15
OXT = SLOTS - 1
N_CA, CA_C, C_N, C_O = 1.459, 1.525, 1.33, 1.231
AT_N, AT_CA, AT_C, CA_C_O = np.radians([121.7, 111.0, 116.6, 120.5])

_RING = (
    "CG N CA CB 1.51 113.8 1; CD1 CA CB CG 1.39 120.7 2; CD2 CA CB CG 1.39 120.7 2+180; CE1 CB CG CD1 1.39 120.8 +180; "
)
_RING += "CE2 CB CG CD2 1.39 120.8 +180; CZ CG CD1 CE1 1.385 120.0 +0"
_LONG = "CG N CA CB 1.52 113.8 1; CD CA CB CG 1.52 112.0 2; "
# An atom; three that place it; its bond to the last of those; the angle; the dihedral, as a chi's number and an offset.
SIDE_CHAINS = {
    "C": "SG N CA CB 1.81 113.8 1",
    "D": "CG N CA CB 1.52 113.0 1; OD1 CA CB CG 1.25 119.0 2; OD2 CA CB CG 1.25 118.2 2+180",
    "E": _LONG + "OE1 CB CG CD 1.25 119.0 3; OE2 CB CG CD 1.25 118.0 3+180",
    "F": _RING,
    "H": "CG N CA CB 1.50 113.7 1; ND1 CA CB CG 1.38 122.7 2; CD2 CA CB CG 1.355 131.1 2+180; "
    "CE1 CB CG ND1 1.32 109.2 +180; NE2 CB CG CD2 1.375 107.1 +180",
    "I": "CG1 N CA CB 1.53 110.4 1; CG2 N CA CB 1.53 110.6 1+237; CD1 CA CB CG1 1.515 113.9 2",
    "K": _LONG + "CE CB CG CD 1.52 111.6 3; NZ CG CD CE 1.49 111.9 4",
    "L": "CG N CA CB 1.53 116.1 1; CD1 CA CB CG 1.52 110.7 2; CD2 CA CB CG 1.52 110.7 2+123",
    "M": "CG N CA CB 1.52 113.8 1; SD CA CB CG 1.81 112.7 2; CE CB CG SD 1.79 100.7 3",
    "N": "CG N CA CB 1.515 112.7 1; OD1 CA CB CG 1.23 120.8 2; ND2 CA CB CG 1.33 116.5 2+180",
    "P": "CG N CA CB 1.495 104.2 1; CD CA CB CG 1.505 104.8 2",
    "Q": _LONG + "OE1 CB CG CD 1.23 120.8 3; NE2 CB CG CD 1.33 116.5 3+180",
    "R": _LONG + "NE CB CG CD 1.46 111.7 3; CZ CG CD NE 1.33 124.6 4; NH1 CD NE CZ 1.33 120.6 +0; "
    "NH2 CD NE CZ 1.33 119.6 +180",
    "S": "OG N CA CB 1.417 110.9 1",
    "T": "OG1 N CA CB 1.43 109.2 1; CG2 N CA CB 1.525 111.1 1+240",
    "V": "CG1 N CA CB 1.525 110.6 1; CG2 N CA CB 1.525 110.3 1+123",
    "W": "CG N CA CB 1.50 113.9 1; CD1 CA CB CG 1.365 127.0 2; CD2 CA CB CG 1.433 126.7 2+180; "
    "NE1 CB CG CD1 1.375 110.2 +180; CE2 CB CG CD2 1.41 107.2 +180; CE3 CB CG CD2 1.40 133.9 +0; "
    "CZ2 CG CD2 CE2 1.395 122.4 +180; CZ3 CG CD2 CE3 1.385 118.7 +180; CH2 CD2 CE2 CZ2 1.37 117.5 +0",
    "Y": _RING + "; OH CD1 CE1 CZ 1.377 119.9 +180",
}
TYPES = AMINO_ACIDS + "X"  # an unknown residue is built as alanine
GLYCINE, PROLINE, CYSTEINE = (TYPES.index(letter) for letter in "GPC")


class Recipes(NamedTuple):
    """(types, SLOTS, ...): how each side-chain atom is placed."""

    names: NDArray[np.str_]  # empty where there is no atom
    parents: NDArray[np.int64]
    geometry: NDArray[np.float64]  # bond, angle and offset
    chi: NDArray[np.int64]  # from 1; 0 if the dihedral is fixed


def _recipes() -> Recipes:
    shape = (len(TYPES), SLOTS)
    recipes = Recipes(np.full(shape, "", "U3"), np.zeros((*shape, 3), int), np.zeros((*shape, 3)), np.zeros(shape, int))
    for code, letter in enumerate(TYPES):
        names = ["N", "CA", "C", "O", "CB"][: 4 if code == GLYCINE else 5]
        for slot, row in enumerate(SIDE_CHAINS[letter].split("; ") if letter in SIDE_CHAINS else (), GAMMA):
            name, *parents, bond, angle, torsion = row.split()
            chi, _, offset = torsion.partition("+")
            recipes.parents[code, slot], recipes.chi[code, slot] = [names.index(p) for p in parents], int(chi or 0)
            recipes.geometry[code, slot] = float(bond), *np.radians([float(angle), float(offset or 0)])
            names.append(name)
        recipes.names[code, : len(names)], recipes.names[code, OXT] = names, "OXT"
    return recipes


RECIPES = _recipes()
ELEMENTS = RECIPES.names.astype("U1")


def place(a: np.ndarray, b: np.ndarray, c: np.ndarray, *geometry: np.ndarray | float) -> np.ndarray:
    """The atom that follows a, b and c with a bond, an angle and a dihedral."""
    bond, angle, torsion = (np.asarray(value)[..., None] for value in geometry)
    along = unit(c - b)
    normal = unit(np.cross(b - a, along))
    across = np.cos(torsion) * np.cross(normal, along) + np.sin(torsion) * normal
    return c + bond * (np.sin(angle) * across - np.cos(angle) * along)


def with_side_chains(codes: NDArray[np.uint8], backbone: np.ndarray, chi: np.ndarray) -> NDArray[np.float32]:
    """(residues, SLOTS, 3), NaN where a residue has no atom. `chi` is (residues, 4). Every residue gets an OXT."""
    atoms = np.full((len(codes), SLOTS, 3), np.nan, np.float32)
    atoms[:, :CB], atoms[:, CB] = backbone, beta_carbons(backbone)
    atoms[:, OXT] = place(backbone[:, OXYGEN], backbone[:, CA], backbone[:, C], 1.25, np.radians(117), np.pi)
    # Proline's ring pulls its CB towards N.
    n, ca, c = backbone[codes == PROLINE, :3].transpose(1, 0, 2)
    atoms[codes == PROLINE, CB] = place(c, n, ca, 1.53, np.radians(103.2), np.radians(-118.5))
    angles = np.c_[np.zeros(len(codes)), chi]
    for slot in range(GAMMA, OXT):
        rows = np.flatnonzero(RECIPES.names[codes, slot])
        own = codes[rows], slot
        (bond, angle, offset), parents = RECIPES.geometry[own].T, atoms[rows, RECIPES.parents[own].T]
        atoms[rows, slot] = place(*parents, bond, angle, offset + angles[rows, RECIPES.chi[own]])
    atoms[codes == GLYCINE, CB] = np.nan
    return atoms


def next_peptide(phi: np.ndarray, psi: np.ndarray, omega: float) -> NDArray[np.float64]:
    """(..., 7, 3): the previous C; N, CA, C and O; and the next N and CA. CA is the origin, and N lies along -x."""
    n, ca = np.array([-N_CA, 0, 0]), np.zeros(3)
    before = n + C_N * np.array([np.cos(AT_N), np.sin(AT_N), 0])
    c = place(before, n, ca, CA_C, AT_CA, phi)
    next_n, o = place(n, ca, c, C_N, AT_C, psi), place(n, ca, c, C_O, CA_C_O, psi + np.pi)
    return np.stack(np.broadcast_arrays(before, n, ca, c, o, next_n, place(ca, c, next_n, N_CA, AT_N, omega)), -2)
