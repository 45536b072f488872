"""Measure the first models of a finished `foldjury benchmark`: their gain, geometry and stated confidence.

python benchmarks/first_models.py OUT QUERIES NATIVES TIERS [--contours FOLDER] [--write FOLDER]

--contours is MolProbity's Top8000_ramachandran_pct_contour_grids, to judge torsions by its contours as well as ours.
--write gets each target's files, as `foldjury predict` writes them.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from foldjury.benchmark.report import calibration_error
from foldjury.benchmark.running import CORRECT_TM
from foldjury.benchmark.targets import Target, read_targets
from foldjury.compare.measures import lddt, rmsd, similarity
from foldjury.files import replace_result
from foldjury.findings import Findings
from foldjury.modelling.ramachandran import residue_classes
from foldjury.modelling.validation import geometry
from foldjury.pipeline import Predictor
from foldjury.servers.base import Hit, Template
from foldjury.servers.result import ServerResult
from foldjury.structure.alphabet import encode
from foldjury.structure.geometry import torsions
from foldjury.threads import available_cores, thread_map

CONTOURS = ("general-noGPIVpreP", "ileval-nopreP", "prepro-noGP", "transpro", "gly-sym")


def read_contours(folder: Path) -> np.ndarray:
    favoured = np.zeros((len(CONTOURS), 180, 180), bool)
    for table, name in zip(favoured, CONTOURS, strict=True):
        rows = np.loadtxt(folder / f"rama8000-{name}.data")
        table[tuple(((rows[:, :2].T + 180) // 2).astype(int))] = rows[:, 2] >= 0.02
    return favoured


def near_native(native: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """1 to 2 Å from it: by noise on each atom, or by a smooth bend. Neither is how the training's decoys were made."""
    n = len(native)
    waves = np.sin(np.arange(n)[:, None, None] * random.uniform(0.05, 0.6, (6, 3)) + random.uniform(0, 7, (6, 3)))
    error = random.normal(size=(n, 3)) if random.random() < 0.5 else waves.sum(1)
    moved = (native + error * random.uniform(1, 1.95) / np.sqrt(np.square(error).sum(1).mean())).astype(np.float32)
    assert rmsd(moved, native) < 2
    return moved


def stranger_wins(findings: Findings, target: Target) -> bool:
    core, random = findings.core, np.random.default_rng(len(target.native))
    backbone, at = (
        np.full((len(core.sequence), 4, 3), np.nan, np.float32),
        np.arange(len(core.sequence), dtype=np.int32),
    )
    backbone[:, 1] = near_native(target.native[core.start : core.end], random)
    result = ServerResult("stranger", "1", (Hit(Template("model", core.sequence), np.c_[at, at], backbone, 0.0),))
    joined = replace(findings, core=replace(core, results=(*core.results, result)))
    return predictor.judge(joined).models[0].server == "stranger"


def measure(path: Path) -> dict:
    findings = Findings.from_bytes(path.read_bytes())
    target, sequence = targets[findings.query.name], findings.query.sequence
    prediction = predictor.judge(findings)
    result = prediction.result(5 if arguments.write else 1)
    if arguments.write:
        replace_result(arguments.write / findings.query.name, {name: text.encode() for name, text in result.files()})
    first, atoms = result.summary["models"][0], result.atoms[0]
    single = result.model(next(model.rank for model in prediction.models if not model.folded), True).atoms
    cells = ((np.degrees(torsions(atoms[:, :4]))[1:-1].T + 180) // 2).astype(int) % 180
    return {
        "tier": target.tier,
        "tm": similarity(atoms[:, 1].copy(), target.native, len(sequence)).tm_score,
        "single": similarity(single[:, 1].copy(), target.native, len(sequence)).tm_score,
        "folded": first["server"] == "fold",
        "split": bool(findings.domains),
        "trimmed": len(findings.core.sequence) < len(sequence),
        **{name: first[name] for name in ("predicted_tm", "p_correct", "confidence")},
        "lddt": lddt(atoms[:, 1], target.native)[1],
        **geometry(sequence, atoms)._asdict(),
        "contoured": np.nan if contours is None else contours[residue_classes(encode(sequence))[1:-1], *cells].mean(),
        "stranger": stranger_wins(findings, target),
    }


parser = argparse.ArgumentParser(description=__doc__)
for name in ("out", "queries", "natives", "tiers", "--contours", "--write"):
    parser.add_argument(name, type=Path)
arguments = parser.parse_args()
predictor, contours = Predictor(threads=1), read_contours(arguments.contours) if arguments.contours else None
targets = {each.query.name: each for each in read_targets(arguments.queries, arguments.natives, None, arguments.tiers)}
rows = thread_map(
    measure, [path.with_suffix("") for path in sorted(arguments.out.glob("cache/*.json"))], available_cores()
)

for tier in (*sorted({row["tier"] for row in rows}), "all"):
    own = [row for row in rows if tier in (row["tier"], "all")]
    column = {name: np.array([row[name] for row in own]) for name in own[0] if name not in ("confidence", "lddt")}
    correct, sizes = column["tm"] >= CORRECT_TM, [len(row["lddt"]) for row in own]
    stated, true = (np.concatenate([row[name] for row in own]) for name in ("confidence", "lddt"))
    print(
        f"{tier}, {len(own)} targets: TM-score {column['tm'].mean():.3f}, {correct.sum()} correct; "
        f"the best-ranked hit, completed, {column['single'].mean():.3f}\n"
        f"  folded first {column['folded'].sum()}, split {column['split'].sum()}, trimmed {column['trimmed'].sum()}\n"
        f"  predicted_tm off by {np.abs(column['predicted_tm'] - column['tm']).mean():.3f} "
        f"(bias {np.mean(column['predicted_tm'] - column['tm']):+.3f}); "
        f"calibration error {calibration_error(column['p_correct'], correct):.3f}; "
        f"confidence against lDDT {np.corrcoef(stated, true)[0, 1]:.3f}\n"
        f"  breaks {column['breaks'].sum()}, D-residues {column['d_residues'].sum()}, clashes in 1,000 atoms "
        f"{1000 * column['clashes'].sum() / column['atoms'].sum():.2f} "
        f"(worst {1000 * np.max(column['clashes'] / column['atoms']):.1f}); favoured "
        f"{np.average(column['favoured'], weights=sizes):.1%}, by MolProbity's contours "
        f"{np.average(column['contoured'], weights=sizes):.1%}\n"
        f"  a stranger within 2 Å comes first {column['stranger'].mean():.0%}"
    )
