"""Turn PDB and mmCIF files into library chains."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from foldjury.errors import InputError
from foldjury.features.profile import Profile, from_alignment, one_hot
from foldjury.library.annotation import Annotator
from foldjury.library.format import ARRAYS, MIN_LENGTH, PDB_ID, Library, Part, canonical_id, pack_numbers
from foldjury.structure.alphabet import UNKNOWN, encode
from foldjury.structure.archives import InputFile, Limits, Skipped, plain_name, read_files
from foldjury.structure.coordinates import Chain, Entry, protein_chains, read_entry
from foldjury.structure.matching import match
from foldjury.structure.sequences import read_queries

MAX_LENGTH = 5000
LIMITS = Limits(files=5_000_000, file_size=2_000_000_000, total_size=10**13)
ALIGNMENT_SUFFIXES = (".a3m", ".a2m", ".sto", ".stockholm", ".afa", ".fasta")
# SCOPe's d1asha_ and CATH's 1oaiA00.
DOMAIN_ID = re.compile(r"d(\d[a-z0-9]{3})[\w.]\w|(\d[a-z0-9]{3})\w\d\d")


def _stem(file: str) -> str:
    name = re.sub(r"(\.(pdb\d*|ent|cif|mmcif))?(\.gz)?$", "", PurePosixPath(file).name, flags=re.IGNORECASE)
    name = re.sub(r"^pdb(\d\w{3})$", r"\1", name)
    return canonical_id(plain_name(name)) or "unnamed"


def _usable(chain: Chain) -> Chain:
    """The residues that have N, CA and C, with any absent O built in the plane of those three."""
    kept = np.flatnonzero(np.isfinite(chain.backbone[:, :3]).all((1, 2)))
    if len(kept) < MIN_LENGTH:
        raise InputError(f"it has only CA atoms, or under {MIN_LENGTH} residues with N, CA and C")
    if len(kept) > MAX_LENGTH:
        raise InputError(f"it has over {MAX_LENGTH:,} residues")
    backbone = chain.backbone[kept]
    for i in np.flatnonzero(np.isnan(backbone[:, 3, 0])):
        n, ca, c, _ = backbone[i]
        bonded = i + 1 < len(kept) and np.linalg.norm(backbone[i + 1, 0] - c) < 2
        away = (c - ca) / 1.52 + ((c - backbone[i + 1, 0]) / 1.33 if bonded else (n - ca) / 1.46)
        backbone[i, 3] = c + 1.23 * away / max(np.linalg.norm(away), 1e-6)
    sequence, codes = ("".join(text[i] for i in kept) for text in (chain.sequence, chain.insertion_codes))
    if (encode(sequence) == UNKNOWN).mean() > 0.5:
        raise InputError("most of its residues are unknown")
    return replace(chain, sequence=sequence, numbers=chain.numbers[kept], insertion_codes=codes, backbone=backbone)


def _fingerprint(codes: np.ndarray, backbone: np.ndarray) -> bytes:
    return hashlib.blake2b(codes.tobytes() + backbone.tobytes(), digest_size=12).digest()


class Builder:
    """`report` hears of each file or chain that is left out; `alignments` is a folder of files named by template id."""

    def __init__(self, annotator: Annotator, report: Callable[[Skipped], None], alignments: Path | None = None) -> None:
        self.annotator, self.report, self.added = annotator, report, 0
        listed = sorted(alignments.iterdir()) if alignments else []
        self.alignments = {canonical_id(p.stem): p for p in listed if p.suffix.lower() in ALIGNMENT_SUFFIXES}
        self.known: dict[str, bytes] = {}

    def _profile(self, chain: Chain, *names: str) -> tuple[Profile, int] | None:
        if not (path := next((self.alignments[name] for name in names if name in self.alignments), None)):
            return None
        try:
            query = read_queries(path, alignment=True)[0]
            if isinstance(query, InputError):
                raise query
            if (pairs := match(chain, query.sequence)) is None:
                raise InputError(f"its first sequence is not that of {names[0]}")
        except InputError as error:
            self.report(Skipped(str(path), f"{error}. The profile is guessed from the structure"))
            return None
        profile = one_hot(encode(chain.sequence))
        profile[pairs[:, 0]] = from_alignment(query.sequence, query.homologues)[pairs[:, 1]]
        return profile, len(query.homologues)

    def _part(self, stem: str, entry: Entry, chain: Chain) -> Part:
        domain = DOMAIN_ID.fullmatch(stem)
        named = domain or not chain.name or (PDB_ID.fullmatch(stem) and stem.endswith(f"_{chain.name}"))
        name = stem if named else f"{stem}_{re.sub(r'[^A-Za-z0-9]', '', chain.name)}"
        chain = _usable(chain)
        codes, wanted, copy = encode(chain.sequence), name, 1
        # A different structure under a name that is taken is kept, with a number.
        while name in self.known:
            if self.known[name] == _fingerprint(codes, chain.backbone):
                raise InputError(f"it is already in the library as {name}")
            copy += 1
            name = f"{wanted}-{copy}"
        self.known[name] = _fingerprint(codes, chain.backbone)
        record: dict[str, Any] = {"id": name, "length": len(codes), "title": entry.title[:300]}
        record["numbers"] = pack_numbers(chain.numbers, chain.insertion_codes)
        # A link must not make a private structure look deposited: the file itself has to name its entry.
        if code := (domain and (domain[1] or domain[2])) or (PDB_ID.fullmatch(entry.code) and canonical_id(entry.code)):
            record["entry"] = code
        record["chain"] = chain.name
        return [record], self.annotator.arrays(codes, chain.backbone, self._profile(chain, wanted, stem))

    def _file_parts(self, file: InputFile) -> Iterator[Part]:
        entry, seen = read_entry(file.data), set()
        chains = [chain for chain in protein_chains(entry.models[0]) if len(chain.sequence) >= MIN_LENGTH]
        if not chains:
            raise InputError(f"it has no protein chain of {MIN_LENGTH} or more residues")
        for chain in chains:
            if chain.sequence not in seen:  # one copy of each subunit
                try:
                    yield self._part(_stem(file.name), entry, chain)
                    seen.add(chain.sequence)
                except InputError as error:
                    self.report(Skipped(f"{file.name}, chain {chain.name!r}", str(error)))

    def parts(self, sources: Iterable[Path], base: Library | None, advance: Callable[[int], None]) -> Iterator[Part]:
        """The chains of `base`, then those of the files."""
        if base:
            rows = (base.rows(i) for i in range(len(base)))
            self.known = {
                name: _fingerprint(base.sequence[r], base.backbone[r]) for name, r in zip(base.ids, rows, strict=True)
            }
            yield base.manifest["chains"], {key: getattr(base, key) for key in ARRAYS}
        for file in read_files(sources, LIMITS):
            if isinstance(file, Skipped):
                self.report(file)
                continue
            try:
                for part in self._file_parts(file):
                    self.added += 1
                    advance(1)
                    yield part
            except InputError as error:
                self.report(Skipped(file.name, str(error)))
        if not self.added:
            raise InputError("the files hold no new protein chain; nothing was changed")
