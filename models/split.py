"""Divide the library's sequence clusters between the servers' training and the consensus's. Needs MMseqs2."""

import subprocess
from collections import defaultdict
from pathlib import Path

from foldjury.models.workspace import DATA, Workspace

RELATED_IDENTITY = 0.3
RELATED_COVERAGE = 0.5  # of either chain
CONSENSUS_CLUSTERS = 2000
CONSENSUS_LENGTHS = range(60, 351)
# Single linkage chains families together through multi-domain proteins; such clusters stay with the servers.
LARGEST_CONSENSUS_CLUSTER = 20


def _search(workspace: Workspace) -> Path:
    library, folder = workspace.library, workspace.cache
    fasta, hits = folder / "library.fasta", folder / "relatives.tsv"
    if not hits.exists():
        fasta.write_text("".join(f">{name}\n{library.letters(i)}\n" for i, name in enumerate(library.ids)))
        columns = ["--format-output", "query,target,fident,qcov,tcov"]
        subprocess.run(["mmseqs", "easy-search", fasta, fasta, hits, folder / "mmseqs", *columns], check=True)
    return hits


def split(workspace: Workspace) -> None:
    library = workspace.library
    links: defaultdict[int, set[int]] = defaultdict(set)
    for line in _search(workspace).read_text().splitlines():
        query, target, identity, *coverage = line.split()
        if float(identity) >= RELATED_IDENTITY and max(map(float, coverage)) >= RELATED_COVERAGE:
            links[library.index[query]].add(library.index[target])
            links[library.index[target]].add(library.index[query])

    held_out = {int(chain) for chain in workspace.held_out.nonzero()[0]}
    taken = held_out.union(*(links[chain] for chain in held_out))
    sets: dict[str, list[str]] = {"server": [], "consensus": []}
    for seed in workspace.random.permutation(len(library)).tolist():
        if seed in taken:
            continue
        cluster = [seed]
        taken.add(seed)
        for chain in cluster:
            cluster += sorted(links[chain] - taken)
            taken |= links[chain]
        suits = len(cluster) <= LARGEST_CONSENSUS_CLUSTER and int(library.lengths[seed]) in CONSENSUS_LENGTHS
        wanted = len(sets["consensus"]) < CONSENSUS_CLUSTERS and workspace.random.random() < 0.3
        sets["consensus" if suits and wanted else "server"].append(" ".join(library.ids[c] for c in cluster))
    for name, lines in sets.items():
        (DATA / f"{name}_chains.txt").write_text("\n".join(lines) + "\n")
        workspace.report(f"{name}: {len(lines)} clusters, {sum(len(line.split()) for line in lines)} chains")
