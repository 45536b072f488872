"""Write coordinates."""

import textwrap
from collections.abc import Iterable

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


def backbone_pdb(sequence: str, backbone: NDArray[np.float32], remarks: Iterable[str] = ()) -> str:
    """Chain A, numbered along `sequence`, without the atoms that are NaN."""
    names = gemmi.expand_one_letter_sequence(sequence, gemmi.ResidueKind.AA)
    lines = remark_lines(remarks)
    for row, start in enumerate(range(0, len(names), 13), 1):
        lines.append(f"SEQRES {row:3} A {len(names):4}  {' '.join(names[start : start + 13])}")
    present = ~np.isnan(backbone[..., 0])
    if np.abs(backbone[present]).max() > 999:  # would overflow its columns
        backbone = backbone - backbone[present].mean(0)
    atoms = list(zip(np.argwhere(present).tolist(), backbone[present].tolist(), strict=True))
    for serial, ((i, atom), (x, y, z)) in enumerate(atoms, 1):
        name = BACKBONE[atom]
        place = f"{x:8.3f}{y:8.3f}{z:8.3f}"
        lines.append(f"ATOM  {serial:5}  {name:3} {names[i]} A{i + 1:4}    {place}  1.00  0.00           {name[0]}  ")
    return "\n".join([*lines, f"TER   {len(atoms) + 1:5}      {names[i]} A{i + 1:4}", "END   ", ""])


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
