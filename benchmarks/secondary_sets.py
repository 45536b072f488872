"""Cuff and Barton's two sets: python benchmarks/secondary_sets.py RS126_ARCHIVE [CB513_ARCHIVE]

RS126 has the original programs' predictions, which every combiner is given. CB513 is predicted from bare sequences.
"""

import re
import sys
from pathlib import Path

import numpy as np

from foldjury.benchmark.report import secondary_summary
from foldjury.gathering import secondary_structure
from foldjury.models.secondary import fit_learned
from foldjury.pipeline import Predictor
from foldjury.secondary.combiners import CLASSIC, LEARNED, RULES, Panel, as_states, learned
from foldjury.secondary.consensus import ALONE
from foldjury.secondary.members import MEMBERS
from foldjury.structure.alphabet import STATES
from foldjury.structure.archives import read_files
from foldjury.structure.query import Query
from foldjury.tables import records_tsv
from foldjury.threads import available_cores, thread_map

FOLDS = 7
LINES = dict(zip(CLASSIC, ("phd", "dsc", "nnssp", "pred"), strict=True))


def proteins(archive: str) -> list[dict[str, str]]:
    files = sorted(read_files([Path(archive)]))
    return [dict(re.findall(r"^(\w+):(\S+)", file.data.decode().replace(",", ""), re.MULTILINE)) for file in files]


def letters(states: np.ndarray) -> str:
    return "".join(STATES[state] for state in states)


def panel(protein: dict[str, str]) -> Panel:
    """The files have no probabilities: a predicted state stands for one, by its reliability where there is one."""
    states, sure = np.eye(3)[[as_states(protein[line]) for line in LINES.values()]], np.zeros((4, len(protein["dssp"])))
    sure[0], sure[3] = (list(map(int, protein[line])) for line in ("PHD", "Pred"))
    gap = np.where([[True], [False], [False], [True]], (sure + 0.5) / 10, 1)[..., None]
    return Panel(CLASSIC, (states * gap + (1 - gap) / 3).astype(np.float32), sure)


def show(rows: list[dict[str, str]], members: tuple[str, ...], default: str) -> None:
    table = list(secondary_summary(rows, members, default))
    print(f"{len(rows)} proteins\n{records_tsv(list(table[0]), table)}", flush=True)


whole = [
    p
    for p in proteins(sys.argv[1])
    if len({len(p[line]) for line in (*LINES.values(), "PHD", "Pred", "dssp", "cons")}) == 1
]
panels, true = [panel(protein) for protein in whole], [as_states(protein["dssp"]) for protein in whole]
rows = [
    {"true": letters(states), **{name: letters(own) for name, own in zip(CLASSIC, each.states, strict=True)}}
    | {name: letters(rule(each)) for name, rule in RULES.items()}
    | {"stored consensus": letters(as_states(protein["cons"]))}
    for protein, each, states in zip(whole, panels, true, strict=True)
]
for name in LEARNED:
    for fold in range(FOLDS):
        rest = [k for k in range(len(rows)) if k % FOLDS != fold]
        tensors = fit_learned(name, [panels[k] for k in rest], np.concatenate([true[k] for k in rest]))
        for k in range(fold, len(rows), FOLDS):
            rows[k][name] = letters(learned(name, tensors, panels[k]).argmax(1))
show(rows, CLASSIC, "phd")

if sys.argv[2:]:
    predictor = Predictor(threads=1)

    def predicted(protein: dict[str, str]) -> dict[str, str]:
        search = predictor.search(Query("query", protein["RES"].upper()))
        found = {method: secondary_structure(search, method).states for method in (ALONE, *MEMBERS)}
        return {"true": protein["DSSP"], **found}

    show(thread_map(predicted, proteins(sys.argv[2]), available_cores()), MEMBERS, ALONE)
