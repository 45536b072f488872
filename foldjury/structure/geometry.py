"""Quantities derived from a backbone."""

import numpy as np
from numpy.typing import NDArray

from foldjury.simd import kernel

# Upper edges in Å of the bins for distances between CB atoms. A last bin holds the rest.
DISTANCE_EDGES = np.array([5, 6, 7, 8, 9, 10, 11, 12, 13.5, 15, 17], np.float32)
DISTANCE_BINS = len(DISTANCE_EDGES) + 1
CONTACT_BINS = 4  # under 8 Å
PEPTIDE_LIMIT = 2.0  # Å from C to the next N


def beta_carbons(backbone: NDArray[np.float32]) -> NDArray[np.float32]:
    """Ideal CB positions, for glycine too. The coefficients are trRosetta's (Yang et al. 2020)."""
    before, after = backbone[:, 1] - backbone[:, 0], backbone[:, 2] - backbone[:, 1]
    offset = -0.58273431 * np.cross(before, after) + 0.56802827 * before - 0.54067466 * after
    return (backbone[:, 1] + offset).astype(np.float32)


@kernel
def _bin_distances(xs: NDArray[np.float32], ys: NDArray[np.float32], zs: NDArray[np.float32]) -> NDArray[np.uint8]:
    bins = np.empty((len(xs), len(xs)), np.uint8)
    for i in range(len(xs)):
        x, y, z, row = xs[i], ys[i], zs[i], bins[i]
        for j in range(len(xs)):
            square, count = (xs[j] - x) ** 2 + (ys[j] - y) ** 2 + (zs[j] - z) ** 2, 0
            for k in range(DISTANCE_BINS - 1):
                count += square > DISTANCE_EDGES[k] ** 2
            row[j] = count
    return bins


def distance_bins(backbone: NDArray[np.float32]) -> NDArray[np.uint8]:
    """The bin of the distance between every two CB atoms."""
    return _bin_distances(*np.ascontiguousarray(beta_carbons(backbone).T))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), np.float32(1e-6))


def dihedral(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    """In radians, over any leading axes."""
    first, second = np.cross(b - a, c - b), np.cross(c - b, d - c)
    return np.arctan2((np.cross(first, second) * unit(c - b)).sum(-1), (first * second).sum(-1))


def torsions(backbone: np.ndarray) -> np.ndarray:
    """(..., residues, 2): phi and psi, NaN where the neighbour is absent or not bonded."""
    n, ca, c = (backbone[..., atom, :] for atom in range(3))
    before, after = (..., slice(None, -1), slice(None)), (..., slice(1, None), slice(None))
    bonded = np.linalg.norm(c[before] - n[after], axis=-1) < PEPTIDE_LIMIT
    angles = np.full((*backbone.shape[:-2], 2), np.nan, np.float32)
    angles[..., 1:, 0] = np.where(bonded, dihedral(c[before], n[after], ca[after], c[after]), np.nan)
    angles[..., :-1, 1] = np.where(bonded, dihedral(n[before], ca[before], c[before], n[after]), np.nan)
    return angles


def trace_beta_carbons(ca: NDArray[np.float32]) -> NDArray[np.float32]:
    """CB positions to within about half an Å from CA traces alone; the CA itself at an end or a gap."""
    before, after = unit(ca[..., 1:-1, :] - ca[..., :-2, :]), unit(ca[..., 2:, :] - ca[..., 1:-1, :])
    cb = ca.copy()
    cb[..., 1:-1, :] += np.nan_to_num(1.2 * unit(before - after) - 0.8 * unit(np.cross(before, after)))
    return cb
