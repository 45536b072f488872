"""Time a warm job beside one HHsearch search of the same library, on an otherwise idle machine."""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from foldjury.pipeline import Predictor
from foldjury.structure.query import Query
from foldjury.structure.sequences import read_queries


def cost(work: Callable[[], object], who: int = resource.RUSAGE_SELF) -> tuple[float, float]:
    """CPU and elapsed seconds."""
    cpu, began = sum(resource.getrusage(who)[:2]), time.perf_counter()
    work()
    return sum(resource.getrusage(who)[:2]) - cpu, time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", type=Path, help="FASTA; the sequences are joined, then cut to length")
    parser.add_argument("--length", type=int, default=150)
    parser.add_argument("--jobs", type=int, default=5)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--hhsearch", action="store_true")
    arguments = parser.parse_args()
    predictor, n = Predictor(threads=arguments.threads), arguments.length
    sequences = [query.sequence for query in read_queries(arguments.queries) if isinstance(query, Query)]
    # Whole proteins that are just long enough come first.
    sequences.sort(key=lambda sequence: (len(sequence) < n, abs(len(sequence) - n)))
    predictor.predict(sequences[-1][:60]).result()

    ours, theirs, parts = [], [], []
    with tempfile.TemporaryDirectory() as scratch:
        for job in range(arguments.jobs):
            query = Query("query", "".join(sequences[job:])[:n])
            found = []
            ours.append(cost(lambda: (found.append(predictor.predict(query)), found[0].write(scratch))))
            result, hit = found[0].result(0), next(model.rank for model in found[0].models if not model.folded)
            works = (lambda: result.model(1, True), lambda: result.model(hit, True))
            parts.append([cost(work)[0] for work in (*works, lambda: predictor.secondary(query, method="sequence"))])
            if arguments.hhsearch:
                [peer], search = predictor.servers("hhsearch"), predictor.search(query)
                theirs.append(cost(lambda: peer.search(search), resource.RUSAGE_CHILDREN)[0])
    (cpu, elapsed), peak = np.mean(ours, 0), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"{len(predictor.resources.library()):,} templates, {n} residues, {arguments.threads} threads")
    print(f"Foldjury: {cpu:.2f} CPU s, {elapsed:.2f} s elapsed, {peak / 1e9:.2f} GB at most")
    first, threaded, secondary = np.mean(parts, 0)
    print(f"  all atoms: {first:.3f} CPU s for the first model, {threaded:.3f} for the best hit")
    print(f"  secondary structure alone, without templates: {secondary:.2f} CPU s")
    if theirs:
        print(f"HHsearch: {np.mean(theirs):.2f} CPU s; Foldjury takes {cpu / np.mean(theirs):.2f} of that")


if __name__ == "__main__":
    main()
