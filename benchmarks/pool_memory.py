"""Rank 5,000 bent copies of a library chain of 300 residues, and report the time and the peak memory."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from foldjury.library.bundle import open_bundled
from foldjury.settings import load_settings
from foldjury.structure.pdb import backbone_pdb

MODELS, RESIDUES = 5000, 300


def main() -> None:
    library, random = open_bundled(load_settings().home), np.random.default_rng(0)
    chain = int(np.flatnonzero(library.lengths == RESIDUES)[0])
    with tempfile.TemporaryDirectory() as folder:
        for model in range(MODELS):
            bend = random.normal(0, random.uniform(0.05, 0.5), (RESIDUES, 1, 3)).cumsum(0)
            text = backbone_pdb(library.letters(chain), library.backbone[library.rows(chain)] + bend)
            Path(folder, f"{model}.pdb").write_text(text)
        began = time.perf_counter()
        subprocess.run(
            [Path(sys.executable).with_name("foldjury"), "rank", folder, "--format", "json"],
            check=True,
            stdout=subprocess.DEVNULL,
        )
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{time.perf_counter() - began:.0f} s, {usage.ru_utime:.0f} CPU s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
