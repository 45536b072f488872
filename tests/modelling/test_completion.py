import numpy as np
import pytest

from foldjury.compare.measures import rmsd
from foldjury.modelling.building import Backbone, complete
from foldjury.modelling.energy import KNOTS, close_pairs, evaluate
from foldjury.modelling.packing import disulphides, pack
from foldjury.modelling.residues import CA, CB, GAMMA, OXT, RECIPES, TYPES, N
from foldjury.modelling.topology import _residue
from foldjury.modelling.validation import geometry
from foldjury.structure.alphabet import encode
from foldjury.structure.coordinates import protein_chains, read_entry
from foldjury.structure.geometry import beta_carbons, dihedral


def sound(sequence, atoms):
    found, expected = geometry(sequence, atoms), RECIPES.names[encode(sequence)] != ""
    expected[:-1, OXT] = False
    assert np.array_equal(np.isfinite(atoms).all(2), expected)
    assert (found.breaks, found.d_residues) == (0, 0)
    assert found.clashes < 0.005 * found.atoms
    assert found.favoured > 0.9


def real(entry, name):
    """A chain, and its atoms as the builder orders them."""
    model = read_entry(entry(name).encode()).models[0]
    chain = protein_chains(model)[0]
    residues = {str(residue.seqid): residue for residue in model[chain.name]}
    rows = zip(chain.labels, RECIPES.names[encode(chain.sequence)].tolist(), strict=True)
    found = [[name and residues[label].find_atom(name, "*") for name in names] for label, names in rows]
    return chain, np.array([[atom.pos.tolist() if atom else [np.nan] * 3 for atom in row] for row in found])


def test_the_gradient_is_the_energys(bromodomain):
    random, backbone = np.random.default_rng(0), bromodomain.chain.backbone[:30]
    x = np.concatenate([backbone, beta_carbons(backbone)[:, None]], 1).reshape(-1, 3)
    x = (x - x.mean(0) + random.normal(0, 0.15, x.shape)).astype(np.float32)
    terms = Backbone(encode(bromodomain.sequence[:30]), np.zeros(30, bool), 0.2).terms._replace(
        pairs=np.int32([[1, 51], [6, 120]]),
        pair_tables=9 * random.random((2, KNOTS), np.float32),
        anchors=np.c_[x + 1, np.ones(len(x))].astype(np.float32),
    )
    close, gradient, spare = close_pairs(x, terms.radii, terms.groups, 2.0), np.empty_like(x), np.empty_like(x)
    evaluate(x, terms, close, gradient)
    for step in random.normal(0, 2e-3, (5, *x.shape)).astype(np.float32):
        change = (evaluate(x + step, terms, close, spare) - evaluate(x - step, terms, close, spare)) / 2
        assert change == pytest.approx((gradient * step).sum(), rel=0.03, abs=0.01)


@pytest.mark.parametrize("letter", TYPES)
def test_a_residue_has_only_its_own_bonds(letter):
    code, rings = TYPES.index(letter), {"W": 2, "F": 1, "Y": 1, "H": 1, "P": 1}.get(letter, 0)
    # A tree over its atoms and the next N and CA, and a bond more for each ring.
    assert (np.abs(_residue(code)[0][:, 2] - 1.5) < 0.4).sum() == (RECIPES.names[code] != "").sum() + 1 + rings


@pytest.mark.parametrize("name", ["4CUP.cif", "4ZHL.cif"])
def test_side_chains_match_the_crystals(entry, name):
    chain, true = real(entry, name)
    built = pack(encode(chain.sequence), chain.backbone)
    chi = [dihedral(*atoms[:, [N, CA, CB, GAMMA]].transpose(1, 0, 2)) for atoms in (built, true)]
    assert np.mean(np.cos(chi[0] - chi[1])[~np.isnan(chi[1])] > np.cos(np.radians(40))) > 0.72
    # Each atom lies at the crystal's distance from the two that place it.
    codes, rows = encode(chain.sequence), np.arange(len(built))[:, None]
    for parent in (1, 2):
        lengths = [
            np.linalg.norm(atoms - atoms[rows, RECIPES.parents[codes][..., parent]], axis=2)[:, GAMMA:OXT]
            for atoms in (built, true)
        ]
        assert np.nanquantile(np.abs(lengths[0] - lengths[1]), 0.98) < 0.1


def test_a_real_backbone_keeps_its_place_and_its_disulphides(entry):
    chain, true = real(entry, "4ZHL.cif")
    atoms, codes = complete(chain.sequence, chain.backbone, "C" * len(true)), encode(chain.sequence)
    sound(chain.sequence, atoms)
    assert rmsd(atoms[:, CA].copy(), chain.ca.copy()) < 0.5
    assert len(set(disulphides(codes, atoms, 2.3)) & set(disulphides(codes, true, 2.3))) >= 4


@pytest.mark.parametrize("change", ["loop", "deletion", "tails", "trace"])
def test_holes_are_closed_and_the_rest_stays(bromodomain, change):
    sequence, backbone = bromodomain.sequence, bromodomain.chain.backbone.copy()
    if change == "deletion":
        sequence, backbone = sequence[:50] + sequence[56:], np.delete(backbone, slice(50, 56), 0)
    elif change == "tails":
        sequence, backbone = (
            "MGSSG" * 30 + sequence + "PEKSQ" * 8,
            np.pad(backbone, ((150, 40), (0, 0), (0, 0)), constant_values=np.nan),
        )
    else:
        backbone[np.s_[30:42] if change == "loop" else np.s_[:, [0, 2, 3]]] = np.nan
    atoms = complete(sequence, backbone, "C" * len(sequence))
    sound(sequence, atoms)
    assert np.nanmedian(np.linalg.norm(atoms[:, CA] - backbone[:, CA], axis=1)) < 0.5
