"""The threaded model: the query's aligned residues on the template's backbone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldjury.servers.base import Hit


@dataclass(frozen=True, eq=False)
class Model:
    sequence: str  # the whole query
    server: str
    server_rank: int  # from 1
    hit: Hit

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

    @property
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
