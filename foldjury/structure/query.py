"""The protein to predict."""

from dataclasses import dataclass

EXAMPLE = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"  # ubiquitin


@dataclass(frozen=True)
class Query:
    """A checked, upper-case sequence.

    `homologues` are the other rows of the user's alignment, cut to the query's columns, with '-' for gaps.
    `notes` tell the user how the input was read.
    """

    name: str
    sequence: str
    homologues: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
