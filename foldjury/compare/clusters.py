"""Group models by their similarity."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
ALIKE = 0.6  # mean S-score over the larger of two models


def alike(similarity: Floats, sizes: Floats) -> NDArray[np.bool_]:
    """Both are shares of the target's length."""
    return np.stack([row >= ALIKE * np.maximum(sizes, size) for row, size in zip(similarity, sizes, strict=True)])


def cluster(similarity: Floats, sizes: Floats, order: NDArray[np.int64]) -> tuple[NDArray[np.int64], list[int]]:
    """Daura et al. (1999): the model with most neighbours takes them, and so on. Ties go to the better model."""
    near = alike(similarity, sizes)[np.ix_(order, order)]
    np.fill_diagonal(near, True)
    clusters, counts, centres = np.zeros(len(order), np.int64), near.sum(1), list[int]()
    while not clusters.all():
        centre = int(np.argmax(counts * (clusters == 0)))
        members = np.flatnonzero(near[centre] & (clusters == 0))
        # Any of a tight cluster has all of it for neighbours; the most central stands for it.
        centrality = [similarity[order[member], order[members]].sum() for member in members]
        centres.append(int(order[members[np.argmax(centrality)]]))
        clusters[members] = len(centres)
        counts -= near[members].sum(0)
    return clusters, centres
