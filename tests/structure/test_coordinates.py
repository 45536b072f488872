import io
from dataclasses import replace

import gemmi
import numpy as np
import pytest
from Bio.PDB import MMCIFParser, PDBParser

from foldjury import InputError
from foldjury.compare.report import read_chains
from foldjury.structure.coordinates import protein_chains, read_entry
from foldjury.structure.matching import infer_target, match
from foldjury.structure.pdb import backbone_pdb, pdb_to_mmcif


def first_chain(text, **options):
    return protein_chains(read_entry(text.encode(), **options).models[0], **options)[0]


def piece(chain, kept, numbers=None):
    kept = np.arange(len(chain.sequence))[kept]
    return replace(
        chain,
        sequence="".join(chain.sequence[i] for i in kept),
        numbers=chain.numbers[kept] if numbers is None else np.asarray(numbers, np.int32),
        insertion_codes=" " * len(kept),
        backbone=chain.backbone[kept],
    )


def test_selenomethionine_reads_alike_in_both_formats(data):
    [pdb], [cif] = read_chains(data / "1A8O.pdb.gz"), read_chains(data / "1A8O.cif.gz")
    assert pdb.sequence == cif.sequence
    assert pdb.sequence.startswith("MDIRQGPKEPF")
    assert (pdb.labels[0], pdb.labels[-1]) == ("151", "220")
    assert np.array_equal(pdb.backbone, cif.backbone)


def test_nmr_models_without_their_dna(entry):
    models = read_entry(entry("1LCD.pdb").encode()).models
    assert [[(c.name, len(c.sequence)) for c in protein_chains(model)] for model in models] == [[("A", 51)]] * 3


def test_one_residue_for_each_place(data):
    [chain] = read_chains(data / "3JQH.cif.gz")
    assert chain.numbers.tolist() == list(range(1, 24))


def test_agrees_with_biopython_on_insertion_codes(data, entry):
    theirs = [r for r in MMCIFParser(QUIET=True).get_structure("", io.StringIO(entry("4ZHL.cif")))[0]["U"] if "CA" in r]
    [chain] = read_chains(data / "4ZHL.cif.gz", "U")
    assert chain.labels == [f"{r.id[1]}{r.id[2].strip()}" for r in theirs]
    assert "37A" in chain.labels
    assert np.allclose(chain.ca, [r["CA"].coord for r in theirs], atol=1e-3)


@pytest.mark.parametrize("ca_only", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "PFRMAT TS\nTARGET T1\nMODEL 1\nPARENT N/A\n" + text[text.index("ATOM") :],
        lambda text: "\n".join(line[:54] for line in text.splitlines()),
        lambda text: text.replace(" A ", "   ").replace("HIS", "HIE"),
        lambda text: text.replace("END", "HETATM 9999 CA    CA A 900      1.000   1.000   1.000  1.00  0.00\nEND"),
    ],
)
def test_saved_forms_give_the_same_chain(decoy, change, ca_only):
    clean, changed = first_chain(decoy(0, 1)), first_chain(change(decoy(0, 1)), ca_only=ca_only)
    assert changed.sequence == clean.sequence
    assert np.array_equal(changed.ca, clean.ca)


@pytest.mark.parametrize("field", ["     nan", "********", "        "])
def test_a_garbled_coordinate_is_not_read_as_zero(decoy, field):
    text = decoy(0, 1)
    at = text.index("ATOM      2") + 30
    with pytest.raises(InputError, match="columns 31-54"):
        first_chain(text[:at] + field + text[at + 8 :])


def test_written_files_open_in_other_programs(bromodomain):
    backbone = bromodomain.chain.backbone.copy()
    backbone[:5] = np.nan
    text = backbone_pdb("U" + bromodomain.sequence[1:-2] + "UX", backbone, ["name\nATOM  injected é ;"])
    residues = list(PDBParser(PERMISSIVE=False).get_structure("", io.StringIO(text)).get_residues())
    assert [r.id[1] for r in residues] == list(range(6, len(backbone) + 1))
    assert [r.resname for r in residues[-2:]] == ["SEC", "UNK"]
    assert text.isascii()
    assert max(map(len, text.splitlines())) <= 80
    cif = pdb_to_mmcif(text, "model")
    assert np.allclose(first_chain(cif).backbone, backbone[5:], atol=1e-3)
    assert "injected" in gemmi.cif.read_string(cif)[0].find_values("_database_PDB_remark.text")[0]


def test_distant_coordinates_are_written_whole(bromodomain):
    written = first_chain(backbone_pdb(bromodomain.sequence, bromodomain.chain.backbone - 2000))
    assert np.allclose(np.diff(written.ca, axis=0), np.diff(bromodomain.chain.ca, axis=0), atol=0.01)


@pytest.mark.parametrize("numbering", ["own", "consecutive", "shifted", "constant", "falling"])
def test_residues_are_matched_whatever_their_numbers(bromodomain, numbering):
    kept = np.r_[4:30, 41:70, 74:110]
    numbers = {
        "own": kept + 1,
        "consecutive": range(len(kept)),
        "shifted": kept - 50,
        "constant": kept * 0,
        "falling": -kept,
    }
    assert np.array_equal(match(piece(bromodomain.chain, kept, numbers[numbering]), bromodomain.sequence)[:, 1], kept)


def test_a_mutant_matches_and_a_stranger_does_not(bromodomain, data):
    mutant = replace(bromodomain.chain, sequence=bromodomain.sequence[:50] + "WW" + bromodomain.sequence[52:])
    assert len(match(mutant, bromodomain.sequence)) == len(mutant.sequence)
    assert match(read_chains(data / "1A8O.pdb.gz")[0], bromodomain.sequence) is None


@pytest.mark.parametrize("renumber", [False, True])
def test_the_target_is_pieced_together_from_partial_models(bromodomain, data, renumber):
    parts = [np.r_[0:40, 50:90], np.r_[20:70, 76:100], np.r_[30 : len(bromodomain.sequence)]]
    chains = [piece(bromodomain.chain, kept, range(len(kept)) if renumber else None) for kept in parts]
    assert infer_target([read_chains(data / "4ZHL.cif.gz")[0], *chains]) == bromodomain.sequence
