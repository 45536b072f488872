"""How sound a full model's geometry is."""

from typing import NamedTuple

import numpy as np

from foldjury.modelling.energy import Floats, close_pairs
from foldjury.modelling.packing import disulphides
from foldjury.modelling.ramachandran import torsion_energies
from foldjury.modelling.residues import C_N, CA, CB, C, N
from foldjury.structure.alphabet import encode
from foldjury.structure.geometry import dihedral, torsions

CLASH, BROKEN = 2.2, 0.1  # Å


class Geometry(NamedTuple):
    atoms: int
    clashes: int  # pairs of heavy atoms of different residues, peptide bonds and disulphides apart
    breaks: int
    d_residues: int
    favoured: float  # the share of residues in the favoured Ramachandran regions


def geometry(sequence: str, atoms: Floats) -> Geometry:
    codes, present = encode(sequence), ~np.isnan(atoms[..., 0])
    residues, slots = np.nonzero(present)
    groups = np.c_[residues, 3 * (slots != N), 3 * (slots != C)].astype(np.int32)
    pairs = residues[close_pairs(atoms[present], np.zeros(len(slots), np.float32), groups, CLASH)]
    return Geometry(
        atoms=len(slots),
        clashes=int((pairs[:, 0] != pairs[:, 1]).sum()) - len(disulphides(codes, atoms, CLASH)),
        breaks=int((np.abs(np.linalg.norm(atoms[1:, N] - atoms[:-1, C], axis=1) - C_N) > BROKEN).sum()),
        d_residues=int((dihedral(*atoms[:, [N, C, CA, CB]].transpose(1, 0, 2)) < 0).sum()),
        favoured=float(np.mean(torsion_energies(codes, torsions(atoms[:, :CB]))[1:-1] < 0)),
    )
