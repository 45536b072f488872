"""Read protein chains from PDB, mmCIF and CASP TS files."""

import re
from dataclasses import dataclass
from functools import cache

import gemmi
import numpy as np
from numpy.typing import NDArray

from foldjury.errors import InputError
from foldjury.structure.pdb import BACKBONE

BREAK = 4.2  # Å between consecutive CA atoms
MAX_COORDINATE = 9999
# Protonation states and terminal forms, as simulation programs name them.
ALIASES = dict.fromkeys(("HID", "HIE", "HIP", "HSD", "HSE", "HSP"), "H") | {
    "CYX": "C",
    "CYM": "C",
    "ASH": "D",
    "GLH": "E",
    "LYN": "K",
}
MMCIF = re.compile(rb"\A(?:\s*#.*\n)*\s*data_", re.IGNORECASE)
MODEL_BOUNDARY = re.compile(rb"\n(?:MODEL|END)(?:MDL)?\b[^\n]*")
CA_RECORD = re.compile(rb"\n(?:ATOM  |HETATM).{6}(?: CA |CA  |  CA)[^\n]{0,50}")
ATOM_RECORD = re.compile(rb"\n(?:ATOM  |HETATM)[^\n]{0,60}")
COORDINATES = re.compile(rb"\n.{30}(?:(?= {0,6}-?\.?\d)[ \d.-]{8}){3}")
TITLE = re.compile(rb"\nTITLE .{4}(.{0,70})")
ENTRY = re.compile(rb"\nHEADER.{56}(\d\w{3})")


@dataclass(frozen=True, eq=False)
class Chain:
    """The amino acids that have a CA atom, in the order of the file."""

    name: str
    sequence: str
    numbers: NDArray[np.int32]
    insertion_codes: str  # a space where there is none
    backbone: NDArray[np.float32]  # (residues, 4, 3), NaN where an atom is absent or was not read

    @property
    def ca(self) -> NDArray[np.float32]:
        return self.backbone[:, 1]

    @property
    def labels(self) -> list[str]:
        return [f"{n}{code.strip()}" for n, code in zip(self.numbers.tolist(), self.insertion_codes, strict=True)]


@dataclass(frozen=True)
class Entry:
    models: list[gemmi.Model]
    title: str
    code: str  # the PDB's, if the file gives one


def breaks(ca: NDArray[np.float32]) -> NDArray[np.bool_]:
    """For each residue but the last, whether the next is too far away to be bonded to it."""
    return np.square(np.diff(ca, axis=0)).sum(1) > BREAK**2


def _pdb_model(records: list[bytes]) -> gemmi.Model:
    text = b"".join(records)
    # gemmi would read a blank or garbled coordinate as zero.
    if len(COORDINATES.findall(text)) < len(records):
        line = next(record for record in records if not COORDINATES.match(record)).strip().decode(errors="replace")
        raise InputError(f"an atom has no valid coordinates in columns 31-54: {line!r}")
    return gemmi.read_pdb_string(text + b"\n")[0]


def read_entry(data: bytes, *, ca_only: bool = False) -> Entry:
    """`ca_only` allows the other atoms to be left out, which is faster."""
    data = data.removeprefix(b"\xef\xbb\xbf")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        if MMCIF.match(data[:10_000]):
            structure = gemmi.make_structure_from_block(gemmi.cif.read_string(data)[0])
            info = dict(structure.info.items())
            entry = Entry(list(structure), info.get("_struct.title", ""), info.get("_entry.id", ""))
        else:
            # CASP files end each model with END, and have headers and last columns that are not the PDB's.
            data = b"\n" + data
            parts = [(CA_RECORD if ca_only else ATOM_RECORD).findall(part) for part in MODEL_BOUNDARY.split(data)]
            head = data[: data.find(b"\nATOM")]
            title, code = (b" ".join(pattern.findall(head)).decode(errors="replace") for pattern in (TITLE, ENTRY))
            entry = Entry([_pdb_model(records) for records in parts if records], title, code)
    except (RuntimeError, ValueError, IndexError) as error:
        raise InputError(str(error).strip()[:200]) from error
    if not entry.models:
        packed = data.startswith(b"\nPK\x03\x04") or data[258:263] == b"ustar"
        raise InputError(
            "an archive inside an archive is not opened" if packed else "it has no protein atoms in PDB or mmCIF format"
        )
    return Entry(entry.models, " ".join(entry.title.split()), entry.code)


@cache
def _letter(name: str) -> str | None:
    """The parent amino acid; None for a known residue that is not one, such as calcium; '?' for an unknown name."""
    if name in ALIASES:
        return ALIASES[name]
    known = gemmi.find_tabulated_residue(name)
    if not (known and known.found()):
        return "?"
    return (known.one_letter_code.upper().strip() or "X") if known.is_amino_acid() else None


def _chain(name: str, residues: list[gemmi.Residue], ca_only: bool) -> Chain:
    letters, numbers, codes, atoms, absent = list[str](), list[int](), list[str](), list[tuple](), [np.nan] * 3
    for residue in residues:
        letter = _letter(residue.name)
        if letter is None or (ca := residue.find_atom("CA", "*")) is None:
            continue
        seqid, place = residue.seqid, ca.pos.tolist()
        # Another residue in the same place is an alternative to the last one.
        if ca.has_altloc() and numbers and (seqid.num, seqid.icode) == (numbers[-1], codes[-1]):
            continue
        # An unknown or free amino acid belongs to the chain only if it is bonded to it.
        if letter == "?" or residue.het_flag == "H":
            bonded = not atoms or np.linalg.norm(np.subtract(place, atoms[-1][1])) < BREAK
            if not bonded and (letter == "?" or gemmi.find_tabulated_residue(residue.name).is_standard()):
                continue
        letters.append(letter.replace("?", "X"))
        numbers.append(seqid.num or 0)
        codes.append(seqid.icode)
        if ca_only:
            atoms.append((absent, place, absent, absent))
        else:
            found = (residue.find_atom(atom, "*") for atom in BACKBONE)
            atoms.append(tuple(atom.pos.tolist() if atom else absent for atom in found))
    return Chain(name, "".join(letters), np.array(numbers, np.int32), "".join(codes), np.array(atoms, np.float32))


def protein_chains(model: gemmi.Model, name: str | None = None, *, ca_only: bool = False) -> list[Chain]:
    """All of them, or the one called `name`."""
    parts: dict[str, list[gemmi.Residue]] = {}
    for part in model:
        parts.setdefault(part.name, []).extend(part)
    chains = [chain for each in parts.items() if (chain := _chain(*each, ca_only)).sequence]
    if not chains:
        raise InputError("it has no amino acid with a CA atom")
    if name is not None:
        names, chains = [chain.name for chain in chains], [chain for chain in chains if chain.name == name.strip()]
        if not chains:
            raise InputError(f"it has no protein chain {name!r}, only {', '.join(map(repr, names))}")
    for chain in chains:
        if not (np.abs(chain.ca) <= MAX_COORDINATE).all():
            raise InputError("a CA atom's coordinates are missing or out of range")
        if len(chain.ca) > 3 and not np.ptp(chain.ca, axis=0).any():
            raise InputError("all its CA atoms are in one place")
    return chains
