"""Residue and secondary-structure codes."""

import numpy as np
from numpy.typing import NDArray

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
UNKNOWN = len(AMINO_ACIDS)
STATES = "HEC"
DSSP_STATES = "HGIEBTSC"
# Index into STATES for each of DSSP_STATES.
THREE_STATE = np.array([0, 0, 0, 1, 1, 2, 2, 2], np.uint8)

_LETTERS = np.frombuffer((AMINO_ACIDS + "X").encode(), np.uint8)
_CODES = np.full(256, UNKNOWN, np.uint8)
_CODES[_LETTERS] = np.arange(len(_LETTERS))
_CODES[[ord("U"), ord("O")]] = _CODES[[ord("C"), ord("K")]]


def encode(sequence: str) -> NDArray[np.uint8]:
    """Indices into AMINO_ACIDS. U counts as C, O as K, and any other letter as UNKNOWN."""
    return _CODES[np.frombuffer(sequence.encode("ascii"), np.uint8)]


def decode(codes: NDArray[np.uint8]) -> str:
    return _LETTERS[codes].tobytes().decode()
