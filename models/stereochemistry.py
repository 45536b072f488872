"""Make the model builder's two tables: Ramachandran energies from the library, and rotamers from ProMod3's data."""

import struct
import sys
from pathlib import Path

import numpy as np

from foldjury.modelling.ramachandran import CELLS, CLASSES, DATA, residue_classes
from foldjury.models.workspace import Workspace
from foldjury.structure.alphabet import AMINO_ACIDS
from foldjury.structure.geometry import torsions

FAVOURED = 0.98
# Widths in degrees, and weights. The wide ones give an outlier a slope to follow.
KERNELS = ((4, 1), (15, 2e-3), (40, 1e-4))
# ProMod3's numbers for the residues: free cysteine, and proline in either isomer.
ROTAMER_IDS = dict(
    zip("RNDQEKSCMWYTVILPHF", (0, 1, 2, 3, 4, 5, 6, 8, 10, 11, 12, 13, 14, 15, 16, 17, 22, 23), strict=True)
)
ROTAMER_BINS, ROTAMERS_KEPT, RAREST = 36, 24, 0.002


def fit_ramachandran(workspace: Workspace) -> None:
    library, counts = workspace.library, np.zeros((CLASSES, CELLS, CELLS))
    for chain in workspace.training_templates[::2]:
        rows = library.rows(chain)
        angles, classes = torsions(library.backbone[rows]), residue_classes(library.sequence[rows])
        known = ~np.isnan(angles).any(1)
        np.add.at(counts, (classes[known], *(np.rint(angles[known] * CELLS / (2 * np.pi)).astype(int).T % CELLS)), 1)
    apart = np.cos(np.subtract.outer(*[np.arange(CELLS) * 2 * np.pi / CELLS] * 2))
    density = np.zeros_like(counts)
    for width, weight in KERNELS:
        kernel = np.exp((apart - 1) / np.radians(width) ** 2)
        density += weight * kernel @ counts @ kernel / kernel[0].sum() ** 2
    for table, seen in zip(density, counts, strict=True):
        table /= np.quantile(table, 1 - FAVOURED, weights=seen, method="inverted_cdf")
    np.save(DATA / "ramachandran.npy", -np.log(density).astype(np.float16))
    workspace.report(f"ramachandran: {counts.sum():.0f} residues")


def extract_rotamers(source: Path) -> None:
    """`source` is ProMod3's bb_dep_lib.dat: after a header, a table of where each residue's rotamers start."""
    data, table = source.read_bytes(), 0x3E
    count = struct.unpack_from("<I", data, table)[0]
    places = {name: (start, n) for name, start, n in struct.iter_unpack("<IQI", data[table + 4 :][: 16 * count])}
    # Probability, four chi angles and their standard deviations.
    entries = np.frombuffer(data, "<f4", offset=table + 12 + 16 * count).reshape(-1, 9)
    shape = (len(AMINO_ACIDS), ROTAMER_BINS, ROTAMER_BINS, ROTAMERS_KEPT)
    energy, chi = np.full(shape, 255, np.uint8), np.zeros((*shape, 4), np.int8)
    for letter, name in ROTAMER_IDS.items():
        start, n = places[name]
        rotamers = entries[start : start + n * ROTAMER_BINS**2].reshape(ROTAMER_BINS, ROTAMER_BINS, n, 9)
        rotamers = rotamers.swapaxes(0, 1)  # stored by psi and then phi, each from -180°
        rotamers = np.take_along_axis(rotamers, np.argsort(-rotamers[..., :1], 2, "stable"), 2)[:, :, :ROTAMERS_KEPT]
        kept, own = rotamers[..., 0] >= RAREST, np.s_[AMINO_ACIDS.index(letter), :, :, :n]
        energy[own] = np.where(kept, np.rint(-10 * np.log(np.maximum(rotamers[..., 0], RAREST))), 255)
        chi[own] = np.rint(np.degrees(np.nan_to_num(rotamers[..., 1:5])) / 3) * kept[..., None]
    np.savez_compressed(DATA / "rotamers.npz", energy=energy, chi=chi)


if __name__ == "__main__":
    extract_rotamers(Path(sys.argv[1]))
