"""Proteins of known structure to predict, and the templates to hide from each."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from foldjury.align.scan import STAGES, scan
from foldjury.align.viterbi import smith_waterman
from foldjury.errors import InputError
from foldjury.features.profile import log_odds, smooth, substitutions
from foldjury.library.format import Library, names_of, unpack_profile
from foldjury.structure.alphabet import STATES, THREE_STATE, encode
from foldjury.structure.archives import Skipped, read_files
from foldjury.structure.coordinates import protein_chains, read_entry
from foldjury.structure.dssp import assign_dssp
from foldjury.structure.matching import match
from foldjury.structure.query import Query
from foldjury.structure.sequences import read_exclusions, read_queries, read_text

LENGTHS = range(60, 351)
GAPS = (3.8, 0.33)  # BLAST's, in nats
RELATED_IDENTITY = 0.3
# A Smith-Waterman score in nats that is seldom reached by chance in a library of the bundled one's size.
SIGNIFICANT = 27.0


@dataclass(frozen=True, eq=False)
class Target:
    query: Query
    native: NDArray[np.float32]  # CA atoms along the query, NaN where unknown
    exclude: frozenset[str]
    tier: str | None = None
    secondary: str = ""  # H, E or C along the query, and ? where unknown


def _three_states(dssp: NDArray[np.uint8]) -> NDArray[np.str_]:
    return np.array(list(STATES))[THREE_STATE[dssp]]


class Relatives:
    def __init__(self, library: Library) -> None:
        self.library = library
        self.codes = np.zeros((len(library.sequence), STAGES), np.uint8)
        self.codes[:, 0] = library.sequence

    def _found(self, scores: NDArray[np.float32]) -> NDArray[np.int64]:
        chains = np.arange(len(self.library))
        return chains[scan([scores.T], self.codes, self.library.offsets, chains, GAPS) >= SIGNIFICANT]

    def close(self, name: str, sequence: str) -> set[str]:
        """A chain's own entry, and the chains that align to it at 30% identity or more."""
        library, own = self.library, encode(sequence)
        scores, names = log_odds(substitutions())[own], names_of(name)
        for other in self._found(scores):
            letters = library.sequence[library.rows(other)]
            i, j = smith_waterman(scores[:, letters], *GAPS)[1].T
            if np.mean(own[i] == letters[j]) >= RELATED_IDENTITY:
                names.add(library.ids[other])
        return {library.ids[other] for other in np.flatnonzero(library.mask(names))}

    def remote(self, chain: int) -> set[str]:
        """The chains that its stored profile finds."""
        profile = smooth(unpack_profile(self.library.profile[self.library.rows(chain)]))
        return {self.library.ids[other] for other in self._found(log_odds(profile))}

    def target(self, chain: int, *, hard: bool) -> Target:
        query = Query(self.library.ids[chain], self.library.letters(chain))
        hidden = self.close(query.name, query.sequence) | (self.remote(chain) if hard else set())
        return Target(
            query,
            self.library.ca(chain),
            frozenset(hidden),
            None,
            "".join(_three_states(self.library.dssp[self.library.rows(chain)])),
        )


def draw_targets(library: Library, count: int, among: Iterable[str] | None, seed: int) -> Iterator[Target]:
    """Unrelated chains. Every other one has its remote relatives hidden as well as its close ones."""
    relatives, taken = Relatives(library), set[str]()
    allowed = np.isin(library.lengths, LENGTHS) & (True if among is None else library.mask(among))
    for chain in np.random.default_rng(seed).permutation(np.flatnonzero(allowed)).tolist():
        if count and library.ids[chain] not in taken:
            count -= 1
            yield (target := relatives.target(chain, hard=count % 2 == 0))
            taken |= target.exclude


def _read_tiers(path: Path) -> dict[str, str]:
    table = csv.DictReader(read_text(path).splitlines(), delimiter="\t")
    if not {"id", "tier"} <= set(table.fieldnames or ()):
        raise InputError(f"{path} needs tab-separated columns 'id' and 'tier'")
    return {row["id"]: row["tier"] for row in table}


def read_targets(
    queries: Path, natives: Path, exclude: Path | None, tiers: Path | None, secondary: Path | None = None
) -> Iterator[Target | InputError]:
    """Each query's structure is the file in `natives` that bears its id."""
    exclusions, known_tiers = read_exclusions(exclude) if exclude else {}, _read_tiers(tiers) if tiers else {}
    records = (record.partition("\n") for record in (read_text(secondary) if secondary else "").split(">")[1:])
    known_states = {"".join(name.split()[:1]): "".join(states.split()) for name, _, states in records}
    files = {re.sub(r"(\.(pdb|ent|cif))?(\.gz)?$", "", PurePosixPath(f.name).name): f for f in read_files([natives])}
    for query in read_queries(queries):
        if isinstance(query, InputError):
            yield query
            continue
        try:
            if isinstance(file := files.get(query.name, Skipped("", f"{natives} has no file of that name")), Skipped):
                raise InputError(file.cause)
            matched = ((c, match(c, query.sequence)) for c in protein_chains(read_entry(file.data).models[0]))
            if not (found := next(((c, pairs) for c, pairs in matched if pairs is not None), None)):
                raise InputError(f"{file.name} has no chain of its sequence")
        except InputError as error:
            yield InputError(f"{query.name}: {error}")
            continue
        native = np.full((len(query.sequence), 3), np.nan, np.float32)
        native[found[1][:, 1]] = found[0].ca[found[1][:, 0]]
        states, chain = np.full(len(native), "?"), found[0]
        if not np.isnan(chain.backbone).all((0, 2)).any():
            dssp = assign_dssp(chain.backbone, encode(chain.sequence) == encode("P"))
            states[found[1][:, 1]] = _three_states(dssp)[found[1][:, 0]]
        if len(true := known_states.get(query.name, "") if secondary else "".join(states)) != len(native):
            yield InputError(f"{query.name}: {secondary} has {len(true)} states for its {len(native)} residues")
            continue
        yield Target(query, native, frozenset(exclusions.get(query.name, ())), known_tiers.get(query.name), true)
