"""Write coordinates."""

import re
import textwrap
from collections.abc import Iterable, Sequence

import gemmi
import numpy as np
from numpy.typing import NDArray

BACKBONE = ("N", "CA", "C", "O")


def model_file(rank: int) -> str:
    return f"model_{rank:02}.pdb"


def remark_lines(remarks: Iterable[str]) -> list[str]:
    """Any text as printable ASCII that stays inside its REMARK records."""
    printable = (" ".join(remark.split()).encode("unicode_escape").decode() for remark in remarks)
    return [f"REMARK 999 {line}" for text in printable for line in textwrap.wrap(text, 69, break_on_hyphens=False)]


def casp_word(text: str, space: str = "_") -> str:
    """Printable ASCII, with `space` for anything else."""
    return re.sub(r"[^!-~]", space, text)


def element(atom: str) -> str:
    return atom if atom == "SE" else atom[0]


def header_lines(sequence: str, remarks: Iterable[str], disulphides: Iterable[tuple[int, int]] = ()) -> list[str]:
    """DSSP needs the HEADER and the CRYST1, whose unit cell says that there is no crystal."""
    names = gemmi.expand_one_letter_sequence(sequence, gemmi.ResidueKind.AA)
    lines = ["HEADER    FOLDJURY THEORETICAL MODEL".ljust(80), *remark_lines(remarks)]
    for row, start in enumerate(range(0, len(names), 13), 1):
        lines.append(f"SEQRES {row:3} A {len(names):4}  {' '.join(names[start : start + 13])}")
    for k, (i, j) in enumerate(disulphides, 1):
        lines.append(f"SSBOND {k:3} {names[i]} A {i + 1:4}    {names[j]} A {j + 1:4}{'1555':>30}{'1555':>7}")
    return [*lines, "CRYST1    1.000    1.000    1.000  90.00  90.00  90.00 P 1           1"]


def atom_lines(
    sequence: str, atoms: NDArray[np.float32], names: NDArray[np.str_], b_factors: Sequence[float] | None
) -> list[str]:
    """Chain A, numbered along `sequence`. An atom whose name is empty is left out."""
    residues, present = gemmi.expand_one_letter_sequence(sequence, gemmi.ResidueKind.AA), names != ""
    places, b_factors = atoms[present], b_factors or [0] * len(sequence)
    if np.abs(places).max() > 999:  # would overflow its columns
        places = places - (places.min(0) + 999)
    rows = zip(np.nonzero(present)[0].tolist(), names[present].tolist(), places.tolist(), strict=True)
    lines = []
    for serial, (i, name, (x, y, z)) in enumerate(rows, 1):
        symbol = element(name)
        label = f"{name:4}" if len(symbol) > 1 else f" {name:3}"
        numbers = f"{x:8.3f}{y:8.3f}{z:8.3f}  1.00{b_factors[i]:6.2f}"
        lines.append(f"ATOM  {serial:5} {label} {residues[i]} A{i + 1:4}    {numbers}          {symbol:>2}  ")
    return [*lines, f"TER   {len(lines) + 1:5}      {residues[i]} A{i + 1:4}"]


def backbone_pdb(sequence: str, backbone: NDArray[np.float32], remarks: Iterable[str] = ()) -> str:
    """Without the atoms that are NaN."""
    atoms = atom_lines(sequence, backbone, np.where(np.isnan(backbone[..., 0]), "", BACKBONE), None)
    return "\n".join([*header_lines(sequence, remarks), *atoms, "END   ", ""])


def pdb_to_mmcif(text: str, name: str) -> str:
    structure = gemmi.read_pdb_string(text)
    structure.name = name
    structure.setup_entities()
    structure.assign_label_seq_id()
    document = structure.make_mmcif_document()
    if remarks := [line[11:].rstrip() for line in structure.raw_remarks]:
        loop = document[0].init_mmcif_loop("_database_PDB_remark", ["id", "text"])
        # The indent keeps a ';' in the text from ending the field.
        loop.add_row(["999", gemmi.cif.quote("".join(f"\n {line}" for line in remarks))])
    return document.as_string()
