"""Put another program's alignments on the library's chains.

Its template sequences are seldom ours: they include residues that have no coordinates, or come from another entry of
the same protein. So both rows are located by their letters.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from foldjury.align.scan import scan
from foldjury.align.viterbi import smith_waterman
from foldjury.errors import InputError
from foldjury.library.format import canonical_id
from foldjury.servers.base import MAX_HITS, MIN_PAIRS, Hit, Template
from foldjury.servers.search import Search
from foldjury.structure.alphabet import UNKNOWN, encode
from foldjury.structure.reports import Reported

SAME_PROTEIN = 0.9  # identity
IDENTITY_SCORES = 3 * np.diag([1] * UNKNOWN + [0]).astype(np.float32) - 2
GAPS = (5.0, 0.1)
LOOKED_UP = 30  # templates sought by sequence, each at the cost of a scan
Structures = Iterable[tuple[Template, NDArray[np.float32]]]


def _locate(stretch: str, codes: NDArray[np.uint8]) -> NDArray[np.int64] | None:
    """The position in `codes` of each residue of the stretch, or -1."""
    letters = encode(stretch)
    i, j = smith_waterman(IDENTITY_SCORES[letters][:, codes], *GAPS)[1].T
    if len(i) < max(1, min(len(letters), len(codes)) / 2) or np.mean(letters[i] == codes[j]) < SAME_PROTEIN:
        return None
    positions = np.full(len(letters), -1)
    positions[i] = j
    return positions


def _query_positions(found: Reported, sequence: str) -> NDArray[np.int64] | None:
    if found.letters and not sequence.startswith(found.letters[0], found.query_start):
        positions = _locate(found.letters[0], encode(sequence))
        return None if positions is None else positions[found.pairs[:, 0]]
    positions = found.pairs[:, 0] + found.query_start
    return positions if positions[0] >= 0 and positions[-1] < len(sequence) else None


def _template_positions(
    found: Reported, query: NDArray[np.uint8], codes: NDArray[np.uint8]
) -> NDArray[np.int64] | None:
    if found.letters:
        positions = _locate(found.letters[1], codes)
        return None if positions is None else positions[found.pairs[:, 1]]
    # Without letters, the shift is the one that gives the identity that was reported.
    shifted = np.arange(-found.pairs[-1, 1], len(codes))[:, None] + found.pairs[:, 1]
    shifted[shifted >= len(codes)] = -1
    same = ((codes[shifted.clip(0)] == query) & (shifted >= 0)).sum(1)
    best = shifted[same.argmax()].clip(-1)
    return best if same.max() >= SAME_PROTEIN * found.identity * max((best >= 0).sum(), len(best) / 2) else None


def _same_protein(search: Search, stretch: str) -> int:
    tables, codes = [IDENTITY_SCORES[:, encode(stretch)]], search.resources.index().residue_codes
    return int(search.chains[scan(tables, codes, search.library.offsets, search.chains, GAPS, search.threads).argmax()])


def _in_library(search: Search, found: Reported, *, look_up: bool) -> Iterator[tuple[Template, NDArray[np.float32]]]:
    library = search.library
    chains = [
        chain
        for chain in library.by_name.get(canonical_id(found.template), ())
        if not search.excludes(library.ids[chain])
    ]
    if not chains and found.letters and look_up and len(search.chains):
        chains = [_same_protein(search, found.letters[1])]
    return ((search.template(chain), library.backbone[library.rows(chain)]) for chain in chains)


def _hit(search: Search, found: Reported, query: NDArray[np.int64], structures: Structures) -> Hit | None:
    """On the first of the structures that has the reported letters."""
    for template, backbone in structures:
        positions = _template_positions(found, encode(search.query.sequence)[query], encode(template.sequence))
        if positions is not None and not search.excludes(template.id):
            pairs = np.stack([query, positions], 1)[(query >= 0) & (positions >= 0)].astype(np.int32)
            if len(pairs) >= MIN_PAIRS:
                return Hit(template, pairs, backbone[pairs[:, 1]], found.score, found.evalue)
    return None


def place(
    search: Search, reported: list[Reported], server: str, fetch: Callable[[str], Structures] | None = None
) -> list[Hit]:
    """`fetch` gives the chains of a template that the library lacks."""
    # Without letters, only its name tells which query a row is about.
    several = len({found.query for found in reported if not found.letters}) > 1
    if several and not (reported := [found for found in reported if found.query == search.query.name]):
        raise InputError(f"it has several queries, and none is called {search.query.name}")
    hits, absent, ours = list[Hit](), list[str](), False
    for found in reported:
        if len(hits) == MAX_HITS or (query := _query_positions(found, search.query.sequence)) is None:
            continue
        ours = True
        if not search.excludes(found.template) and len(found.pairs) >= MIN_PAIRS:
            hit = _hit(search, found, query, _in_library(search, found, look_up=not fetch and len(absent) < LOOKED_UP))
            if hit := hit or (
                _hit(search, found, query, fetch(found.template)) if fetch and len(absent) < MAX_HITS else None
            ):
                hits.append(hit)
            else:
                absent.append(found.template)
    if reported and not ours:
        raise InputError("its alignments are of another query sequence")
    if absent:
        fate = "could not be fetched" if fetch else "are not in the library"
        search.notes[server] = [f"{len(absent)} templates {fate}, such as {', '.join(absent[:5])}"]
    return hits
