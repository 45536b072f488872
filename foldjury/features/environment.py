"""The surroundings of each template residue, from its backbone alone."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldjury.simd import helper, kernel
from foldjury.structure.alphabet import DSSP_STATES
from foldjury.structure.geometry import beta_carbons, unit

Floats = NDArray[np.float32]
NEIGHBOURS = 12
NEAREST_IN_SEQUENCE = 4  # closer residues are described by SPANS
SPANS = (-12, -8, -5, -4, -3, -2, 2, 3, 4, 5, 8, 12)
SHELLS = (8.0, 13.0)
NODE_FEATURES = len(SPANS) + 2 * len(SHELLS) + 6 + len(DSSP_STATES) + 1
EDGE_FEATURES = 14


class Environment(NamedTuple):
    nodes: Floats  # (residues, NODE_FEATURES)
    neighbours: NDArray[np.int64]  # (residues, NEIGHBOURS)
    edges: Floats  # (residues, NEIGHBOURS, EDGE_FEATURES)


@helper
def _along(frame: Floats, axis: int, vectors: Floats, j: int) -> float:
    return frame[axis, 0] * vectors[j, 0] + frame[axis, 1] * vectors[j, 1] + frame[axis, 2] * vectors[j, 2]


@kernel
def _describe(
    ca: Floats, cb: Floats, frames: Floats, nodes: Floats, neighbours: NDArray[np.int64], edges: Floats
) -> None:
    n = len(ca)
    xs, ys, zs = cb[:, 0].copy(), cb[:, 1].copy(), cb[:, 2].copy()
    sides, chains = frames[:, 0].copy(), frames[:, 1].copy()
    squares, nearest = np.empty(n, np.float32), np.empty(NEIGHBOURS, np.float32)
    for i in range(n):
        frame, node, near = frames[i], nodes[i], neighbours[i]
        for k, span in enumerate(SPANS):
            j = min(max(i + span, 0), n - 1)
            distance = np.sqrt((ca[i, 0] - ca[j, 0]) ** 2 + (ca[i, 1] - ca[j, 1]) ** 2 + (ca[i, 2] - ca[j, 2]) ** 2)
            node[k] = 2 * min(distance / abs(span), 4.0) - 4.5 if j == i + span else 0.0
        # Where the neighbours in the chain lie gives the local handedness.
        for k, j in enumerate((max(i - 2, 0), min(i + 2, n - 1))):
            for axis in range(3):
                offset = _along(frame, axis, ca, j) - _along(frame, axis, ca, i)
                node[len(SPANS) + 3 * k + axis] = min(max(offset / 3, -3.0), 3.0)
        for j in range(n):
            squares[j] = (xs[j] - xs[i]) ** 2 + (ys[j] - ys[i]) ** 2 + (zs[j] - zs[i]) ** 2
        nearest[:], near[:] = 400.0, i
        for j in range(n):
            if squares[j] >= 400.0:
                continue
            below = _along(frame, 0, cb, j) < _along(frame, 0, ca, i)
            for k, shell in enumerate(SHELLS):
                if squares[j] < shell * shell:
                    node[len(SPANS) + 6 + 2 * k + below] += 16 / (shell * shell)
            if abs(i - j) >= NEAREST_IN_SEQUENCE and squares[j] < nearest[-1]:
                k = NEIGHBOURS - 1
                while k > 0 and nearest[k - 1] > squares[j]:
                    nearest[k], near[k], k = nearest[k - 1], near[k - 1], k - 1
                nearest[k], near[k] = squares[j], j
        for k, j in enumerate(near):
            edge, distance = edges[i, k], np.sqrt(nearest[k])
            for axis in range(3):
                edge[axis] = (_along(frame, axis, cb, j) - _along(frame, axis, cb, i)) / 5
                edge[3 + axis], edge[6 + axis] = _along(frame, axis, sides, j), _along(frame, axis, chains, j)
            separation = np.log(max(abs(j - i), 1) / NEAREST_IN_SEQUENCE)
            edge[9], edge[10] = distance / 3 - 3, 2 / (1 + (distance / 6) ** 4)
            edge[11], edge[12], edge[13] = np.sign(j - i), np.sign(j - i) * separation / 2, separation / 2 - 0.5


def environment(backbone: Floats, dssp: NDArray[np.uint8], burial: NDArray[np.uint8]) -> Environment:
    n, ca, cb = len(backbone), np.ascontiguousarray(backbone[:, 1]), beta_carbons(backbone)
    side = unit(cb - ca)
    normal = unit(np.cross(side, backbone[:, 2] - backbone[:, 0]))
    frames = np.stack([side, np.cross(normal, side), normal], 1)
    nodes, edges = np.zeros((n, NODE_FEATURES), np.float32), np.empty((n, NEIGHBOURS, EDGE_FEATURES), np.float32)
    neighbours = np.empty((n, NEIGHBOURS), np.int64)
    _describe(ca, cb, frames, nodes, neighbours, edges)
    nodes[np.arange(n), NODE_FEATURES - 1 - len(DSSP_STATES) + dssp] = 1.5
    nodes[:, -1] = burial / 25 - 2.8
    return Environment(nodes, neighbours, edges)
