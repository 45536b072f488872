"""Which searches each training step learns from."""

from itertools import cycle

from foldjury.models.searches import Case, Kind
from foldjury.models.workspace import Workspace
from foldjury.servers.registry import LOCAL

HARD, EASY = Kind.HARD, Kind.EASY
# These share their scans, and find most of what a fold is built from.
LEARNED = ("profile-3d", "embedding", "contacts")


def judge_cases(workspace: Workspace) -> list[Case]:
    return [Case(chain, kind) for chain, kind in zip(workspace.judge_queries, cycle([EASY, HARD, HARD]))]


def folding_cases(workspace: Workspace) -> dict[Case, tuple[str, ...]]:
    """With the servers to ask. The validation chains come first."""
    chains, everyone = workspace.folding_queries, tuple(LOCAL)
    kinds = cycle([HARD, EASY, HARD, HARD, Kind.CLOSE, HARD, EASY, HARD, HARD, Kind.CLOSE, HARD])
    servers = cycle([everyone, LEARNED, LEARNED])
    cases = {Case(chain, kind): asked for chain, kind, asked in zip(chains, kinds, servers, strict=False)}
    cases |= {Case(chain, Kind.SOLVED): LEARNED for chain in chains[-20:]}
    return cases | {Case(chain, kind, False): everyone for chain, kind in zip(chains[-60:], cycle([EASY, HARD]))}


def consensus_cases(workspace: Workspace) -> list[Case]:
    """One for each target, and then the unusual ones that the default network must know too."""
    chains = workspace.consensus_queries
    cases = [Case(chain, kind) for chain, kind in zip(chains, cycle([EASY, HARD, HARD]))]
    unusual = [(Kind.SHUFFLED, True), (HARD, False), (Kind.CLOSE, True), (EASY, False), (Kind.REPETITIVE, True)] * 2
    unusual += [(Kind.SHUFFLED, True), (Kind.SOLVED, True), (Kind.SHUFFLED, False), (Kind.REPETITIVE, False)]
    return cases + [Case(chain, *how) for chain, how in zip(chains[: len(chains) // 6], cycle(unusual))]
