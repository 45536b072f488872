"""What every training step shares: the library, the sets of chains, a cache and a place for weights."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from foldjury.benchmark.targets import draw_targets
from foldjury.errors import InputError
from foldjury.library.catalogue import open_library
from foldjury.library.format import Library
from foldjury.servers.registry import server_names
from foldjury.settings import Settings
from foldjury.threads import available_cores
from foldjury.weights import Weights

DATA = Path(__file__).with_name("data")
SEED = 2001
QUERY_LENGTHS = range(50, 281)
TRAINING_QUERIES = 3840
VALIDATION_QUERIES = 160
JUDGE_QUERIES = 400  # the validation queries among them
FOLDING_QUERIES = 800  # the judges' among them
CONSENSUS_TARGETS, FEWEST_TARGETS = 1500, 8
CONSENSUS_LENGTHS = range(60, 301)


class Workspace:
    def __init__(
        self,
        settings: Settings,
        out: Path,
        threads: int | None = None,
        targets: int = CONSENSUS_TARGETS,
        servers: str | None = None,
        library: str = "bundled",
    ) -> None:
        """`targets`, `servers` and `library` are for the consensus."""
        self.settings, self.threads, self.most_targets = settings, threads or available_cores(), targets
        self.servers, self.library_name = tuple(server_names(servers)), library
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
        return open_library(self.settings.home, self.library_name)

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
    def folding_queries(self) -> list[int]:
        """Chains that the towers never had as queries."""
        unseen = self.representatives("server", QUERY_LENGTHS)[VALIDATION_QUERIES + TRAINING_QUERIES :]
        return (self.validation_queries + unseen)[:FOLDING_QUERIES]

    @property
    def judge_queries(self) -> list[int]:
        return self.folding_queries[:JUDGE_QUERIES]

    @cached_property
    def consensus_queries(self) -> list[int]:
        if self.library_name == "bundled":
            return self.representatives("consensus", CONSENSUS_LENGTHS)[: self.most_targets]
        # Chains that the servers were trained on would score too well.
        trained = self.library.mask((DATA / "server_chains.txt").read_text().split()) | self.held_out
        allowed = [name for name, seen in zip(self.library.ids, trained, strict=True) if not seen]
        chains = [
            self.library.index[t.query.name] for t in draw_targets(self.library, self.most_targets, allowed, SEED)
        ]
        if len(chains) < FEWEST_TARGETS:
            raise InputError(
                f"{FEWEST_TARGETS} unrelated new chains of 60 to 350 residues are needed; the library has {len(chains)}"
            )
        return chains

    @property
    def targets(self) -> int:
        return len(self.consensus_queries)
