"""Check the measures against TMscore, and the rankings against the Pcons program's and the truth.

Each POOL is a folder with models/, perhaps native.pdb, and reference.tsv (columns model, pcons_S and perhaps gdt_ts).
"""

import argparse
import csv
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from foldjury import rank
from foldjury.compare.measures import similarity
from foldjury.pool.reading import read_pool
from foldjury.resources import Resources
from foldjury.settings import load_settings
from foldjury.structure.pdb import backbone_pdb

SAMPLE = 40  # models of each pool that are compared with TMscore


def tmscore_differences(folder: Path, names: list[str]) -> list[np.ndarray]:
    """TMscore pairs residues by number, so it is given both structures renumbered along the target."""
    pool = read_pool(
        [*(folder / "models" / name for name in names[:: -(-len(names) // SAMPLE)]), folder / "native.pdb"]
    )
    *models, native = pool.ca
    differences, known = [], ~np.isnan(native[:, 0])
    with tempfile.TemporaryDirectory() as scratch:
        for model in models:
            for name, ca in (("model", model), ("native", native)):
                backbone = np.full((len(ca), 4, 3), np.nan, np.float32)
                backbone[:, 1] = ca
                Path(scratch, name).write_text(backbone_pdb(pool.target, backbone))
            text = subprocess.run(["TMscore", "model", "native"], capture_output=True, text=True, cwd=scratch).stdout
            theirs = [
                float(re.findall(rf"{name}-score\s*=\s*([\d.]+)", text)[0]) for name in ("TM", "GDT-TS", "MaxSub")
            ]
            shared = known & ~np.isnan(model[:, 0])
            differences.append(np.abs(np.subtract(similarity(model[shared], native[shared], known.sum())[:3], theirs)))
    return differences


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pools", nargs="+", type=Path, metavar="POOL")
    differences, resources = [], Resources(load_settings())
    print(
        "pool\tclassic r with Pcons",
        *(f"{m} r with GDT_TS\t{m} loss" for m in ("Pcons", "classic", "default")),
        sep="\t",
    )
    for folder in parser.parse_args().pools:
        rows = list(csv.DictReader((folder / "reference.tsv").read_text().splitlines(), delimiter="\t"))
        names = [row["model"] for row in rows]
        pcons, truth = (np.array([float(row.get(column) or "nan") for row in rows]) for column in ("pcons_S", "gdt_ts"))
        scores = [
            {m.name: m.score for m in rank(folder / "models", classic=classic, resources=resources).models}
            for classic in (True, False)
        ]
        columns, known = [pcons, *(np.array([each[name] for name in names]) for each in scores)], ~np.isnan(truth)
        values = [np.corrcoef(columns[1], pcons)[0, 1]]
        for column in (column[known] for column in columns if known.any()):
            values += [np.corrcoef(column, truth[known])[0, 1], truth[known].max() - truth[known][column.argmax()]]
        print(folder.name, *(f"{value:.3f}" for value in values), sep="\t")
        if (folder / "native.pdb").exists():
            differences += tmscore_differences(folder, names)
    if differences:
        mean, worst = np.mean(differences, 0).round(4), np.max(differences, 0).round(4)
        print(
            f"TM-score, GDT_TS and MaxSub of {len(differences)} models differ from TMscore's by {mean}, at most {worst}"
        )


if __name__ == "__main__":
    main()
