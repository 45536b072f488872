"""A prediction's files, as other programs read them."""

import io
import json
import subprocess
from dataclasses import replace

import gemmi
import modelcif.reader
import numpy as np
import pytest
from Bio import SeqIO
from Bio.PDB import MMCIFParser, PDBParser

from foldjury import compare_files
from foldjury.compare.measures import lddt
from foldjury.modelling.validation import geometry
from foldjury.output.result import Result


@pytest.fixture(scope="module")
def folder(prediction, tmp_path_factory):
    prediction.write(folder := tmp_path_factory.mktemp("prediction"))
    return folder


def test_the_folded_model_beats_every_hit(prediction, folder, data):
    first, *others = (
        compare_files(folder / f"model_{rank:02}.pdb", data / "4CUP.cif.gz").tm_score for rank in range(1, 6)
    )
    assert prediction.models[0].server == "fold"
    assert first > max(0.75, np.mean(others))
    assert "fold" not in {server for model in prediction.models for server in model.agreeing}


def test_the_best_five_are_whole_and_sound(prediction):
    result = prediction.result()
    found = [geometry(prediction.query.sequence, atoms) for atoms in result.atoms]
    assert [model["form"] for model in result.summary["models"][:6]] == ["full"] * 5 + ["threaded"]
    assert all(each.breaks == each.d_residues == 0 and each.clashes < 5 and each.favoured > 0.9 for each in found)


def test_any_model_can_be_had_either_way(prediction):
    model, n = prediction.models[-1], len(prediction.query.sequence)
    threaded, full = (gemmi.read_pdb_string(prediction.pdb(model.rank, full=full))[0]["A"] for full in (None, True))
    assert (len(threaded), len(full)) == (len(model.positions), n)
    assert len(model.positions) < n
    assert all(full[i][0].b_iso <= 50 for i in set(range(n)) - set(model.positions.tolist()))
    assert "NO TEMPLATE FOR RESIDUES" in prediction.pdb(model.rank, full=True)


def test_confidence_follows_the_true_error(prediction, bromodomain):
    result = prediction.result()
    stated = [model["confidence"] for model in result.summary["models"][:5]]
    true = [100 * lddt(atoms[:, 1], bromodomain.chain.ca)[1] for atoms in result.atoms]
    assert np.corrcoef(np.ravel(stated), np.ravel(true))[0, 1] > 0.5
    assert abs(np.mean(stated) - np.mean(true)) < 10


def test_three_readers_agree_on_both_formats(folder):
    pdb, cif = folder / "model_01.pdb", folder / "model_01.cif"
    places = [[cra.atom.pos.tolist() for cra in gemmi.read_structure(str(path))[0].all()] for path in (pdb, cif)]
    places += [
        [atom.coord for atom in parser(QUIET=False).get_structure("m", path).get_atoms()]
        for parser, path in ((PDBParser, pdb), (MMCIFParser, cif))
    ]
    with cif.open() as file:
        [system] = modelcif.reader.read(file)
    model = system.model_groups[0][0]
    places.append([(atom.x, atom.y, atom.z) for atom in model.get_atoms()])
    assert all(np.allclose(each, places[0], atol=0.002) for each in places)
    record = json.loads((folder / "result.json").read_text())["models"][0]
    assert [template.name for template in system.templates] == record["template"].split(",")
    assert model.qa_metrics[0].value == pytest.approx(record["predicted_tm"], abs=0.001)


@pytest.mark.parametrize("name", ["model_01.pdb", "model_01.cif"])
def test_dssp_finds_the_predicted_helices(folder, prediction, needs, name):
    text = subprocess.run(
        [needs("mkdssp"), "--output-format", "dssp", folder / name], capture_output=True, text=True, check=True
    ).stdout
    states = [line[16] for line in text.partition("  #  RESIDUE")[2].splitlines()[1:]]
    assert (
        np.mean(
            [
                (found in "HGI") == (state == "H")
                for found, state in zip(states, prediction.findings.secondary.states, strict=True)
            ]
        )
        > 0.8
    )


def test_casp_has_five_models_with_errors_in_angstroms(folder):
    lines = (folder / "models.ts").read_text().splitlines()
    assert [line.split()[0] for line in lines[:4]] == ["PFRMAT", "TARGET", "AUTHOR", "METHOD"]
    assert [line for line in lines if line.startswith("MODEL")] == [f"MODEL {k}" for k in range(1, 6)]
    assert sum(line.startswith("PARENT") for line in lines) == lines.count("END") == 5
    assert 0.3 < np.median([float(line[60:66]) for line in lines if line.startswith("ATOM")]) < 4


@pytest.mark.parametrize(("name", "kind", "query"), [("alignments.fasta", "fasta", 0), ("alignments.pir", "pir", 1)])
def test_alignments_pair_the_models_residues(folder, prediction, name, kind, query):
    rows = [str(record.seq) for record in SeqIO.parse(folder / name, kind)]
    hits = [model for model in prediction.models if not model.folded]
    for model, top, bottom in zip(hits, rows[query::2], rows[1 - query :: 2], strict=True):
        assert top.replace("-", "") == model.sequence
        paired = "".join(b for a, b in zip(top, bottom, strict=True) if "-" not in (a, b))
        assert paired == "".join(model.hit.template.sequence[j] for j in model.hit.pairs[:, 1])


def test_odd_names_and_residues_stay_readable(prediction):
    result = prediction.result(0).named('a "b"\n;ATOM  é\ndata_x')
    result = replace(result, summary=result.summary | {"sequence": "UOXBZ" + result.summary["sequence"][5:]})
    for structure in (
        gemmi.read_pdb_string(result.pdb(1, True)),
        gemmi.make_structure_from_block(gemmi.cif.read_string(result.cif(1, True)).sole_block()),
    ):
        assert [residue.name for residue in structure[0]["A"]][:5] == ["SEC", "PYL", "UNK", "ASX", "GLX"]
        assert structure[0]["A"][0].find_atom("SE", "*").element.name == "Se"
    assert modelcif.reader.read(io.StringIO(result.cif(1)))


def test_a_stored_result_gives_the_same_files(prediction):
    assert dict(Result.from_bytes(prediction.result().to_bytes()).files()) == dict(prediction.files())
