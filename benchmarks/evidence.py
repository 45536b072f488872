"""What an alignment and a sequence database add to the bare sequence. Needs MMseqs2, which makes the alignments."""

import argparse
import subprocess
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from foldjury.benchmark.running import CORRECT_TM, run_target
from foldjury.benchmark.targets import Target, read_targets
from foldjury.consensus.networks import DEFAULT_NETWORK
from foldjury.pipeline import Predictor
from foldjury.settings import load_settings
from foldjury.threads import available_cores, thread_map


def with_alignments(targets: list[Target], database: Path, out: Path) -> list[Target]:
    queries, table, rows = out / "queries.fasta", out / "homologues.m8", defaultdict(list)
    if not table.exists():
        queries.write_text("".join(f">{i}\n{target.query.sequence}\n" for i, target in enumerate(targets)))
        options = ["--num-iterations", "2", "--max-seqs", "1000", "--format-output", "query,qstart,qaln,taln"]
        subprocess.run(
            ["mmseqs", "easy-search", queries, database, table, out / "tmp", *options], check=True, capture_output=True
        )
    for i, start, top, bottom in map(str.split, table.read_text().splitlines()):
        row = "-" * (int(start) - 1) + "".join(b for a, b in zip(top, bottom, strict=True) if a != "-")
        rows[int(i)].append(row.ljust(len(targets[int(i)].query.sequence), "-"))
    return [replace(target, query=replace(target.query, homologues=tuple(rows[i]))) for i, target in enumerate(targets)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("queries", "natives", "exclude", "tiers", "database", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--targets", type=int, default=30, help="the first so many of the hard ones")
    given = parser.parse_args()
    records = read_targets(given.queries, given.natives, given.exclude, given.tiers)
    targets = [record for record in records if isinstance(record, Target) and record.tier == "hard"][: given.targets]
    given.out.mkdir(parents=True, exist_ok=True)
    aligned = with_alignments(targets, given.database, given.out)
    print(f"{len(targets)} targets; median depth {np.median([len(t.query.homologues) for t in aligned]):.0f}")
    for esm in (load_settings().esm, "none"):
        for name, inputs, database in (
            ("sequence", targets, None),
            ("alignment", aligned, None),
            ("database", targets, given.database),
        ):
            if esm == "none" and database:
                continue
            predictor = Predictor(load_settings(esm=esm, sequence_database=database), threads=1)
            outcomes = thread_map(
                lambda t: run_target(predictor, t, predictor.servers(), [DEFAULT_NETWORK], given.out / "cache"),
                inputs,
                available_cores(),
            )
            tm, seconds = np.array(
                [(o.networks[DEFAULT_NETWORK].first.tm_score, o.networks[DEFAULT_NETWORK].seconds) for o in outcomes]
            ).T
            print(
                f"{esm}, {name}: TM-score {tm.mean():.3f}, {(tm >= CORRECT_TM).sum()} correct, {seconds.mean():.1f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
