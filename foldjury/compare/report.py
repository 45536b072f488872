"""Every measure of one model against one reference."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from foldjury.compare.alignment import align_structures
from foldjury.compare.lgscore import PAPER, PCONS, lgscore
from foldjury.compare.lgscore2 import lgscore2
from foldjury.compare.measures import lddt, rmsd, similarity, tm_d0
from foldjury.errors import InputError
from foldjury.structure.archives import Skipped, read_files
from foldjury.structure.coordinates import Chain, protein_chains, read_entry
from foldjury.structure.matching import match, spaced_sequence

MAX_RESIDUES = 10_000


@dataclass(frozen=True)
class Comparison:
    """Scores are normalised by the reference's length."""

    model_chain: str
    reference_chain: str
    model_length: int
    reference_length: int
    aligned: int
    identity: float
    rmsd: float
    tm_score: float
    gdt_ts: float
    maxsub: float
    lddt: float
    lgscore: float
    lgscore_pcons: float
    lgscore2: float
    s_score: float
    superposition: list[list[float]]  # [rotation | translation] of the model that gives `tm_score`
    residues: list[dict[str, str | float]]


def _by_sequence(model: Chain, reference: Chain) -> tuple[np.ndarray, np.ndarray] | None:
    """Pairs of residues, and a position for each that shows where residues are missing between them."""
    spaced, layout = spaced_sequence(reference)
    if (pairs := match(model, spaced)) is None:
        return None
    pairs = pairs[np.isin(pairs[:, 1], layout)]
    return np.stack([pairs[:, 0], np.searchsorted(layout, pairs[:, 1])], 1), pairs


def compare_chains(model: Chain, reference: Chain, *, align: bool = False) -> Comparison:
    """Residues are paired by sequence or, with `align`, by structural alignment."""
    length = len(reference.sequence)
    if max(length, len(model.sequence)) > MAX_RESIDUES:
        raise InputError(f"chains of over {MAX_RESIDUES:,} residues are not compared")
    if align:
        pairs = positions = align_structures(model.ca, reference.ca, max(tm_d0(length), 2.0))
    elif found := _by_sequence(model, reference):
        pairs, positions = found
    else:
        raise InputError("the two sequences are not the same protein's; use --align to pair residues by structure")
    if not len(pairs):
        raise InputError("no residues could be paired")
    x, y = model.ca[pairs[:, 0]], reference.ca[pairs[:, 1]]
    placed = np.full_like(reference.ca, np.nan)
    placed[pairs[:, 1]] = x
    overall, local = lddt(placed, reference.ca)
    best, paper, pcons = similarity(x, y, length), lgscore(x, y, positions, PAPER), lgscore(x, y, positions, PCONS)
    ours, theirs = model.labels, reference.labels
    return Comparison(
        *(model.name, reference.name, len(model.sequence), length, len(pairs)),
        identity=float(np.mean([model.sequence[i] == reference.sequence[j] for i, j in pairs])),
        rmsd=rmsd(x, y),
        tm_score=best.tm_score,
        gdt_ts=best.gdt_ts,
        maxsub=best.maxsub,
        lddt=overall,
        lgscore=paper.value,
        lgscore_pcons=pcons.value,
        lgscore2=lgscore2(model.ca, reference.ca),
        s_score=float(pcons.similarity.sum() / length),
        superposition=best.matrix.tolist(),
        residues=[
            {"model": ours[i], "reference": theirs[j], "s_score": round(s, 4), "lddt": round(float(local[j]), 4)}
            for (i, j), s in zip(pairs.tolist(), pcons.similarity.tolist(), strict=True)
        ],
    )


def read_chains(path: str | Path, chain: str | None = None) -> list[Chain]:
    """The protein chains of the first model in one file."""
    files = read_files([path])
    file = next(files, Skipped("", "it holds no file"))
    try:
        if isinstance(file, Skipped) or next(files, None):
            raise InputError(file.cause if isinstance(file, Skipped) else "it holds several files; give one")
        return protein_chains(read_entry(file.data).models[0], chain)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def compare_files(
    model: str | Path,
    reference: str | Path,
    *,
    align: bool = False,
    model_chain: str | None = None,
    reference_chain: str | None = None,
) -> Comparison:
    """Of several chains, takes the first two that are the same protein or, with `align`, the first of each."""
    models, references = read_chains(model, model_chain), read_chains(reference, reference_chain)
    related = ((a, b) for a in models for b in references if not align and _by_sequence(a, b))
    return compare_chains(*next(related, (models[0], references[0])), align=align)
