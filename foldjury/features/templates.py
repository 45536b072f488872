"""The template tower's reading of a whole library, computed once and memory-mapped."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foldjury.align.codebook import quantise
from foldjury.align.scan import STAGES
from foldjury.features.environment import environment
from foldjury.features.profile import contrast, smooth
from foldjury.features.towers import (
    EMBEDDING_SIZE,
    STRUCTURE_SIZE,
    Batch,
    TemplateTower,
    burial_classes,
    evidence,
)
from foldjury.files import staged_folder
from foldjury.library.format import Library, unpack_profile
from foldjury.threads import thread_map

INDEX_VERSION = 1
STEP = np.float32(1 / 24)  # of the 8-bit vectors and gap costs
BATCH_RESIDUES = 1500  # small enough for the CPU's cache


@dataclass(frozen=True, eq=False)
class TemplateIndex:
    """Rows are the library's residues. The first two hold two gap costs and then the vector; the rest, scan codes."""

    structure: NDArray[np.int8]
    embedding: NDArray[np.int8]
    residue_codes: NDArray[np.uint8]  # amino acid, DSSP state, burial class
    profile_codes: NDArray[np.uint8]
    structure_codes: NDArray[np.uint8]
    embedding_codes: NDArray[np.uint8]


def batches(library: Library, chains: Sequence[int]) -> Iterator[list[int]]:
    numbers = np.cumsum(library.lengths[list(chains)]) // BATCH_RESIDUES
    return (part.tolist() for part in np.split(np.asarray(chains), np.flatnonzero(np.diff(numbers)) + 1) if len(part))


@torch.no_grad()
def read_templates(tower: TemplateTower, library: Library, chains: list[int]) -> dict[str, Tensor]:
    """The chains' residues end to end: the vectors that are scanned, and the gap costs of those that have them."""
    rows, batch = [library.rows(chain) for chain in chains], Batch(library.lengths[chains])
    profiles = [unpack_profile(library.profile[r]) for r in rows]
    known = batch.join([evidence(library.sequence[r], p) for r, p in zip(rows, profiles, strict=True)])
    out = tower(batch, [environment(library.backbone[r], library.dssp[r], library.burial[r]) for r in rows], known)
    real = batch.mask[:, 0] > 0
    return {
        "profile": torch.from_numpy(contrast(smooth(np.concatenate(profiles)))),
        "structure": out.structure.vectors[real],
        "embedding": out.embedding.vectors[real],
        "structure gaps": out.structure.gaps[real],
        "embedding gaps": out.embedding.gaps[real],
    }


def _build(
    folder: Path,
    base: Path,
    library: Library,
    tower: TemplateTower,
    codebooks: dict[str, Tensor],
    advance: Callable[[int], None],
) -> None:
    def create(name: str, kind: type, width: int) -> np.memmap:
        return np.lib.format.open_memmap(folder / f"{name}.npy", "w+", kind, (len(library.sequence), width))

    vectors = {"structure": create("structure", np.int8, 2 + STRUCTURE_SIZE)}
    vectors["embedding"] = create("embedding", np.int8, 2 + EMBEDDING_SIZE)
    codes = {name: create(f"{name}_codes", np.uint8, STAGES) for name in ("residue", *codebooks)}

    def fill(chains: list[int]) -> None:
        rows = slice(library.offsets[chains[0]], library.offsets[chains[-1] + 1])
        read = read_templates(tower, library, chains)
        for name, array in vectors.items():
            array[rows] = (
                (torch.cat([read[f"{name} gaps"], read[name]], 1) / float(STEP)).round().clamp(-127, 127).numpy()
            )
        for name, codebook in codebooks.items():
            codes[name][rows] = quantise(read[name], codebook)
        labels = library.sequence[rows], library.dssp[rows], burial_classes(library.burial[rows])
        codes["residue"][rows, :3] = np.stack(labels, 1)
        advance(len(chains))

    first = 0
    if base.exists():  # the library extends one that is indexed
        for name, array in (vectors | {f"{name}_codes": array for name, array in codes.items()}).items():
            done = np.load(base / f"{name}.npy", mmap_mode="r")
            array[: len(done)] = done
        first = int(np.searchsorted(library.offsets, len(done)))
        advance(first)

    # A batch to each core is faster than all cores on each batch.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        thread_map(fill, batches(library, range(first, len(library))), threads)
    finally:
        torch.set_num_threads(threads)
    for array in (*vectors.values(), *codes.values()):
        array.flush()


def open_index(
    cache: Path,
    library: Library,
    tower: TemplateTower,
    codebooks: dict[str, Tensor],
    weights_digest: str,
    advance: Callable[[int], None],
) -> TemplateIndex:
    """Builds the index if need be, calling `advance` with each number of chains done."""
    digests = library.digest, library.manifest.get("base")
    folder, base = (cache / f"index-{digest}-{weights_digest}-{INDEX_VERSION}" for digest in digests)
    if not folder.exists():
        with staged_folder(folder) as staging:
            _build(staging, base, library, tower, codebooks, advance)
        for outdated in set(cache.glob(f"index-{library.digest}-*")) - {folder}:
            shutil.rmtree(outdated, ignore_errors=True)
    return TemplateIndex(*(np.asarray(np.load(folder / f"{f.name}.npy", mmap_mode="r")) for f in fields(TemplateIndex)))
