"""Time Foldjury's comparisons beside the Pcons program, TMscore and TM-align, on an otherwise idle machine.

Each POOL is a folder of models. Without --pcons, the peer is TMscore, one process for each pair.
"""

import argparse
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tmtools
from lgscore2_significance import draw_pairs, read_domains

from foldjury.compare.alignment import align_structures
from foldjury.compare.lgscore import CLASSIC, PCONS
from foldjury.compare.lgscore2 import lgscore2
from foldjury.compare.matrix import all_against_all
from foldjury.compare.measures import similarity
from foldjury.pool.reading import read_pool
from foldjury.pool.votes import methods

FOLDJURY = Path(sys.executable).with_name("foldjury")


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def run(*command: object, folder: str | None = None) -> str:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True, cwd=folder).stdout


def time_pcons(program: Path, pool: Path, *, named: bool) -> tuple[float, float]:
    """Seconds in all, and pairs a second."""
    resource.setrlimit(resource.RLIMIT_STACK, (resource.RLIM_INFINITY,) * 2)
    with tempfile.TemporaryDirectory() as scratch:
        began = time.perf_counter()
        text = run(program.resolve(), "-d", f"{pool.resolve()}/", *([] if named else ["-A"]), folder=scratch)
    elapsed = time.perf_counter() - began
    return elapsed, int(re.findall(r"comparisons: (\d+)", text)[0]) / elapsed


def time_pool(folder: Path, pcons: Path | None) -> None:
    pool = read_pool([folder])
    count, files = len(pool.names), sorted(folder.iterdir())
    if pcons:
        peer_seconds, peer_rate = time_pcons(pcons, folder, named=methods(pool.names)[1].all())
    else:
        peer_rate = 1 / seconds(lambda: [run("TMscore", file, files[0]) for file in files[1:21]]) * len(files[1:21])
        peer_seconds = count * (count - 1) / 2 / peer_rate
    print(f"{folder}: {count} models of {len(pool.target)} residues")
    print(f"  {'Pcons' if pcons else 'TMscore, extrapolated'}: {peer_rate:,.0f} pairs/s, {peer_seconds:.1f} s")
    ca = pool.ca[:400]
    for name, calibration, threads in (("LGscore", PCONS, 1), ("LGscore", PCONS, 2), ("classic", CLASSIC, 1)):
        rate = len(ca) * (len(ca) + 1) / 2 / seconds(lambda: all_against_all(ca, calibration, threads=threads), 5)
        print(f"  {name} on {threads} cores: {rate:,.0f} pairs/s, {rate / peer_rate:.0f} times the peer")
    for options in (["--classic"], []):
        whole = seconds(lambda: run(FOLDJURY, "rank", folder, "--threads", 2, *options), 3)
        print(f"  foldjury rank {' '.join(options)}: {whole:.2f} s, {peer_seconds / whole:.1f} times the peer")


def time_alignment(labels: Path) -> None:
    pairs, theirs = draw_pairs(read_domains(labels), 1, 200), []

    def tm_align() -> None:
        for x, y in pairs:
            theirs.append(tmtools.tm_align(x.astype(float), y.astype(float), "A" * len(x), "A" * len(y)).tm_norm_chain2)

    peer, ours = seconds(tm_align), seconds(lambda: [lgscore2(x, y) for x, y in pairs], 3)
    aligned = [(x[p[:, 0]], y[p[:, 1]], len(y)) for x, y in pairs for p in [align_structures(x, y)]]
    reached = np.mean([similarity(*each).tm_score / tm for each, tm in zip(aligned, theirs, strict=True)])
    print(f"{len(pairs)} same-fold pairs: LGscore2 {len(pairs) / ours:.0f} pairs/s, TM-align {len(pairs) / peer:.1f}")
    print(f"  {peer / ours:.0f} times the peer, at {reached:.1%} of its TM-score")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pools", nargs="*", type=Path, metavar="POOL")
    parser.add_argument("--pcons", type=Path, help="the Pcons program")
    parser.add_argument("--labels", type=Path, help="as for lgscore2_significance.py; times LGscore2 too")
    arguments = parser.parse_args()
    for folder in arguments.pools:
        time_pool(folder, arguments.pcons)
    if arguments.labels:
        time_alignment(arguments.labels)


if __name__ == "__main__":
    main()
