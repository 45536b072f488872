"""Which residue of a target sequence each residue of a chain is. Numbers are hints, used where the sequence agrees."""

import re
from collections import Counter
from collections.abc import Sequence

import gemmi
import numpy as np
from numpy.typing import NDArray

from foldjury.structure.alphabet import UNKNOWN, decode, encode
from foldjury.structure.coordinates import Chain, breaks

Pairs = NDArray[np.int32]
WORD = 4
RELATED_IDENTITY = 0.8
RELATED_COVERAGE = 0.5  # of the shorter
LARGEST_JUMP = 1000


def _words(sequence: str) -> set[str]:
    return {sequence[i : i + WORD] for i in range(len(sequence) - WORD + 1)}


def _layout(chain: Chain) -> NDArray[np.int64]:
    """Positions from 0 that follow the chain's numbering wherever it rises."""
    steps = np.diff(chain.numbers, prepend=chain.numbers[0] - 1)
    return np.cumsum(np.where((steps > 0) & (steps < LARGEST_JUMP), steps, 1)) - 1


def spaced_sequence(chain: Chain) -> tuple[str, NDArray[np.int64]]:
    """The sequence with X for the numbers that are skipped, and each residue's place in it."""
    layout = _layout(chain)
    codes = np.full(layout[-1] + 1, UNKNOWN, np.uint8)
    codes[layout] = encode(chain.sequence)
    return decode(codes), layout


def _by_numbering(chain: Chain, target: str) -> NDArray[np.int64] | None:
    """Positions, which may pass the target's ends, if some shift of the numbering contradicts no known residue."""
    (spaced, layout), codes, known = spaced_sequence(chain), encode(chain.sequence), encode(target)
    words = ((i, spaced[i : i + WORD]) for i in range(0, len(spaced) - WORD + 1, WORD))
    votes = Counter(at - i for i, word in words if "X" not in word and (at := target.find(word)) >= 0)
    best, most = None, min(2 * WORD, len(codes)) - 1
    # Its own numbers come first: in a repeat, other shifts fit as well.
    for shift in (int(chain.numbers[0]) - 1, *(shift for shift, _ in votes.most_common(3))):
        inside = (layout + shift >= 0) & (layout + shift < len(known))
        ours, theirs = codes[inside], known[layout[inside] + shift]
        compared = (ours != UNKNOWN) & (theirs != UNKNOWN)
        if compared.sum() > most and (ours == theirs)[compared].all():
            best, most = layout + shift, compared.sum()
    return best


def _by_alignment(chain: Chain, target: str) -> Pairs:
    scoring = gemmi.AlignmentScoring("s")
    scoring.match, scoring.mismatch, scoring.gapo, scoring.gape = 10, -8, -25, -1
    # Residues are likeliest to be missing where the chain is broken or its numbers jump.
    openings = np.r_[0, -25 + 12 * breaks(chain.ca) + 11 * (np.diff(chain.numbers) > 1), 0]
    found = gemmi.align_string_sequences(list(target), list(chain.sequence), openings.tolist(), scoring)
    steps = "".join(step * int(count) for count, step in re.findall(r"(\d+)([MID])", found.cigar_str()))
    moves = np.frombuffer(steps.encode(), np.uint8)
    positions = np.stack([np.cumsum(moves != ord("I")), np.cumsum(moves != ord("D"))], 1) - 1
    return positions[moves == ord("M")].astype(np.int32)


def match(chain: Chain, target: str) -> Pairs | None:
    """(n, 2) positions in the chain and in the target, or None if the chain is another protein."""
    codes, known = encode(chain.sequence), encode(target)
    if chain.sequence == target:
        pairs = np.arange(len(codes), dtype=np.int32).repeat(2).reshape(-1, 2)
    elif (positions := _by_numbering(chain, target)) is not None:
        inside = np.flatnonzero((positions >= 0) & (positions < len(target)))
        pairs = np.stack([inside, positions[inside]], 1).astype(np.int32)
    else:
        pairs = _by_alignment(chain, target)
    ours, theirs = codes[pairs[:, 0]], known[pairs[:, 1]]
    same = (ours == theirs)[(ours != UNKNOWN) & (theirs != UNKNOWN)]
    needed = max(1, RELATED_COVERAGE * min((codes != UNKNOWN).sum(), (known != UNKNOWN).sum()))
    return pairs if len(same) >= needed and same.mean() >= RELATED_IDENTITY else None


def _absorb(target: str, chain: Chain) -> str:
    """The target, with the residues of a chain of the same protein that it lacks."""
    if (pairs := match(chain, target)) is None:
        return target
    if (positions := _by_numbering(chain, target)) is not None:
        before = max(0, -int(positions[0]))
        codes = encode(("X" * before + target).ljust(before + int(positions[-1]) + 1, "X"))
        codes[positions + before] = np.minimum(codes[positions + before], encode(chain.sequence))
        return decode(codes)
    anchors = [(i, j) for i, j in pairs.tolist() if target[j] != "X"]
    pieces, last_i, last_j = [], -1, -1
    for i, j in [*anchors, (len(chain.sequence), len(target))]:
        ours, theirs = chain.sequence[last_i + 1 : i], target[last_j + 1 : j]
        pieces += [ours if ours and not theirs.strip("X") else theirs, target[j : j + 1]]
        last_i, last_j = i, j
    return "".join(pieces)


def infer_target(chains: Sequence[Chain]) -> str:
    """The sequence that most of the chains are parts of, with X where none has a residue."""
    distinct = {(chain.sequence, _layout(chain).tobytes()): chain for chain in chains}
    copies, shared = Counter(chain.sequence for chain in chains), Counter[str]()
    for sequence, count in copies.items():
        shared.update(dict.fromkeys(_words(sequence), count))
    # Squares, so that a long stranger does not outweigh a short protein that most chains share.
    typical = sorted(
        distinct.values(),
        key=lambda c: (-sum(shared[w] ** 2 for w in _words(c.sequence)), c.sequence, c.numbers[-1] - c.numbers[0]),
    )
    target = spaced_sequence(typical[0])[0]
    for chain in typical[1:] * 2:
        if chain.sequence not in target:
            target = _absorb(target, chain)
    return target
