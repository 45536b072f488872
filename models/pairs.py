"""Find, for each training query, templates of the same fold, and superpose them."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray

from foldjury.align.codebook import fit_codebook, quantise, score_tables
from foldjury.align.scan import STAGES, scan
from foldjury.compare.alignment import align_structures
from foldjury.compare.measures import similarity
from foldjury.features.environment import environment
from foldjury.features.profile import contrast, smooth
from foldjury.files import staged_file
from foldjury.library.format import Library, unpack_profile
from foldjury.models.workspace import Workspace

MAX_TEMPLATE_LENGTH = 360
CANDIDATES = 28
SHARD = 200
PROFILE_WEIGHT, SHAPE_WEIGHT, SHIFT = 2.0, 0.2, -0.15
GAPS = (3.0, 0.2)
PAIR = np.dtype([("query", "i4"), ("template", "i4"), ("tm", "f4"), ("identity", "f4"), ("matrix", "f4", (3, 4))])


def _shape(library: Library, chain: int) -> NDArray[np.float32]:
    """Each residue's local geometry, and where its contacts lie, before and after it in the chain."""
    rows = library.rows(chain)
    nodes, _, edges = environment(library.backbone[rows], library.dssp[rows], library.burial[rows])
    near, after, far = edges[..., 10], edges[..., 11] > 0, edges[..., 13] > 0.3
    classes = np.stack([after & far, after & ~far, ~after & far, ~after & ~far], 1) * near[:, None]
    return np.hstack([nodes, (classes @ edges[..., [0, 1, 2, 7, 10]]).reshape(len(nodes), -1)])


def descriptor(workspace: Workspace) -> Callable[[int], NDArray[np.float32]]:
    """Vectors whose dot product rewards like profiles and like surroundings."""
    library = workspace.library
    sample = np.concatenate([_shape(library, chain) for chain in workspace.training_queries[:300]])
    mean, spread = sample.mean(0), sample.std(0) + 0.3
    variances, axes = np.linalg.eigh(np.cov(((sample - mean) / spread).T))
    # Half-way whitening, or helix against helix would drown all else.
    mix = (axes[:, -24:] / variances[-24:] ** 0.35 / spread[:, None]).astype(np.float32)

    def describe(chain: int) -> NDArray[np.float32]:
        profile = contrast(smooth(unpack_profile(library.profile[library.rows(chain)])))
        return np.hstack([PROFILE_WEIGHT * profile, SHAPE_WEIGHT * (_shape(library, chain) - mean) @ mix])

    return describe


def superposed(library: Library, query: int, template: int) -> tuple:
    x, y = library.ca(template), library.ca(query)
    t, q = align_structures(x, y, 4.0).T
    found = similarity(x[t], y[q], len(y), starts=1)
    identity = np.mean(library.sequence[library.rows(template)][t] == library.sequence[library.rows(query)][q])
    return query, template, found.tm_score, identity, found.matrix


def mine_pairs(workspace: Workspace) -> None:
    queries = workspace.validation_queries + workspace.training_queries
    shards = {first: workspace.cache / "pairs" / f"{first:05}.npy" for first in range(0, len(queries), SHARD)}
    if not (shards := {first: shard for first, shard in shards.items() if not shard.exists()}):
        return
    library, describe = workspace.library, descriptor(workspace)
    templates = np.array([c for c in workspace.training_templates if library.lengths[c] <= MAX_TEMPLATE_LENGTH])
    codebook = fit_codebook(torch.from_numpy(np.concatenate([describe(c) for c in templates[::20]])))
    codes = np.zeros((len(library.sequence), STAGES), np.uint8)
    for chain in templates:
        codes[library.rows(chain)] = quantise(torch.from_numpy(describe(chain)), codebook)
    cluster = np.zeros(len(library), int)
    for number, chains in enumerate(workspace.clusters("server")):
        cluster[chains] = number

    for first, shard in shards.items():
        found = []
        for query in queries[first : first + SHARD]:
            scores = scan(score_tables(describe(query), codebook, SHIFT), codes, library.offsets, templates, GAPS)
            ranked = templates[np.argsort(-scores / np.log(library.lengths[templates]))[:600]]
            # One template from each other cluster.
            ranked = ranked[np.sort(np.unique(cluster[ranked], return_index=True)[1])]
            found += [superposed(library, query, t) for t in ranked[cluster[ranked] != cluster[query]][:CANDIDATES]]
        with staged_file(shard) as path:
            np.save(path, np.array(found, PAIR))
        workspace.report(f"pairs: {min(first + SHARD, len(queries))} of {len(queries)} queries")


def load_pairs(workspace: Workspace) -> np.ndarray:
    return np.concatenate([np.load(shard) for shard in sorted((workspace.cache / "pairs").glob("[0-9]*.npy"))])
