import json
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import tmtools

from foldjury import Predictor, compare_files
from foldjury.compare import lgscore2 as module
from foldjury.compare.alignment import align_structures
from foldjury.compare.lgscore2 import lgscore2
from foldjury.compare.measures import lddt, similarity
from foldjury.structure.pdb import backbone_pdb


@pytest.fixture(scope="module")
def templates(library, prediction):
    ids = list(dict.fromkeys(model.hit.template.id for model in prediction.models if not model.folded))
    return [library.ca(library.index[name]) for name in ids[:12]]


def test_agrees_with_the_tmscore_program(needs, tmp_path, prediction, bromodomain):
    model, native = tmp_path / "model.pdb", tmp_path / "native.pdb"
    native.write_text(backbone_pdb(bromodomain.sequence, bromodomain.chain.backbone))
    for rank in range(1, len(prediction.models) + 1, 6):
        model.write_text(prediction.pdb(rank))
        text = subprocess.run([needs("TMscore"), model, native], capture_output=True, text=True, check=True).stdout
        names = ("TM-score", "GDT-TS-score", "MaxSub-score", "RMSD of  the common residues")
        theirs, ours = (
            [float(re.search(rf"{name}\s*=\s*([\d.]+)", text)[1]) for name in names],
            compare_files(model, native),
        )
        assert [ours.tm_score, ours.gdt_ts, ours.maxsub, ours.rmsd] == pytest.approx(theirs, abs=0.01)


def test_lddt_by_its_definition(prediction, bromodomain):
    model, native = prediction.models[0].backbone[:, 1], bromodomain.chain.ca
    found, true = (np.linalg.norm(x[:, None] - x, axis=2) for x in (model, native))
    errors = np.abs(found - true)[(true < 15) & (true > 0)]
    assert lddt(model, native)[0] == pytest.approx(np.mean([errors < t for t in (0.5, 1, 2, 4)]), abs=1e-3)


def test_alignments_reach_tmalign(templates, bromodomain):
    y, ratios = bromodomain.chain.ca, []
    for x in templates:
        i, j = align_structures(x, y).T
        assert min(np.diff(i).min(), np.diff(j).min()) > 0
        theirs = tmtools.tm_align(x.astype(float), y.astype(float), "A" * len(x), "A" * len(y)).tm_norm_chain2
        ratios.append(similarity(x[i], y[j], len(y)).tm_score / theirs)
    assert np.mean(ratios) > 0.97


def test_lgscore2_is_symmetric_and_ignores_rigid_motion(templates, bromodomain):
    y = bromodomain.chain.ca
    for x in templates:
        assert lgscore2(y, x) == pytest.approx(lgscore2(x, y), abs=0.01)
        assert lgscore2(x[:, [1, 2, 0]] + 300, y) == pytest.approx(lgscore2(x, y), abs=0.1)
    assert lgscore2(y, y) > 3 > lgscore2(y * np.float32([1, 1, -1]), y)


def test_unrelated_chains_are_seldom_similar(library):
    pairs = np.random.default_rng(0).choice(np.flatnonzero(library.lengths < 400), (300, 2))
    assert np.mean([lgscore2(library.ca(a), library.ca(b)) > 3 for a, b in pairs]) < 0.02


@pytest.mark.parametrize("n", [0, 1, 2, 3, 17])
def test_tiny_and_collapsed_chains(bromodomain, n):
    y = bromodomain.chain.ca
    assert lgscore2(y[:n], y) == 0
    assert lgscore2(np.zeros((40, 3), np.float32), y) < 3
    assert similarity(y[:n], y[:n], len(y)).tm_score == pytest.approx(n / len(y), abs=1e-3)


def test_template_pairs_are_cached_across_jobs(predictor, prediction, library, monkeypatch):
    ids, matrix = predictor.compare_templates(replace(prediction, models=prediction.models[:20]))
    assert matrix[0, 1] == pytest.approx(lgscore2(*(library.ca(library.index[name]) for name in ids[:2])), abs=0.01)
    monkeypatch.delattr(module, "lgscore2")
    others, again = Predictor(predictor.settings).compare_templates(
        replace(prediction, models=prediction.models[19::-1])
    )
    order = [ids.index(name) for name in others]
    assert np.array_equal(again, matrix[np.ix_(order, order)])


def test_command(cli, data):
    same = json.loads(cli("compare", data / "1A8O.pdb.gz", data / "1A8O.cif.gz", "--format", "json").out)
    assert [same[name] for name in ("tm_score", "gdt_ts", "maxsub", "lddt", "rmsd", "aligned")] == [1, 1, 1, 1, 0, 70]
    refused = cli("compare", data / "1A8O.pdb.gz", data / "4CUP.cif.gz")
    assert refused.status == 1
    assert "--align" in refused.err
    header, row = cli("compare", data / "1A8O.pdb.gz", data / "4CUP.cif.gz", "--align").out.splitlines()
    assert 0.15 < float(dict(zip(header.split("\t"), row.split("\t"), strict=True))["tm_score"]) < 0.5
