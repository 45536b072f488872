"""What every training step shares: the library, the sets of chains, a cache and a place for weights."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from foldjury.library.bundle import open_bundled
from foldjury.library.format import Library
from foldjury.settings import Settings
from foldjury.threads import available_cores
from foldjury.weights import Weights

DATA = Path(__file__).with_name("data")
SEED = 2001
QUERY_LENGTHS = range(50, 281)
TRAINING_QUERIES = 3840
VALIDATION_QUERIES = 160
JUDGE_QUERIES = 400  # the validation queries among them
CONSENSUS_TARGETS = 600
CONSENSUS_LENGTHS = range(60, 301)


class Workspace:
    def __init__(
        self, settings: Settings, out: Path, threads: int | None = None, targets: int = CONSENSUS_TARGETS
    ) -> None:
        self.settings, self.threads, self.targets = settings, threads or available_cores(), targets
        self.weights = Weights(out)
        self.cache = settings.home / "training"
        self.cache.mkdir(parents=True, exist_ok=True)
        self.random = np.random.default_rng(SEED)
        torch.manual_seed(SEED)
        torch.set_num_threads(self.threads)

    def report(self, message: str) -> None:
        print(message, flush=True)

    @cached_property
    def library(self) -> Library:
        return open_bundled(self.settings.home)

    def clusters(self, name: str) -> list[list[int]]:
        """The chains of a set ('server' or 'consensus') by sequence cluster, in the split's random order."""
        lines = (DATA / f"{name}_chains.txt").read_text().splitlines()
        return [[self.library.index[chain] for chain in line.split()] for line in lines]

    def representatives(self, name: str, lengths: Sequence[int]) -> list[int]:
        """From each cluster, the first chain of a suitable length."""
        suitable = ([c for c in cluster if int(self.library.lengths[c]) in lengths] for cluster in self.clusters(name))
        return [chains[0] for chains in suitable if chains]

    @cached_property
    def held_out(self) -> NDArray[np.bool_]:
        return self.library.mask((DATA / "held_out_chains.txt").read_text().split())

    @cached_property
    def validation_queries(self) -> list[int]:
        return self.representatives("server", QUERY_LENGTHS)[:VALIDATION_QUERIES]

    @cached_property
    def training_queries(self) -> list[int]:
        return self.representatives("server", QUERY_LENGTHS)[VALIDATION_QUERIES:][:TRAINING_QUERIES]

    @cached_property
    def training_templates(self) -> list[int]:
        validation = set(self.validation_queries)
        return sorted(c for cluster in self.clusters("server") if validation.isdisjoint(cluster) for c in cluster)

    @cached_property
    def judge_queries(self) -> list[int]:
        """Chains that the towers never had as queries."""
        unseen = self.representatives("server", QUERY_LENGTHS)[VALIDATION_QUERIES + TRAINING_QUERIES :]
        return (self.validation_queries + unseen)[:JUDGE_QUERIES]

    @cached_property
    def consensus_queries(self) -> list[int]:
        return self.representatives("consensus", CONSENSUS_LENGTHS)[: self.targets]
