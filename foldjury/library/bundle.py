"""The bundled library: packed small enough to ship, and unpacked on first use.

CA atoms are stored as differences. C, O and the next N are stored in a frame that follows their peptide plane,
where they hardly vary and so compress well.
"""

import hashlib
import json
import zipfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldjury.files import staged_folder
from foldjury.library.format import Library, pack_profile, write_library
from foldjury.library.promod3 import read_structure_db
from foldjury.structure.alphabet import encode

BUNDLE = Path(__file__).with_name("bundled")
BUNDLE_FORMAT = 1
CA_STEP = 0.02  # Å
PEPTIDE_STEP = 0.06  # Å
BURIAL_STEP = 5  # percent
PROFILE_LEVELS = 12  # of sqrt(frequency)
# Neighbours here tend to occur together, and share a byte.
PROFILE_ORDER = encode("GPDNSTHEQKRACWYFMLIV")


def _peptide_frames(ca: NDArray[np.float32], turn: NDArray[np.floating]) -> NDArray[np.float32]:
    """Rows: the direction to the next CA, and two perpendiculars rotated about it by `turn` / 256 of a circle."""
    axis = np.roll(ca, -1, axis=0) - ca
    axis /= np.linalg.norm(axis, axis=1, keepdims=True)
    # No difference of grid points is parallel to this.
    first = np.cross(axis, np.array([1, np.e, np.pi], np.float32))
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    angle = (turn * (2 * np.pi / 256)).astype(np.float32)[:, None]
    first = np.cos(angle) * first + np.sin(angle) * np.cross(axis, first)
    return np.stack([axis, first, np.cross(axis, first)], axis=1)


def _byte_planes(values: NDArray[np.number]) -> NDArray[np.uint8]:
    """One row for each byte of each column, with small numbers of either sign leaving the high byte zero."""
    signed = values.reshape(len(values), -1).astype("<i2")
    return np.ascontiguousarray(((signed << 1) ^ (signed >> 15)).view(np.uint8).T)


def _from_byte_planes(planes: NDArray[np.uint8]) -> NDArray[np.int16]:
    folded = np.ascontiguousarray(planes.T).view("<u2")
    return (folded >> 1).view("<i2") ^ -(folded & 1).view("<i2")


def pack_backbone(backbone: NDArray[np.float32]) -> dict[str, np.ndarray]:
    grid = np.rint(backbone[:, 1] / CA_STEP).astype(np.int32)
    ca = grid * np.float32(CA_STEP)
    peptide = np.stack([backbone[:, 2], backbone[:, 3], np.roll(backbone[:, 0], -1, axis=0)], axis=1) - ca[:, None]
    oxygen = np.einsum("nij,nj->ni", _peptide_frames(ca, np.zeros(len(ca))), peptide[:, 1])
    turn = np.rint(np.arctan2(oxygen[:, 2], oxygen[:, 1]) * (256 / (2 * np.pi))).astype(np.int16).astype(np.uint8)
    local = np.rint(peptide @ _peptide_frames(ca, turn).transpose(0, 2, 1) / PEPTIDE_STEP)
    return {"ca": _byte_planes(np.diff(grid, axis=0, prepend=0)), "turn": turn, "peptide": _byte_planes(local)}


def unpack_backbone(packed: dict[str, np.ndarray]) -> NDArray[np.float32]:
    ca = np.cumsum(_from_byte_planes(packed["ca"]), axis=0).astype(np.float32) * np.float32(CA_STEP)
    peptide = _from_byte_planes(packed["peptide"]).reshape(-1, 3, 3) * np.float32(PEPTIDE_STEP)
    peptide = peptide @ _peptide_frames(ca, packed["turn"])
    peptide += ca[:, None]
    return np.stack([np.roll(peptide[:, 2], 1, axis=0), ca, peptide[:, 0], peptide[:, 1]], axis=1)


def _pack_columns(profile: NDArray[np.float32], sequence: NDArray[np.uint8]) -> NDArray[np.uint8]:
    levels = np.rint(np.sqrt(profile) * PROFILE_LEVELS).astype(np.uint8)
    levels = levels[np.argsort(sequence, kind="stable")].T[PROFILE_ORDER]
    return np.ascontiguousarray(levels[::2] << 4 | levels[1::2])


def _unpack_columns(packed: NDArray[np.uint8], sequence: NDArray[np.uint8]) -> NDArray[np.uint8]:
    levels = np.empty((20, len(sequence)), np.uint8)
    levels[PROFILE_ORDER[::2]], levels[PROFILE_ORDER[1::2]] = packed >> 4, packed & 15
    profile = np.empty((len(sequence), 20), np.uint8)
    profile[np.argsort(sequence, kind="stable")] = levels.T
    return pack_profile(np.linspace(0, 1, PROFILE_LEVELS + 1) ** 2)[profile]


def _save(path: Path, arrays: dict[str, np.ndarray]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")  # a fixed date keeps rebuilds identical
            entry.compress_type = zipfile.ZIP_LZMA
            with archive.open(entry, "w") as file:
                np.save(file, array)


def build_bundle(structure_db: Path, folder: Path) -> int:
    """Pack ProMod3's structure_db.dat. Returns the number of chains."""
    ids, arrays = read_structure_db(structure_db)
    # Centring keeps the step from one chain to the next within 16 bits.
    chains = np.split(arrays["backbone"], arrays["offsets"][1:-1])
    backbone = pack_backbone(np.concatenate([chain - chain[:, 1].mean(0) for chain in chains]))
    residues = {
        "offsets": arrays["offsets"],
        "sequence": arrays["sequence"],
        "dssp": arrays["dssp"],
        "burial": np.rint(arrays["burial"] / BURIAL_STEP).astype(np.uint8),
        "profile": _pack_columns(arrays["profile"], arrays["sequence"]),
    }
    folder.mkdir(parents=True, exist_ok=True)
    _save(folder / "backbone.npz", backbone)
    _save(folder / "residues.npz", residues)
    content = ["\n".join(ids).encode(), *(array.tobytes() for array in (*backbone.values(), *residues.values()))]
    digest = hashlib.sha256(b"".join(content)).hexdigest()[:16]
    (folder / "bundle.json").write_text(json.dumps({"format": BUNDLE_FORMAT, "digest": digest, "ids": ids}) + "\n")
    return len(ids)


def _unpack(folder: Path, ids: list[str], digest: str) -> None:
    with np.load(BUNDLE / "residues.npz") as residues, np.load(BUNDLE / "backbone.npz") as backbone:
        arrays = {**residues, "backbone": unpack_backbone(backbone)}
    arrays["burial"] *= BURIAL_STEP
    arrays["profile"] = _unpack_columns(arrays["profile"], arrays["sequence"])
    lengths = np.diff(arrays["offsets"]).tolist()
    chains = [{"id": name, "length": n, "entry": name[:4]} for name, n in zip(ids, lengths, strict=True)]
    # The bundle's digest, because unpacking may round differently on another CPU.
    write_library(folder, [(chains, arrays)], digest=digest)


def open_bundled(home: Path) -> Library:
    """The bundled library, unpacked under `home` if it is not there yet."""
    manifest = json.loads((BUNDLE / "bundle.json").read_text())
    folder = home / "cache" / f"library-{manifest['digest']}"
    if not folder.exists():
        with staged_folder(folder) as staging:
            _unpack(staging, manifest["ids"], manifest["digest"])
    return Library.open(folder, "bundled")
