"""The threaded model: the query's aligned residues on the template's backbone."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foldjury.servers.base import Hit
from foldjury.servers.registry import LOCAL
from foldjury.servers.result import ServerResult


@dataclass(frozen=True, eq=False)
class Model:
    sequence: str  # the whole query
    server: str
    server_rank: int  # from 1
    hit: Hit
    # For a folded model: the hits that it was made from, and what its restraints make of each residue.
    sources: tuple["Model", ...] = field(default=(), kw_only=True)
    expected: NDArray[np.float32] | None = field(default=None, kw_only=True, repr=False)

    @property
    def folded(self) -> bool:
        return self.expected is not None

    @property
    def finished(self) -> bool:
        """Whether it is someone else's model of the query, and not a hit to a template."""
        return not self.folded and self.server not in LOCAL and self.hit.evalue is None and self.identity >= 0.9

    def moved(self, sequence: str, offset: int) -> Self:
        """From a stretch of `sequence` to all of it."""
        hit = replace(self.hit, pairs=self.hit.pairs + np.array([offset, 0], np.int32))
        return replace(self, sequence=sequence, hit=hit, sources=tuple(m.moved(sequence, offset) for m in self.sources))

    @property
    def positions(self) -> NDArray[np.int32]:
        """The modelled residues, from 0."""
        return self.hit.pairs[:, 0]

    @property
    def backbone(self) -> NDArray[np.float32]:
        """(query residues, 4, 3), NaN where nothing is modelled."""
        backbone = np.full((len(self.sequence), 4, 3), np.nan, np.float32)
        backbone[self.positions] = self.hit.backbone
        return backbone

    @property
    def coverage(self) -> float:
        return len(self.positions) / len(self.sequence)

    @cached_property
    def identity(self) -> float:
        template = self.hit.template.sequence
        return sum(self.sequence[i] == template[j] for i, j in self.hit.pairs.tolist()) / len(self.positions)

    def alignment(self) -> tuple[str, str]:
        """The query's and the template's row, from the first aligned pair to the last."""
        template, pairs, top, bottom = self.hit.template.sequence, self.hit.pairs.tolist(), [], []
        for (after_i, after_j), (i, j) in zip([[pairs[0][0] - 1, pairs[0][1] - 1], *pairs], pairs, strict=False):
            top.append(self.sequence[after_i + 1 : i] + "-" * (j - after_j - 1) + self.sequence[i])
            bottom.append("-" * (i - after_i - 1) + template[after_j + 1 : j + 1])
        return "".join(top), "".join(bottom)


def models_of(sequence: str, results: Iterable[ServerResult]) -> list[Model]:
    return [Model(sequence, result.server, rank, hit) for result in results for rank, hit in enumerate(result.hits, 1)]
