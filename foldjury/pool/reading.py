"""Read a pool of models and lay them along one sequence."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import gemmi
import numpy as np
from numpy.typing import NDArray

from foldjury.errors import InputError
from foldjury.structure.archives import InputFile, Skipped, read_files
from foldjury.structure.coordinates import Chain, protein_chains, read_entry
from foldjury.structure.matching import Pairs, infer_target, match

Source = str | Path | InputFile
MAX_MODELS = 10_000
MAX_RESIDUES = 5_000
MIN_RESIDUES = 6


class Origin(NamedTuple):
    file: str
    model: int  # from 1, or 0 if it is the file's only one


@dataclass(frozen=True, eq=False)
class ModelPool:
    target: str  # X where no model has a residue
    first_number: int
    names: list[str]
    origins: list[Origin]
    ca: NDArray[np.float32]  # (models, residues, 3), NaN where a model lacks a residue
    chains: list[Chain]
    pairs: list[Pairs]  # of each chain's residues with the target's
    skipped: list[Skipped]
    notes: list[str]


def each_model(sources: Iterable[Source], *, ca_only: bool) -> Iterator[tuple[Origin, gemmi.Model] | Skipped]:
    for file in read_files(sources):
        if isinstance(file, Skipped):
            yield file
            continue
        try:
            models = read_entry(file.data, ca_only=ca_only).models
        except InputError as error:
            yield Skipped(file.name, str(error))
            continue
        for number, model in enumerate(models, 1):
            yield Origin(file.name, number if len(models) > 1 else 0), model


def _names(origins: list[Origin]) -> list[str]:
    """File names, with as many of their folders as it takes to tell them apart."""
    parts = [PurePosixPath(origin.file).parts for origin in origins]
    depths, suffixes = [1] * len(parts), [f"#{origin.model}" if origin.model else "" for origin in origins]
    while True:
        names = ["/".join(p[-depth:]) + suffix for p, depth, suffix in zip(parts, depths, suffixes, strict=True)]
        counts = Counter(names)
        deeper = [depth + (counts[n] > 1 and depth < len(p)) for n, p, depth in zip(names, parts, depths, strict=True)]
        if deeper == depths:
            break
        depths = deeper
    seen = Counter[str]()
    for i, name in enumerate(names):
        seen[name] += 1
        names[i] = (name if seen[name] == 1 else f"{name}~{seen[name]}").encode(errors="replace").decode()
    return names


def read_pool(
    sources: Iterable[Source], sequence: str | None = None, chain: str | None = None, *, ca_only: bool = True
) -> ModelPool:
    read: list[tuple[Origin, list[Chain]]] = []
    skipped = []
    for item in each_model(sources, ca_only=ca_only):
        if isinstance(item, Skipped):
            skipped.append(item)
            continue
        try:
            chains = protein_chains(item[1], chain, ca_only=ca_only)
            if not (chains := [c for c in chains if MIN_RESIDUES <= len(c.sequence) <= MAX_RESIDUES]):
                raise InputError(f"it has no chain of {MIN_RESIDUES} to {MAX_RESIDUES:,} residues")
            read.append((item[0], chains))
        except InputError as error:
            skipped.append(Skipped(item[0].file + (f"#{item[0].model}" if item[0].model else ""), str(error)))
        if len(read) > MAX_MODELS:
            raise InputError(f"the pool has over {MAX_MODELS:,} models")
    if not read:
        raise InputError("no model could be read. " + "; ".join(f"{name}: {cause}" for name, cause in skipped[:5]))

    target = sequence or infer_target([chains[0] for _, chains in read])
    if len(target) > 2 * MAX_RESIDUES:
        raise InputError("the models' residue numbers span too long a sequence; give the target's sequence")
    kept = []
    for name, (origin, chains) in zip(_names([origin for origin, _ in read]), read, strict=True):
        matched = [(each, paired) for each in chains if (paired := match(each, target)) is not None]
        if matched:
            kept.append((name, origin, *max(matched, key=lambda found: len(found[1]))))
        else:
            skipped.append(
                Skipped(name, f"its sequence is unrelated to {'the target' if sequence else 'the other models'}")
            )
    if not kept:
        raise InputError("no model has the target's sequence")
    names, origins, chosen, pairs = (list(column) for column in zip(*kept, strict=True))
    ca = np.full((len(kept), len(target), 3), np.nan, np.float32)
    for row, each, placed in zip(ca, chosen, pairs, strict=True):
        row[placed[:, 1]] = each.ca[placed[:, 0]]
    starts = Counter(int(each.numbers[p[0, 0]] - p[0, 1]) for each, p in zip(chosen, pairs, strict=True))
    notes = []
    if complexes := sum(len(chains) > 1 for _, chains in read):
        used = ", ".join(sorted({repr(each.name) for each in chosen}))
        notes.append(f"{complexes} models have several chains; only {used} was ranked. Choose another with --chain")
    return ModelPool(
        target, 1 if sequence else starts.most_common(1)[0][0], names, origins, ca, chosen, pairs, skipped, notes
    )
