"""Quantities derived from a backbone."""

import numpy as np
from numpy.typing import NDArray

from foldjury.simd import kernel

# Upper edges in Å of the bins for distances between CB atoms. A last bin holds the rest.
DISTANCE_EDGES = np.array([5, 6, 7, 8, 9, 10, 11, 12, 13.5, 15, 17], np.float32)
DISTANCE_BINS = len(DISTANCE_EDGES) + 1
CONTACT_BINS = 4  # under 8 Å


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
