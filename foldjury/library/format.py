"""A template library: parallel arrays over the residues of all its chains, in one folder."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldjury.errors import FoldjuryError
from foldjury.structure.alphabet import decode

FORMAT_VERSION = 1
ARRAYS = ("offsets", "sequence", "backbone", "dssp", "burial", "profile")


@dataclass(frozen=True, eq=False)
class Library:
    """Chain i owns the rows offsets[i]:offsets[i + 1] of the other arrays."""

    folder: Path
    name: str
    digest: str  # of the ids and arrays
    ids: list[str]
    offsets: NDArray[np.int64]
    sequence: NDArray[np.uint8]  # alphabet.encode
    backbone: NDArray[np.float32]  # (residues, 4, 3): N, CA, C, O in Å
    dssp: NDArray[np.uint8]  # index into alphabet.DSSP_STATES
    burial: NDArray[np.uint8]  # percent of the residue's surface that is buried
    profile: NDArray[np.uint8]  # (residues, 20): 255 * sqrt(frequency)

    @classmethod
    def open(cls, folder: Path) -> "Library":
        """Memory-map a library."""
        manifest = json.loads((folder / "library.json").read_text("utf-8"))
        if manifest["format"] > FORMAT_VERSION:
            raise FoldjuryError(f"{folder} has library format {manifest['format']}: upgrade Foldjury to read it")
        arrays = {name: np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in ARRAYS}
        return cls(folder, manifest["name"], manifest["digest"], manifest["ids"], **arrays)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def index(self) -> dict[str, int]:
        return {chain: i for i, chain in enumerate(self.ids)}

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def rows(self, chain: int) -> slice:
        return slice(int(self.offsets[chain]), int(self.offsets[chain + 1]))

    def letters(self, chain: int) -> str:
        return decode(self.sequence[self.rows(chain)])

    def ca(self, chain: int) -> NDArray[np.float32]:
        return np.ascontiguousarray(self.backbone[self.rows(chain), 1])

    def mask(self, ids: Iterable[str]) -> NDArray[np.bool_]:
        """True for the chains that are named."""
        named = np.zeros(len(self), bool)
        named[[self.index[chain] for chain in ids if chain in self.index]] = True
        return named


def pack_profile(frequencies: NDArray[np.floating]) -> NDArray[np.uint8]:
    return np.rint(255 * np.sqrt(frequencies)).astype(np.uint8)


def unpack_profile(packed: NDArray[np.uint8]) -> NDArray[np.float32]:
    squares = np.square(packed, dtype=np.float32)
    return squares / squares.sum(-1, keepdims=True)


def write_library(folder: Path, name: str, ids: list[str], arrays: dict[str, np.ndarray]) -> Library:
    """Write a library that appears whole or not at all. If `folder` appears meanwhile, that one is kept."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=".staging-", dir=folder.parent))
    try:
        digest = hashlib.sha256("\n".join(ids).encode())
        for key in ARRAYS:
            np.save(staging / f"{key}.npy", arrays[key])
            digest.update(np.ascontiguousarray(arrays[key]).data)
        manifest = {"format": FORMAT_VERSION, "name": name, "digest": digest.hexdigest()[:16], "ids": ids}
        (staging / "library.json").write_text(json.dumps(manifest), "utf-8")
        if not folder.exists():
            staging.rename(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return Library.open(folder)
