import numpy as np

from foldjury.compare.report import read_chains
from foldjury.library.annotation import Annotator
from foldjury.library.bundle import BUNDLE, pack_backbone, unpack_backbone
from foldjury.library.format import canonical_id, unpack_profile
from foldjury.structure.alphabet import THREE_STATE


def test_size_and_content(library):
    assert sum(path.stat().st_size for path in BUNDLE.iterdir()) <= 60_000_000
    assert len(set(library.ids)) == len(library) == 20_661
    assert library.lengths.min() == 30
    assert isinstance(library.backbone.base, np.memmap)


def test_bonds_are_real(library):
    backbone = library.backbone[::40]
    for (a, b), length in {(0, 1): 1.46, (1, 2): 1.525, (2, 3): 1.23}.items():
        bonds = np.linalg.norm(backbone[:, a] - backbone[:, b], axis=1)
        assert np.mean(np.abs(bonds - length) < 0.12) > 0.995


def test_packing_keeps_coordinates(data):
    chains = [chain.backbone for name in ("4CUP.cif.gz", "4ZHL.cif.gz") for chain in read_chains(data / name)]
    backbone = np.concatenate(chains)
    assert np.abs(unpack_backbone(pack_backbone(backbone)) - backbone).max() < 0.06


def test_new_chains_are_annotated_as_the_bundled_ones_are(library, predictor):
    annotator, rows = Annotator(predictor.resources.weights), [library.rows(c) for c in range(0, len(library), 500)]
    made = [annotator.arrays(library.sequence[r], library.backbone[r], None) for r in rows]
    ours = {key: np.concatenate([arrays[key] for arrays in made]) for key in ("dssp", "burial", "profile")}
    theirs = {key: np.concatenate([getattr(library, key)[r] for r in rows]) for key in ours}
    assert np.mean(ours["dssp"] == theirs["dssp"]) > 0.96
    assert np.mean(THREE_STATE[ours["dssp"]] == THREE_STATE[theirs["dssp"]]) > 0.97
    assert np.corrcoef(ours["burial"], theirs["burial"])[0, 1] > 0.8
    assert np.sqrt(unpack_profile(ours["profile"]) * unpack_profile(theirs["profile"])).sum(1).mean() > 0.83


def test_ids_as_other_programs_write_them():
    names = ["1ABC_a", "pdb|1ABC|a", "pdb_00001abc_a", "1abc-assembly1.cif.gz_a", "1abc:a"]
    assert {canonical_id(name) for name in names} == {"1abc_a"}
    assert canonical_id("My_Model_A") == "My_Model_A"
