"""Repack the side chains of X-ray structures on their own backbones: python benchmarks/side_chains.py FILE...

Takes the first chain of 50 residues or more from each file, unless it is 30% identical to one already taken.
"""

import sys
from pathlib import Path

import numpy as np

from foldjury.align.viterbi import smith_waterman
from foldjury.benchmark.targets import GAPS, RELATED_IDENTITY, SIGNIFICANT
from foldjury.features.profile import log_odds, substitutions
from foldjury.modelling.packing import pack
from foldjury.modelling.residues import CA, CB, GAMMA, RECIPES, N
from foldjury.structure.alphabet import encode
from foldjury.structure.archives import read_files
from foldjury.structure.coordinates import protein_chains, read_entry
from foldjury.structure.geometry import dihedral


def related(first, second) -> bool:  # noqa: ANN001
    score, pairs = smith_waterman(log_odds(substitutions())[first][:, second], *GAPS)
    return score > SIGNIFICANT and np.mean(first[pairs[:, 0]] == second[pairs[:, 1]]) >= RELATED_IDENTITY


def chains(paths: list[Path]) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Codes, backbone and true chi1."""
    found = []
    for file in read_files(paths):
        model = read_entry(file.data).models[0]
        chain = next((c for c in protein_chains(model) if len(c.sequence) >= 50), None)
        if chain is None or any(related(encode(chain.sequence), codes) for codes, *_ in found):
            continue
        residues = {
            str(r.seqid): r for part in model if part.name == chain.name for r in part if r.find_atom("CA", "*")
        }
        codes, whole = encode(chain.sequence), ~np.isnan(chain.backbone).any((1, 2))
        places = [
            [
                atom.pos.tolist() if name and (atom := residues[label].find_atom(name, "*")) else [np.nan] * 3
                for name in names
            ]
            for label, names in zip(chain.labels, RECIPES.names[codes][:, [N, CA, CB, GAMMA]].tolist(), strict=True)
        ]
        found.append((codes[whole], chain.backbone[whole], dihedral(*np.array(places)[whole].transpose(1, 0, 2))))
    return found


def errors(codes: np.ndarray, backbone: np.ndarray, true: np.ndarray) -> np.ndarray:
    built = dihedral(*pack(codes, backbone)[:, [N, CA, CB, GAMMA]].transpose(1, 0, 2))
    return np.degrees(np.arccos(np.cos(built - true)))[~np.isnan(true)]


if __name__ == "__main__":
    taken = chains([Path(name) for name in sys.argv[1:]])
    off = np.concatenate([errors(*chain) for chain in taken])
    print(f"{len(taken)} chains, {len(off)} side chains: chi1 within 40° for {np.mean(off <= 40):.1%}")
