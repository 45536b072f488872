"""How often LGscore2 calls two SCOPe domains similar, by how they are related.

LABELS is a TSV file with columns chain, start, end and sccs, placing SCOPe domains on the bundled library's chains.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from foldjury.compare.lgscore import SIMILAR, significance
from foldjury.compare.lgscore2 import aligned_z, lgscore2
from foldjury.library.bundle import open_bundled
from foldjury.settings import load_settings

LEVELS = ("other fold", "same fold", "same superfamily", "same family")


def read_domains(labels: Path) -> list[tuple[list[str], np.ndarray]]:
    library = open_bundled(load_settings().home)
    rows = [
        row for row in csv.DictReader(labels.read_text().splitlines(), delimiter="\t") if row["chain"] in library.index
    ]
    return [
        (r["sccs"].split("."), library.ca(library.index[r["chain"]])[int(r["start"]) - 1 : int(r["end"])]) for r in rows
    ]


def draw_pairs(
    domains: list[tuple[list[str], np.ndarray]], level: int, count: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Pairs that share `level` + 1 levels of the classification and no more; at level 0, at most the class."""
    random, groups, pairs = np.random.default_rng(level), defaultdict(list), list[tuple[np.ndarray, np.ndarray]]()
    depth = level and level + 1
    for domain in domains:
        groups[tuple(domain[0][:depth])].append(domain)
    while len(pairs) < count:
        first = domains[random.integers(len(domains))]
        group = groups[tuple(first[0][:depth])]
        second = group[random.integers(len(group))]
        if first is not second and (
            first[0][: level + 2] != second[0][: level + 2] if level < 3 else first[0][3] != "0"
        ):
            pairs.append((first[1], second[1]))
    return pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    domains = read_domains(parser.parse_args().labels)
    print("relation\tpairs\tsimilar\tsimilar by the 1998 constants")
    for level, name in enumerate(LEVELS):
        pairs = draw_pairs(domains, level, 500 if level else 5000)
        refitted = np.mean([lgscore2(x, y) > SIMILAR for x, y in pairs])
        original = np.mean([significance(aligned_z(x, y)) > SIMILAR for x, y in pairs[:500]])
        print(f"{name}\t{len(pairs)}\t{refitted:.2%}\t{original:.1%}")


if __name__ == "__main__":
    main()
