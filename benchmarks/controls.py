"""Sequences that have no fold, and real ones with a tag and a tail: python benchmarks/controls.py QUERIES EXCLUDE"""

import sys
from pathlib import Path

import numpy as np

from foldjury.pipeline import Predictor
from foldjury.structure.sequences import read_exclusions, read_queries
from foldjury.threads import available_cores, thread_map

TAG, DISORDERED = "MGSSHHHHHHSSGLVPRGSH", "PPEEESSSKKQQGGADTN"
predictor, random, hidden = Predictor(threads=1), np.random.default_rng(0), read_exclusions(Path(sys.argv[2]))
queries = [query for query in read_queries(Path(sys.argv[1])) if len(query.sequence) <= 160]
predictor.load(available_cores())


def chances(jobs: list[tuple[str, set[str]]]) -> np.ndarray:
    def chance(job: tuple[str, set[str]]) -> float:
        return predictor.predict(job[0], exclude=job[1]).models[0].quality["p_correct"]

    return np.array(thread_map(chance, jobs, available_cores()))


def drawn(letters: str, count: int) -> str:
    return "".join(random.choice(list(letters), count))


shuffled = ["".join(random.permutation(list(query.sequence))) for query in queries[:40]]
simple = [unit * (90 // len(unit)) for unit in ("Q", "E", "L", "GS", "PT", "EK", "GPP", "EAAAK", "GGGGS", "VPGVG")]
simple += [drawn(letters, 100) for letters in ("QN", "GSP", "EKA", "DE", "AL", "KEQL", "STP", "RGS", "NYG", "QHP")]
for title, sequences in (("shuffled", shuffled), ("low complexity", simple)):
    found = chances([(sequence, set()) for sequence in sequences])
    print(f"{title}: p_correct under 0.1 for {np.sum(found < 0.1)} of {len(found)}; the highest {np.sort(found)[-3:]}")

plain = chances([(query.sequence, hidden[query.name]) for query in queries[40:60]])
dressed = chances([(TAG + query.sequence + drawn(DISORDERED, 40), hidden[query.name]) for query in queries[40:60]])
print(
    f"with a tag and a tail: the same verdict for {np.sum((plain >= 0.5) == (dressed >= 0.5))} of {len(plain)}; "
    f"p_correct moves by {np.abs(plain - dressed).mean():.3f}, and at most {np.abs(plain - dressed).max():.2f}"
)
