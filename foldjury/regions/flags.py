"""Stretches that are not globular protein. Each test is a rule of thumb, and no match for a dedicated predictor."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from foldjury.quality.forecast import Forecast
from foldjury.structure.alphabet import UNKNOWN, encode
from foldjury.structure.geometry import CONTACT_BINS

Mask = NDArray[np.bool_]
TAG, SIGNAL, MEMBRANE, COILED = "tag", "signal peptide", "membrane helix", "coiled coil"
LOW_COMPLEXITY, DISORDER = "low complexity", "disorder"
# Kyte and Doolittle's (1982) hydropathy and Campen et al.'s (2008) TOP-IDP, in the order of AMINO_ACIDS, and then X.
HYDROPATHY = np.array([18, 25, -35, -35, 28, -4, -32, 45, -39, 38, 19, -35, -16, -35, -45, -8, -7, 42, -9, -13, 0]) / 10
TOP_IDP = np.array([6, 2, 19, 74, -70, 17, 30, -49, 59, -33, -40, 1, 99, 32, 18, 34, 6, -12, -88, -51, 20]) / 100
# His, FLAG, Strep, Myc, HA, V5, Avi and T7 tags; then the sites of TEV, thrombin, HRV 3C, factor Xa and enterokinase.
TAGS = re.compile("H{5,}|DYKDDDDK|WSHPQFEK|EQKLISEEDL|YPYDVPDYA|GKPIPNPLLGLDST|GLNDIFEAQKIEWHE|MASMTGGQQMG")
CLEAVAGE = re.compile("ENLYFQ[GS]?|LVPRGSH?|LEVLFQGP|I[ED]GR|DDDDK")
TAG_REACH = 30  # residues from an end, or from another tag
SHORTEST_DISORDER, SHORTEST_TAIL, SHORTEST_LINKER, SHORTEST_CORE = 15, 25, 30, 30
TAIL_BONUS = 0.4  # a long end is likelier to be disordered than the middle


@dataclass(frozen=True)
class Flag:
    kind: str
    start: int  # from 0
    end: int  # exclusive


def runs(mask: Mask, shortest: int = 1) -> list[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(np.r_[False, mask, False])).reshape(-1, 2).tolist()
    return [(start, end) for start, end in edges if end - start >= shortest]


def _smoothed(values: np.ndarray, width: int) -> np.ndarray:
    return sliding_window_view(np.pad(values, width // 2, "reflect"), width).mean(1)


def _covered(starts: Mask, width: int) -> Mask:
    """The residues of the windows that begin at `starts`."""
    return np.convolve(starts, np.ones(width)) > 0


def _tags(sequence: str) -> Mask:
    n, mask = len(sequence), np.zeros(len(sequence), bool)
    spans = [found.span() for found in TAGS.finditer(sequence)]
    sites = [found.span() for found in CLEAVAGE.finditer(sequence)]
    # What lies between a tag and its end of the chain, or its cleavage site, came from the vector too.
    first, last = 0, n
    for start, end in sorted(spans + sites):
        if start - first <= (TAG_REACH if (start, end) in spans else 12 if first else -1) and start < n - end:
            first = max(first, end)
    for start, end in sorted(spans + sites, reverse=True):
        if last - end <= (TAG_REACH // 2 if (start, end) in spans else 12 if last < n else -1) and start >= first:
            last = min(last, start - 2 * sequence[:start].endswith("LE"))  # XhoI's site
    mask[:first] = mask[last:] = True
    for start, end in spans:
        mask[start:end] = True
    return mask


def _signal_peptide(sequence: str, codes: NDArray[np.uint8]) -> int:
    """Its length, or 0: a hydrophobic core, and then small residues at -3 and -1 (von Heijne 1983)."""
    if len(sequence) < 50 or sequence[0] != "M":
        return 0
    cores = sliding_window_view(HYDROPATHY[codes[1:30]], 9).mean(1)
    start = 1 + int(cores.argmax())
    if cores.max() < 2.3 or re.search("[DEKR]", sequence[start + 1 : start + 8]) or sequence[:start].count("E") > 1:
        return 0
    sites = [
        (2 * (sequence[end - 1] == "A") + (sequence[end - 3] in "AV") - abs(end - start - 15) / 4, end)
        for end in range(max(start + 11, 15), min(start + 22, 38))
        if sequence[end - 1] in "AGSC" and sequence[end - 3] in "AGSCTVIL" and "P" not in sequence[end - 3 : end + 1]
    ]
    return max(sites)[1] if sites else 0


def _membrane(codes: NDArray[np.uint8], helix: np.ndarray) -> Mask:
    hydropathy, helical = (sliding_window_view(values, 19).mean(1) for values in (HYDROPATHY[codes], helix))
    peaks = hydropathy == sliding_window_view(np.pad(hydropathy, 12, constant_values=-9), 25).max(1)
    return _covered(peaks & (hydropathy > 1.7) & (helical > 0.6), 19)


def _low_complexity(codes: NDArray[np.uint8]) -> Mask:
    """Windows of few kinds of residue, in the manner of SEG."""
    shares = sliding_window_view(np.eye(UNKNOWN + 1)[codes], 16, axis=0).mean(2)
    return _covered(-(shares * np.log2(shares + 1e-9)).sum(1) < 2.05, 16)


def _coiled_coils(codes: NDArray[np.uint8], helix: np.ndarray, contacts: np.ndarray) -> Mask:
    """Five heptads of helix, with hydrophobic a and d and polar others, which touch little else."""
    if len(codes) < 35:
        return np.zeros(len(codes), bool)
    windows = sliding_window_view(np.isin(codes, encode("LIVMFYA")) * np.where(codes == encode("A"), 0.4, 1), 35)
    places = windows.reshape(-1, 5, 7).mean(1)
    core = ((places + np.roll(places, -3, 1)) / 2).max(1)
    rest, (helical, touching) = (
        (7 * places.mean(1) - 2 * core) / 5,
        sliding_window_view([helix, contacts], 35, 1).mean(2),
    )
    return _covered((core > 0.6) & (rest < 0.22) & (helical > 0.9) & (touching < 0.6), 35)


def disorder_scores(forecast: Forecast, contacts: np.ndarray) -> np.ndarray:
    """Above zero where residues are exposed coil of disorder-promoting kinds, with no contact foreseen."""
    touching = np.minimum(contacts, 1.5) if forecast.packed is not None else 0.35
    return 0.8 * forecast.states[:, 2] - 0.8 * forecast.burial + 0.8 * TOP_IDP[forecast.codes] - touching - 0.85


def _tails(scores: np.ndarray, natural: Mask) -> Mask:
    """From each end, as far as the running sum of the scores rises."""
    mask = np.zeros(len(scores), bool)
    for inward in (np.flatnonzero(natural), np.flatnonzero(natural)[::-1]):
        length = int(np.r_[0, np.cumsum(scores[inward])].argmax())
        mask[inward[:length]] |= length >= SHORTEST_TAIL
    return mask


def flag_regions(sequence: str, forecast: Forecast) -> list[Flag]:
    codes, helix, n = forecast.codes, forecast.states[:, 0], len(sequence)
    near = forecast.distances()[..., :CONTACT_BINS].sum(2)
    near = np.where(near > 0.1, near, 0)
    contacts, tags = (np.triu(near, 6) + np.tril(near, -6)).sum(1), _tags(sequence)
    signal = np.arange(n) < _signal_peptide(sequence, codes)
    scores, natural = disorder_scores(forecast, contacts), ~tags & ~signal
    masks = {
        TAG: (tags, 1),
        SIGNAL: (signal, 1),
        MEMBRANE: (_membrane(codes, helix) & ~signal, 12),
        COILED: (_coiled_coils(codes, helix, contacts), 1),
        LOW_COMPLEXITY: (_low_complexity(codes) & natural, 12),
        DISORDER: (((_smoothed(scores, 11) > 0) | _tails(scores + TAIL_BONUS, natural)) & natural, SHORTEST_DISORDER),
    }
    return [Flag(kind, *run) for kind, (mask, shortest) in masks.items() for run in runs(mask, shortest)]


def _unfolded(flags: list[Flag], length: int) -> Mask:
    """Several membrane helices may be a fold, and so may a coiled coil; one helix is an anchor."""
    mask, anchor = np.zeros(length, bool), sum(flag.kind == MEMBRANE for flag in flags) == 1
    for flag in flags:
        if flag.kind != COILED and (flag.kind != MEMBRANE or anchor):
            mask[flag.start : flag.end] = True
    return mask


def folded_part(flags: list[Flag], length: int) -> tuple[int, int]:
    """The query less its unfolded ends; all of it, if too little would remain."""
    stretches = runs(~_unfolded(flags, length), SHORTEST_CORE)
    if not stretches:
        return 0, length
    # Short stretches between flags go with the flags, unless they outnumber them.
    gain = np.where(_unfolded(flags, length), 1, -1)
    start = int(np.r_[0, np.cumsum(gain[: stretches[0][0]])].argmax())
    return start, length - int(np.r_[0, np.cumsum(gain[stretches[-1][1] :][::-1])].argmax())


def separate_stretches(flags: list[Flag], length: int, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Within the folded part, and counted from its start: what lies between linkers, anchors and long coiled coils."""
    between = np.zeros(length, bool)
    for a, b in runs(_unfolded(flags, length), SHORTEST_LINKER):
        between[a:b] = True
    cuts = {
        edge for f in flags if f.kind == COILED and f.end - f.start >= 50 for edge in (f.start - start, f.end - start)
    }
    for a, b in runs(~between[start:end], SHORTEST_CORE):
        edges = [a]
        for cut in sorted(cuts):
            edges += [cut] * (edges[-1] + SHORTEST_CORE <= cut <= b - SHORTEST_CORE)
        yield from zip(edges, [*edges[1:], b], strict=True)
