"""A template library: parallel arrays over the residues of all its chains, in one folder."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldjury.errors import FoldjuryError
from foldjury.structure.alphabet import decode
from foldjury.structure.coordinates import breaks

FORMAT_VERSION = 1
ARRAYS = {
    "sequence": ("u1", ()),
    "backbone": ("<f4", (4, 3)),
    "dssp": ("u1", ()),
    "burial": ("u1", ()),
    "profile": ("u1", (20,)),
}
MIN_LENGTH = 30
# 1abc, 1ABC_A, pdb_00001abc_A, pdb|1ABC|A and 1abc-assembly1.cif.gz_A.
PDB_ID = re.compile(
    r"(?:pdb\||pdb_0000)?(\d[a-z0-9]{3})(?:-assembly\d+)?(?:\.(?:cif|pdb)(?:\.gz)?)?([_|:.]\w+)?", re.IGNORECASE
)


def canonical_id(name: str) -> str:
    """A PDB chain or entry as the bundled library spells it; any other name as it is."""
    found = PDB_ID.fullmatch(name)
    return found[1].lower() + (f"_{found[2][1:]}" if found[2] else "") if found else name


def names_of(template: str) -> set[str]:
    """What a template answers to: its id, and its entry's."""
    return {canonical_id(template), canonical_id(template).rpartition("_")[0] or template}


@dataclass(frozen=True, eq=False)
class Library:
    """Chain i owns the rows offsets[i]:offsets[i + 1] of the other arrays."""

    folder: Path
    name: str
    manifest: dict[str, Any]
    sequence: NDArray[np.uint8]  # alphabet.encode
    backbone: NDArray[np.float32]  # (residues, 4, 3): N, CA, C, O in Å
    dssp: NDArray[np.uint8]  # index into alphabet.DSSP_STATES
    burial: NDArray[np.uint8]  # percent of the residue's surface that is buried
    profile: NDArray[np.uint8]  # (residues, 20): 255 * sqrt(frequency)
    labels: dict[str, dict[str, str]]  # by classification, then by id

    @classmethod
    def open(cls, folder: Path, name: str) -> "Library":
        """Memory-map a library."""
        try:
            manifest = json.loads((folder / "library.json").read_text("utf-8"))
            if manifest["format"] > FORMAT_VERSION:
                raise FoldjuryError(f"library '{name}' was built by a later release: upgrade Foldjury to read it")
            arrays = {key: np.asarray(np.load(folder / f"{key}.npy", mmap_mode="r")) for key in ARRAYS}
        except (OSError, ValueError, KeyError, EOFError) as error:
            raise FoldjuryError(f"library '{name}' in {folder} is damaged: {error}") from error
        return cls(folder, name, manifest, labels={}, **arrays)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def digest(self) -> str:
        return self.manifest["digest"]

    @cached_property
    def labels_digest(self) -> str:
        return hashlib.sha256(json.dumps(self.labels).encode()).hexdigest()[:16]

    @cached_property
    def ids(self) -> list[str]:
        return [chain["id"] for chain in self.manifest["chains"]]

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.array([chain["length"] for chain in self.manifest["chains"]])

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        return np.r_[0, np.cumsum(self.lengths)]

    @cached_property
    def index(self) -> dict[str, int]:
        return {chain: i for i, chain in enumerate(self.ids)}

    @cached_property
    def by_name(self) -> dict[str, list[int]]:
        chains: dict[str, list[int]] = {}
        for i, chain in enumerate(self.ids):
            for name in names_of(chain):
                chains.setdefault(name, []).append(i)
        return chains

    def rows(self, chain: int) -> slice:
        return slice(int(self.offsets[chain]), int(self.offsets[chain + 1]))

    def letters(self, chain: int) -> str:
        return decode(self.sequence[self.rows(chain)])

    def ca(self, chain: int) -> NDArray[np.float32]:
        return np.ascontiguousarray(self.backbone[self.rows(chain), 1])

    def mask(self, names: Iterable[str]) -> NDArray[np.bool_]:
        """True for the chains that are named, or whose entry is."""
        named = np.zeros(len(self), bool)
        named[[chain for name in names for chain in self.by_name.get(canonical_id(name), ())]] = True
        return named

    def describe(self, chain: int) -> dict[str, Any]:
        """What is shown with a hit."""
        record, name = self.manifest["chains"][chain], self.ids[chain]
        return {
            "title": record.get("title", ""),
            "classification": "; ".join(
                f"{kind} {table[name]}" for kind, table in self.labels.items() if name in table
            ),
            "url": f"https://www.rcsb.org/structure/{record['entry'].upper()}" if "entry" in record else "",
            "numbers": tuple(unpack_numbers(record.get("numbers", []))),
            "breaks": tuple(np.flatnonzero(breaks(self.ca(chain))).tolist()),
        }


def pack_numbers(numbers: NDArray[np.int32], insertion_codes: str) -> list[tuple[int, str, int]]:
    """Runs of author numbers: the first, its insertion code, and how many follow it by one."""
    codes = np.array(list(insertion_codes))
    starts = np.flatnonzero(np.r_[True, (np.diff(numbers) != 1) | (codes[1:] != codes[:-1])])
    return [
        (int(numbers[i]), codes[i].strip(), int(n))
        for i, n in zip(starts, np.diff([*starts, len(numbers)]), strict=True)
    ]


def unpack_numbers(runs: list[tuple[int, str, int]]) -> Iterator[str]:
    return (f"{first + i}{code}" for first, code, count in runs for i in range(count))


def pack_profile(frequencies: NDArray[np.floating]) -> NDArray[np.uint8]:
    return np.rint(255 * np.sqrt(frequencies)).astype(np.uint8)


def unpack_profile(packed: NDArray[np.uint8]) -> NDArray[np.float32]:
    squares = np.square(packed, dtype=np.float32)
    return squares / squares.sum(-1, keepdims=True)


def checksum(folder: Path, chains: list[dict[str, Any]]) -> str:
    digest = hashlib.sha256(json.dumps(chains).encode())
    for key in ARRAYS:
        with (folder / f"{key}.npy").open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


Part = tuple[list[dict[str, Any]], dict[str, np.ndarray]]


def write_library(folder: Path, parts: Iterable[Part], **manifest: Any) -> dict[str, Any]:
    """Stream (chain records, arrays) into an empty folder. A record has at least `id` and `length`."""
    chains: list[dict[str, Any]] = []
    with ExitStack() as stack:
        files = {key: stack.enter_context((folder / f"{key}.npy").open("wb")) for key in ARRAYS}

        def write_headers() -> None:
            # NumPy pads a header so that its first dimension can grow in place.
            for key, (kind, shape) in ARRAYS.items():
                files[key].seek(0)
                header = {"descr": kind, "fortran_order": False, "shape": (sum(c["length"] for c in chains), *shape)}
                np.lib.format.write_array_header_1_0(files[key], header)

        write_headers()
        for records, arrays in parts:
            chains += records
            for key, (kind, _) in ARRAYS.items():
                files[key].write(np.ascontiguousarray(arrays[key], kind).data)
        write_headers()
    total = checksum(folder, chains)
    manifest = {"format": FORMAT_VERSION, "digest": total, "checksum": total, **manifest, "chains": chains}
    (folder / "library.json").write_text(json.dumps(manifest), "utf-8")
    return manifest
