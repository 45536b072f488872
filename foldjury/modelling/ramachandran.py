"""Which backbone torsions each kind of residue takes. `foldjury train stereochemistry` makes the table."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldjury.structure.alphabet import encode

DATA = Path(__file__).with_name("data")
GENERAL, BRANCHED, BEFORE_PROLINE, PROLINE, GLYCINE = range(CLASSES := 5)
CELLS = 72  # of the table, along phi and along psi, from 0°
# Tracing and prediction use a coarser grid, whose points are called states.
STEPS = 18
STATES = STEPS * STEPS
STATE_ANGLES = np.stack(np.divmod(np.arange(STATES), STEPS), 1) * (2 * np.pi / STEPS)


def residue_classes(codes: NDArray[np.uint8]) -> NDArray[np.int64]:
    glycine, proline = codes == encode("G"), codes == encode("P")
    kinds = [glycine, proline, np.r_[proline[1:], False], np.isin(codes, encode("IV"))]
    return np.select(kinds, [GLYCINE, PROLINE, BEFORE_PROLINE, BRANCHED], GENERAL)


@cache
def energies() -> NDArray[np.float32]:
    """(CLASSES, CELLS, CELLS): -log density, shifted so that the favoured 98% of residues lie below zero."""
    return np.load(DATA / "ramachandran.npy").astype(np.float32)


def state_energies(codes: NDArray[np.uint8]) -> NDArray[np.float32]:
    """(residues, STATES)."""
    return energies()[:, :: CELLS // STEPS, :: CELLS // STEPS].reshape(CLASSES, STATES)[residue_classes(codes)]


def torsion_energies(codes: NDArray[np.uint8], angles: np.ndarray) -> NDArray[np.float32]:
    """Of each residue's phi and psi; infinite where either is unknown."""
    cells = np.rint(np.nan_to_num(angles) * CELLS / (2 * np.pi)).astype(int) % CELLS
    return np.where(np.isnan(angles).any(1), np.inf, energies()[residue_classes(codes), *cells.T])


def state_shares(angles: np.ndarray) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """(..., 4) twice: the states around each phi and psi, and their bilinear weights, which are zero for NaN."""
    whole, part = np.divmod(np.nan_to_num(angles) * (STEPS / (2 * np.pi)), 1)
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    cells = (whole[..., None, :].astype(np.int64) + corners) % STEPS
    shares = np.abs(1 - corners - part[..., None, :]).prod(-1) * ~np.isnan(angles).any(-1, keepdims=True)
    return cells @ [STEPS, 1], shares.astype(np.float32)
