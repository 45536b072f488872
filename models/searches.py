"""Run the servers on library chains, for training what is fitted on their output."""

import pickle
import zlib
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from foldjury.benchmark.targets import Relatives, Target
from foldjury.errors import UnavailableError
from foldjury.features.language import LanguageFeatures
from foldjury.features.query import QueryFeatures
from foldjury.files import staged_file
from foldjury.library.format import Library, names_of
from foldjury.models.embed import embedded, embedding_path
from foldjury.models.workspace import Workspace
from foldjury.pipeline import SERVER_WEIGHTS
from foldjury.progress import progress_bar
from foldjury.resources import Resources, once
from foldjury.servers.registry import create_server
from foldjury.servers.result import ServerResult, run_server
from foldjury.servers.search import Search
from foldjury.structure.query import Query
from foldjury.threads import thread_map

Row = TypeVar("Row")


class Kind(StrEnum):
    """What is hidden from a chain's search, or done to its sequence."""

    HARD = "hard"  # close and remote relatives
    EASY = "easy"  # close relatives
    CLOSE = "close"  # its own entry
    SOLVED = "solved"  # nothing
    SHUFFLED = "shuffled"
    REPETITIVE = "repetitive"


CONTROLS = (Kind.SHUFFLED, Kind.REPETITIVE)  # no model of these is right


class Case(NamedTuple):
    chain: int
    kind: Kind
    esm: bool = True


def _control(sequence: str, kind: Kind) -> str:
    random, letters = np.random.default_rng(zlib.crc32(sequence.encode())), list(sequence)
    if kind == Kind.SHUFFLED:
        return "".join(random.permutation(letters))
    unit = random.choice(letters, random.integers(1, 8))
    return "".join(np.resize(unit, len(letters)) if random.random() < 0.5 else random.choice(unit, len(letters)))


class TrainingResources(Resources):
    """ESM-2's output comes from the cache where it can, and hits have no significance yet."""

    def __init__(self, workspace: Workspace, *, esm: bool) -> None:
        unaided = {"sequence_database": None} | ({} if esm else {"esm": "none"})
        super().__init__(workspace.settings.model_copy(update=unaided), workspace.weights)
        self.workspace, self.esm = workspace, esm
        self.chains: dict[str, int] = {}

    def library(self) -> Library:
        return self.workspace.library

    def language(self) -> Callable[[str], LanguageFeatures] | UnavailableError:
        return self._read if self.esm else super().language()

    def _read(self, sequence: str) -> LanguageFeatures:
        if (chain := self.chains.get(sequence)) is not None and embedding_path(self.workspace, chain).exists():
            return embedded(self.workspace, chain)
        if isinstance(language := super().language(), UnavailableError):
            raise language
        return language(sequence)

    def tensors(self, name: str) -> dict[str, Tensor]:
        return {} if name == "significance" else super().tensors(name)


class Searches:
    """Each case's target, features and hits, cached apart, so that a new server costs only its own searches."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.library = workspace, workspace.library
        self.resources = {esm: TrainingResources(workspace, esm=esm) for esm in (True, False)}
        self.held_out = {self.library.ids[chain] for chain in workspace.held_out.nonzero()[0]}

    @cached_property
    def relatives(self) -> Relatives:
        return Relatives(self.library)

    def path(self, case: Case, name: str) -> Path:
        folder = f"{self.library.ids[case.chain]}-{case.kind}{'' if case.esm else '-bare'}"
        return self.workspace.cache / "searches" / self.library.digest / folder / f"{name}.pickle"

    def cached(self, case: Case, name: str, compute: Callable[[], Row]) -> Row:
        if not (path := self.path(case, name)).exists():
            with staged_file(path) as staging:
                staging.write_bytes(pickle.dumps(compute()))
        return pickle.loads(path.read_bytes())

    def digest(self, *names: str) -> str:
        """Of the weights that the hits depend on, and of `names`."""
        return self.resources[True].digest(*(name for name in SERVER_WEIGHTS if name != "significance"), *names)

    @once
    def servers_digest(self) -> str:
        return (
            f"{zlib.crc32(str([(name, create_server(name).version) for name in self.workspace.servers]).encode()):08x}"
        )

    def _target(self, case: Case) -> Target:
        if case.kind in (Kind.HARD, Kind.EASY):
            return self.relatives.target(case.chain, hard=case.kind == Kind.HARD)
        name, sequence = self.library.ids[case.chain], self.library.letters(case.chain)
        hidden = frozenset(() if case.kind == Kind.SOLVED else names_of(name))
        query = Query(name, _control(sequence, case.kind) if case.kind in CONTROLS else sequence)
        return Target(query, self.library.ca(case.chain), hidden)

    def target(self, case: Case) -> Target:
        return self.cached(case, "target", lambda: self._target(case))

    def search(self, case: Case, features: QueryFeatures | None = None) -> Search:
        target, resources = self.target(case), self.resources[case.esm]
        if self.library.name == "bundled":  # whose chains the cache of ESM-2's output is for
            resources.chains[self.library.letters(case.chain)] = case.chain
        return Search(target.query, resources, target.exclude | self.held_out, features=features)

    def results(self, case: Case, servers: Sequence[str]) -> tuple[QueryFeatures, list[ServerResult]]:
        search, deadline = self.search(case), self.workspace.settings.server_deadline
        results = [
            self.cached(case, f"{s.name}-{s.version}-{self.digest()}", lambda: run_server(s, search, deadline))  # noqa: B023
            for s in map(create_server, servers)
        ]
        name = f"features-{self.resources[True].digest('probe', 'distogram', 'towers')}"
        return self.cached(case, name, lambda: search.features().rounded()), results

    def each(self, title: str, work: Callable[[Case], Row], cases: Sequence[Case]) -> list[Row]:
        """A case to each core."""
        torch.set_num_threads(self.workspace.threads)
        self.resources[True].index()
        torch.set_num_threads(1)
        with threadpool_limits(1, "blas"), progress_bar(title, len(cases)) as advance:

            def row(case: Case) -> Row:
                found = work(case)
                advance(1)
                return found

            return thread_map(row, cases, self.workspace.threads)
