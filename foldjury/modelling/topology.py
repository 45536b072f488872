"""The energy terms that keep a chain's bonds, angles, planes and hands right."""

from functools import cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from foldjury.modelling import ramachandran
from foldjury.modelling.energy import Floats, Indices, Terms
from foldjury.modelling.residues import (
    CA,
    CB,
    ELEMENTS,
    GAMMA,
    OXT,
    OXYGEN,
    PROLINE,
    RECIPES,
    SLOTS,
    C,
    N,
    next_peptide,
    with_side_chains,
)
from foldjury.structure.geometry import dihedral

BOND, ANGLE, PLANE, OMEGA, CHI = 120.0, 45.0, 30.0, 40.0, 3.0
RADII = {"C": 1.62, "N": 1.4, "O": 1.3, "S": 1.65, "": 0.0}
NEXT_N, NEXT_CA, DELTA = SLOTS + N, SLOTS + CA, GAMMA + 1
PROLINE_PUCKER = np.radians([28, -35, 0, 0])


@cache
def _residue(code: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Springs (two slots, length, stiffness), dihedrals (four slots, angle, stiffness), and bonds to N and to C.

    They are measured on an ideal residue and the start of the next. A NaN angle is a chi.
    """
    peptide, chi = (
        next_peptide(np.radians(-65), np.radians(140), np.pi),
        PROLINE_PUCKER if code == PROLINE else [3.1] * 4,
    )
    atoms = np.r_[with_side_chains(np.array([code], np.uint8), peptide[None, 1:5], np.array([chi]))[0], peptide[5:]]
    distances = np.linalg.norm(atoms[:, None] - atoms, axis=2)
    bonded = (distances < 1.9) & (distances > 0)
    # However near they come in this conformation, these have no bond to the side chain, nor OXT to the next residue.
    others = [C, OXYGEN, OXT, NEXT_N, NEXT_CA] + [N] * (code != PROLINE)
    bonded[GAMMA:OXT, others] = bonded[others, GAMMA:OXT] = bonded[OXT, NEXT_N:] = bonded[NEXT_N:, OXT] = False
    springs = [(a, b, distances[a, b], BOND) for a, b in np.argwhere(np.triu(bonded))]
    corners = [(k, *ends) for k, row in enumerate(bonded) for ends in combinations(np.flatnonzero(row), 2)]
    springs += [(a, b, distances[a, b], BOND if (a, b) == (OXYGEN, NEXT_N) else ANGLE) for _, a, b in corners]
    planes = [(a, *np.flatnonzero(bonded[k])[:1], k, b) for k, a, b in corners if bonded[k, :a].sum() == 1]
    planes += [
        (*RECIPES.parents[code, k], k) for k in range(GAMMA, OXT) if ELEMENTS[code, k] and not RECIPES.chi[code, k]
    ]
    dihedrals = [(*slots, dihedral(*atoms[list(slots)]), PLANE) for slots in planes]
    turning = np.flatnonzero((RECIPES.chi[code] > 0) & (RECIPES.geometry[code, :, 2] == 0))
    dihedrals += [(*RECIPES.parents[code, k], k, np.nan, CHI) for k in turning]
    reached = [np.linalg.matrix_power(bonded | np.eye(len(atoms), dtype=bool), k)[:SLOTS, [N, C]] for k in range(9)]
    return np.array(springs), np.array(dihedrals), (~np.array(reached)).sum(0)


def dihedral_values(angles: np.ndarray, stiffness: np.ndarray | float) -> Floats:
    return (np.stack([np.cos(angles), np.sin(angles)], 1) * np.reshape(stiffness, (-1, 1))).astype(np.float32)


@cache
def _torsion_tables() -> Floats:
    # Gentle among the favoured torsions, where the evidence should decide, and steep from just inside their edge.
    energies = ramachandran.energies()
    return 0.3 * energies + 1.2 * np.logaddexp(0, 2 * energies + 2) / 2


class Topology:
    """A chain with the atoms `present` (residues, SLOTS), which it numbers in that order."""

    def __init__(self, codes: NDArray[np.uint8], present: NDArray[np.bool_]) -> None:
        self.codes, self.present = codes, present
        self.numbers = np.where(present, np.cumsum(present).reshape(present.shape) - 1, -1).astype(np.int32)

    def _rows(self, tables: list[tuple[np.ndarray, np.ndarray]], width: int) -> tuple[Indices, np.ndarray]:
        """Each table's rows for each of its residues, less those that name an absent atom."""
        numbers = np.r_[self.numbers.ravel(), np.full(SLOTS, -1, np.int32)]
        slots = np.concatenate([np.add.outer(SLOTS * at, rows[:, :width]).reshape(-1, width) for at, rows in tables])
        values = np.concatenate([np.tile(rows[:, width:], (len(at), 1)) for at, rows in tables])
        kept = (atoms := numbers[slots.astype(int)]).min(1) >= 0
        return atoms[kept], values[kept]

    def terms(self, x: Floats, cis: NDArray[np.bool_], classes: NDArray[np.int64], repulsion: float) -> Terms:
        """Each chi is held near its value in `x`. `cis` is for the bond after each residue."""
        codes, before_proline = self.codes, np.flatnonzero(self.codes[1:] == PROLINE)
        kinds = [(np.flatnonzero(codes == code), _residue(code)) for code in set(codes.tolist())]
        springs = [(at, kind[0]) for at, kind in kinds] + [
            (before_proline, np.array([[C, SLOTS + DELTA, 2.47, ANGLE]]))
        ]
        dihedrals = [(at, kind[1]) for at, kind in kinds]
        dihedrals += [(before_proline, np.array([[C, NEXT_CA, NEXT_N, SLOTS + DELTA, np.pi, PLANE / 2]]))]
        for chosen, omega in ((cis, 0), (~cis, np.pi)):
            dihedrals.append((np.flatnonzero(chosen), np.array([[CA, C, NEXT_N, NEXT_CA, omega, OMEGA]])))
        (pairs, lengths), (quads, values) = self._rows(springs, 2), self._rows(dihedrals, 4)
        free = np.isnan(values[:, 0])
        values[free, 0] = dihedral(*x[quads[free].T])
        groups = np.empty((*self.present.shape, 3), np.int32)
        groups[..., 0] = np.arange(len(codes))[:, None]
        for at, kind in kinds:
            groups[at, :, 1:] = kind[2]
        numbers = self.numbers
        return Terms(
            radii=np.vectorize(RADII.get, [np.float32])(ELEMENTS)[codes][self.present],
            groups=groups[self.present],
            repulsion=repulsion,
            springs=pairs,
            spring_values=lengths.astype(np.float32),
            dihedrals=quads,
            dihedral_values=dihedral_values(*values.T),
            torsions=np.c_[numbers[:-2, C], numbers[1:-1, : C + 1], numbers[2:, N], classes[1:-1]].astype(np.int32),
            torsion_tables=_torsion_tables(),
        )


def backbone_topology(length: int) -> Topology:
    """N, CA, C, O and CB for every residue."""
    return Topology(np.zeros(length, np.uint8), np.tile(np.arange(SLOTS) <= CB, (length, 1)))
