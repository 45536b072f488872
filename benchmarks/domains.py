"""Does a domain fare as well within its chain as alone? python benchmarks/domains.py LABELS.tsv

LABELS has the columns chain, start and end. Thirty chains of two domains are drawn from those that neither the servers
nor the folding were trained on, and each has its relatives hidden.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from foldjury.benchmark.targets import Relatives
from foldjury.compare.measures import similarity
from foldjury.models.workspace import DATA
from foldjury.pipeline import Predictor
from foldjury.threads import available_cores, thread_map

predictor, spans = Predictor(threads=1), defaultdict(list)
library = predictor.resources.library()
for row in csv.DictReader(Path(sys.argv[1]).read_text().splitlines(), delimiter="\t"):
    spans[row["chain"]].append(slice(int(row["start"]) - 1, int(row["end"])))
trained, relatives = set((DATA / "server_chains.txt").read_text().split()), Relatives(library)
usable = [
    name
    for name, parts in spans.items()
    if len(parts) == 2 and name not in trained and name in library.index and min(p.stop - p.start for p in parts) >= 30
]


def measure(name: str) -> list[float]:
    target = relatives.target(library.index[name], hard=False)

    def first(part: slice) -> tuple:
        found = predictor.predict(target.query.sequence[part], exclude=target.exclude)
        return found, found.result(1).atoms[0][:, 1]

    def tm(ca: np.ndarray, part: slice) -> float:
        return similarity(ca.copy(), target.native[part], len(ca)).tm_score

    whole, ca = first(slice(None))
    within, alone = [tm(ca[part], part) for part in spans[name]], [tm(first(part)[1], part) for part in spans[name]]
    row = [
        *within,
        *alone,
        len(whole.domains),
        whole.findings.placed,
        tm(ca, slice(None)),
        whole.models[0].quality["predicted_tm"],
    ]
    print(name, len(ca), np.round(row, 2), flush=True)
    return row


predictor.load(available_cores())
table = np.array(thread_map(measure, np.random.default_rng(0).choice(usable, 30, replace=False), available_cores()))
print(f"TM-score of a domain: {table[:, :2].mean():.3f} in its chain's first model, {table[:, 2:4].mean():.3f} alone")
print(f"{np.count_nonzero(table[:, 4])} chains were split, and {np.sum(table[:, 5] == 0)} called of unknown placement")
print(f"whole chains: TM-score {table[:, 6].mean():.3f}, predicted {table[:, 7].mean():.3f}")
