"""Read the chains of ProMod3's structure database, the source of the bundled library."""

import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from foldjury.errors import InputError
from foldjury.library.format import MIN_LENGTH
from foldjury.structure.alphabet import DSSP_STATES, encode

CHAIN_TABLE = 0x4D
# Largest accessible areas in Å² (Tien et al. 2013, theoretical), in the order of AMINO_ACIDS.
MAX_AREA = np.array(
    [129, 167, 193, 223, 240, 104, 224, 197, 236, 201, 224, 195, 159, 225, 274, 155, 172, 174, 285, 263]
)
RESIDUE_ARRAYS = {
    "sequence": ("u1", ()),
    "coordinates": ("<u2", (4, 3)),
    "dihedrals": ("<i2", (2,)),
    "area": ("<u2", ()),
    "depth": ("<u2", ()),
    "dssp": ("u1", ()),
    "profile": ("<i2", (20,)),
    "structure_profile": ("<i2", (20,)),
}


def _read(file: BinaryIO, layout: str) -> tuple:
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _read_text(file: BinaryIO) -> str:
    return _read(file, f"{_read(file, '<I')[0]}s")[0].decode()


def read_structure_db(path: Path) -> tuple[list[str], dict[str, np.ndarray]]:
    """Ids and library arrays, sorted by id, with the profile as frequencies."""
    try:
        with path.open("rb") as file:
            file.seek(CHAIN_TABLE)
            table: list[tuple] = [
                (f"{_read_text(file).lower()}_{_read_text(file)}", *_read(file, "<IHH3f"))
                for _ in range(_read(file, "<Q")[0])
            ]
            raw = {
                name: np.fromfile(file, np.dtype((kind, shape)), _read(file, "<Q")[0])
                for name, (kind, shape) in RESIDUE_ARRAYS.items()
            }
    except (struct.error, ValueError) as error:
        raise InputError(f"{path} is not ProMod3's structure_db.dat") from error

    chains = sorted(chain for chain in table if chain[2] >= MIN_LENGTH)
    lengths = [chain[2] for chain in chains]
    rows = np.concatenate([np.arange(offset, offset + length) for _, offset, length, *_ in chains])
    shifts = np.repeat(np.array([chain[4:] for chain in chains], np.float32), lengths, axis=0)
    sequence = encode(raw["sequence"][rows].tobytes().decode())
    states = np.zeros(256, np.uint8)
    states[list(DSSP_STATES.encode())] = range(len(DSSP_STATES))
    counts = raw["profile"][rows].astype(np.float32)
    return [chain[0] for chain in chains], {
        "offsets": np.cumsum([0, *lengths]),
        "sequence": sequence,
        "backbone": raw["coordinates"][rows] / np.float32(100) - shifts[:, None],
        "dssp": states[raw["dssp"][rows]],
        "burial": np.rint(100 * np.clip(1 - raw["area"][rows] / MAX_AREA[sequence], 0, 1)).astype(np.uint8),
        "profile": counts / counts.sum(1, keepdims=True),
    }
