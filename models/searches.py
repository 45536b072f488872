"""Run the servers on library chains, for training what is fitted on their output."""

import pickle
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from foldjury.benchmark.targets import Relatives, Target
from foldjury.features.language import LanguageFeatures
from foldjury.files import staged_file
from foldjury.library.format import Library
from foldjury.models.embed import embed, embedded
from foldjury.models.workspace import Workspace
from foldjury.progress import progress_bar
from foldjury.resources import Resources
from foldjury.servers.search import Search
from foldjury.threads import thread_map

Row = TypeVar("Row")


class TrainingResources(Resources):
    """ESM-2's output comes from the cache, and hits have no significance yet."""

    def __init__(self, workspace: Workspace, chains: Sequence[int]) -> None:
        super().__init__(workspace.settings.model_copy(update={"sequence_database": None}), workspace.weights)
        self.workspace, self.chains = workspace, {workspace.library.letters(chain): chain for chain in chains}

    def library(self) -> Library:
        return self.workspace.library

    def language(self) -> Callable[[str], LanguageFeatures]:
        return lambda sequence: embedded(self.workspace, self.chains[sequence])

    def tensors(self, name: str) -> dict[str, Tensor]:
        return {} if name == "significance" else super().tensors(name)


def search_chains(
    workspace: Workspace, name: str, chains: Sequence[int], observe: Callable[[Search, Target], Row], hard_share: int
) -> list[Row]:
    """`observe` each chain's search, with its relatives and the held-out chains hidden. Cached under `name`.

    Of every `hard_share` + 1 chains, one keeps its remote relatives.
    """
    library, resources, relatives = (
        workspace.library,
        TrainingResources(workspace, chains),
        Relatives(workspace.library),
    )
    held_out = {library.ids[chain] for chain in workspace.held_out.nonzero()[0]}
    embed(workspace, chains)
    torch.set_num_threads(workspace.threads)
    resources.index()
    torch.set_num_threads(1)

    def row(i: int) -> Row:
        path = workspace.cache / name / f"{library.ids[chains[i]]}.pickle"
        if not path.exists():
            target = relatives.target(chains[i], hard=i % (hard_share + 1) > 0)
            with staged_file(path) as staging:
                staging.write_bytes(
                    pickle.dumps(observe(Search(target.query, resources, target.exclude | held_out), target))
                )
        advance(1)
        return pickle.loads(path.read_bytes())

    with threadpool_limits(1, "blas"), progress_bar(name, len(chains)) as advance:
        return thread_map(row, range(len(chains)), workspace.threads)
