"""Scores of each query residue against each residue of one template, in nats."""

import numpy as np
from numpy.typing import NDArray

from foldjury.features.profile import Profile, contrast, log_odds, smooth
from foldjury.features.query import Embedding
from foldjury.features.templates import STEP
from foldjury.library.format import unpack_profile
from foldjury.resources import once
from foldjury.servers.search import Search

Floats = NDArray[np.float32]
# Roughly how often the bundled library has each DSSP state and each burial class.
DSSP_BACKGROUND = np.array([0.337, 0.039, 0.006, 0.217, 0.012, 0.113, 0.084, 0.192], np.float32)
BURIAL_BACKGROUND = np.array([0.15, 0.2, 0.24, 0.23, 0.18], np.float32)
CONTRAST_SCALE = 3.5


class Terms:
    def __init__(self, search: Search) -> None:
        self.library, self.index, query = search.library, search.resources.index(), search.features()
        self.query = query
        self.log_odds = log_odds(query.profile)
        self.contrast = CONTRAST_SCALE * contrast(query.profile)
        self.dssp = np.log(0.85 * query.dssp / DSSP_BACKGROUND + 0.15)
        self.burial = np.log(0.85 * query.burial / BURIAL_BACKGROUND + 0.15)

    @once
    def template_profile(self, chain: int) -> Profile:
        return smooth(unpack_profile(self.library.profile[self.library.rows(chain)]))

    def labels(self, chain: int) -> NDArray[np.uint8]:
        """Rows: amino acid, DSSP state and burial class."""
        return self.index.residue_codes[self.library.rows(chain), :3].T

    def profile_sequence(self, chain: int) -> Floats:
        return self.log_odds[:, self.labels(chain)[0]]

    def sequence_profile(self, chain: int) -> Floats:
        return log_odds(self.template_profile(chain)).T[self.query.codes]

    def profile_profile(self, chain: int) -> Floats:
        return self.contrast @ contrast(self.template_profile(chain)).T

    def secondary(self, chain: int) -> Floats:
        return self.dssp[:, self.labels(chain)[1]]

    def _learned(self, query: Embedding, stored: NDArray[np.int8]) -> tuple[Floats, Floats, Floats]:
        template = stored * STEP
        return query.vectors @ template[:, 2:].T, query.gaps, template[:, :2]

    def structure(self, chain: int) -> tuple[Floats, Floats, Floats]:
        """With the gap costs of both chains."""
        return self._learned(self.query.structure, self.index.structure[self.library.rows(chain)])

    def embedding(self, chain: int) -> tuple[Floats, Floats, Floats]:
        """With the gap costs of both chains."""
        return self._learned(self.query.embedding, self.index.embedding[self.library.rows(chain)])
