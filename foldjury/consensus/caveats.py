"""Queries unlike those that the confidence values were calibrated on."""

import numpy as np

from foldjury.structure.alphabet import UNKNOWN, encode

SHORT, LONG = 40, 500
LOW_ENTROPY = 2.9  # bits a residue; natural proteins have about 4


def caveats(sequence: str) -> list[str]:
    counts = np.bincount(encode(sequence))
    shares = counts[counts > 0] / len(sequence)
    if -shares @ np.log2(shares) < LOW_ENTROPY or counts[UNKNOWN:].sum() > len(sequence) / 4:
        return ["The sequence is repetitive or largely unknown and may have no one fold: do not trust the confidence"]
    if len(sequence) < SHORT:
        return ["So short a peptide may have no one fold: do not trust the confidence"]
    if len(sequence) > LONG:
        return ["The confidence is for the whole chain: if it has several domains, submit each alone as well"]
    return []
