"""Whose agreement counts, and for how much."""

import re

import numpy as np
from numpy.typing import NDArray

from foldjury.compare.lgscore import PCONS
from foldjury.compare.matrix import plain_overlap

Floats = NDArray[np.float32]
# Names that tell the method: CASP's servers and groups, and LiveBench's target.template.method.rank.
NAMED_METHOD = re.compile(
    r"(.+)_(?:TS|AL)\d|(T\d+\w*?TS\d+)_\d|\w+\.\w+\.([A-Za-z][\w-]*|\d+[A-Za-z][\w-]*)\.\d+(?:\.\w+)?$"
)
# Mean S-scores over which two models go from independent to copies: 0.85 Å to 0.5 Å apart.
COPY_RAMP = (0.87, 0.95)
# Different methods do agree that well on an easy target; they are copies only at 0.4 Å.
EXACT_COPY = 0.97


def methods(names: list[str]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """A number for each model's method, and whether its name tells that. If not, it is a method of its own."""
    found = [NAMED_METHOD.match(name.rpartition("/")[2]) for name in names]
    labels = [next(filter(None, m.groups())) if m else f"/{name}" for m, name in zip(found, names, strict=True)]
    return np.unique(labels, return_inverse=True)[1], np.array([bool(m) for m in found])


def independent_weights(ca: Floats, names: list[str], threads: int) -> Floats:
    """One vote for each method, and one for each set of near-copies, shared among its models."""
    (method, named), sizes = methods(names), (~np.isnan(ca[..., 0])).sum(1)
    weights = np.empty(len(ca), np.float32)
    for a, overlap in enumerate(plain_overlap(ca, PCONS.d0_squared, threads)):
        alike = overlap / np.maximum(sizes, sizes[a])
        copies = np.where(named & named[a], alike > EXACT_COPY, np.interp(alike, COPY_RAMP, (0, 1)))
        weights[a] = 1 / np.maximum(copies, method == method[a]).sum()
    return weights
