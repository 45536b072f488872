"""The interface that every server implements."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from foldjury.servers.search import Search

MAX_HITS = 10
MIN_PAIRS = 15  # a shorter alignment makes no model


@dataclass(frozen=True)
class Template:
    """What a user is told about a template. `numbers` are the author's residue numbers, where known."""

    id: str
    sequence: str
    title: str = ""
    classification: str = ""
    url: str = ""
    numbers: tuple[str, ...] = ()
    breaks: tuple[int, ...] = ()  # the positions after which the chain is broken


@dataclass(frozen=True, eq=False)
class Hit:
    """An alignment of the query to a template. It carries its coordinates, so it outlives the library.

    `pairs` is (n, 2): query and template positions from 0, both rising. `backbone` is (n, 4, 3): the template's
    N, CA, C and O at those positions, NaN where an atom is absent. `score` is the server's own, higher is better.
    `evalue` is the number of wrong templates expected to score as well.
    """

    template: Template
    pairs: NDArray[np.int32] = field(repr=False)
    backbone: NDArray[np.float32] = field(repr=False)
    score: float
    evalue: float | None = None


class Server(ABC):
    name: str
    # Part of the replay cache's key: change it whenever the same input would give other hits.
    version: str
    # Whether it is asked about the query's folded part and about each domain. Otherwise its hits are cut to fit them.
    searches_parts = False
    # Whether it sends the sequence off this machine. It then runs only if the operator has turned it on.
    remote = False
    # Whether it finds homologues, which the local servers then wait for.
    gives_alignment = False

    @abstractmethod
    def search(self, search: "Search") -> list[Hit]:
        """Up to MAX_HITS hits, best first."""
