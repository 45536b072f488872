"""Time building a library; or make one of ten times the bundled chains, for search_speed.py."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from foldjury.library.catalogue import publish
from foldjury.library.format import ARRAYS, Library, unpack_profile
from foldjury.resources import Resources
from foldjury.settings import load_settings
from foldjury.structure.alphabet import decode
from foldjury.structure.pdb import backbone_pdb

CHAINS = 400
ALIGNMENT_ROWS = 500


def time_building(library: Library) -> None:
    """From bundled chains written as files, with alignments sampled from their profiles."""
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as structures, tempfile.TemporaryDirectory() as alignments:
        for chain in random.choice(len(library), CHAINS, replace=False):
            name, sequence, rows = library.ids[chain], library.letters(chain), library.rows(chain)
            Path(structures, f"c{name}.pdb").write_text(backbone_pdb(sequence, library.backbone[rows]))
            cumulative = unpack_profile(library.profile[rows]).cumsum(1)
            sampled = (random.random((ALIGNMENT_ROWS, len(sequence), 1)) > cumulative).sum(2)
            Path(alignments, f"c{name}.a3m").write_text(
                "".join(f">\n{row}\n" for row in [sequence, *map(decode, sampled)])
            )
        for name, options in (("supplied", ["--alignments", alignments]), ("guessed", [])):
            began = time.perf_counter()
            command = [Path(sys.executable).with_name("foldjury"), "library", "build", name, structures, "--replace"]
            subprocess.run([*command, *options], check=True, capture_output=True)
            print(f"profiles {name}: {CHAINS / (time.perf_counter() - began):.0f} chains a second, all included")


def make_tenfold(resources: Resources) -> None:
    """The chains are copies, so the index is copied too."""
    library, index, home = resources.library(), resources.index(), resources.settings.home
    arrays = {key: getattr(library, key) for key in ARRAYS}
    parts = (([c | {"id": f"{c['id']}-{copy}"} for c in library.manifest["chains"]], arrays) for copy in range(10))
    digest = publish(home, "tenfold", parts).digest
    [original] = (home / "cache").glob(f"index-{library.digest}-*")
    (folder := original.with_name(original.name.replace(library.digest, digest))).mkdir(exist_ok=True)
    for name, array in vars(index).items():
        np.save(folder / f"{name}.npy", np.tile(array, (10, 1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__ + " Both leave libraries in FOLDJURY_HOME.")
    parser.add_argument("task", choices=["building", "tenfold"])
    task, resources = parser.parse_args().task, Resources(load_settings(library="bundled"))
    if task == "building":
        time_building(resources.library())
    else:
        make_tenfold(resources)


if __name__ == "__main__":
    main()
