import csv
import gzip
import json
import shutil
import tarfile

import numpy as np
import pytest

from foldjury import InputError, compare_files, rank
from foldjury.compare.report import read_chains
from foldjury.pool.votes import methods
from foldjury.structure.archives import InputFile
from foldjury.structure.pdb import backbone_pdb, pdb_to_mmcif


@pytest.fixture
def folder(tmp_path, decoy):
    """Twelve models, each worse than the one before."""
    (folder := tmp_path / "pool").mkdir()
    for i in range(12):
        (folder / f"m{i:02}.pdb").write_text(decoy(i, 1 + i * 0.7))
    return folder


def scores(ranking):
    return [model.score for model in sorted(ranking.models, key=lambda model: model.index)]


def rows(text):
    return list(csv.DictReader(text.splitlines(), delimiter="\t"))


@pytest.mark.parametrize("classic", [False, True])
def test_better_models_rank_higher(folder, classic):
    ranking = rank(folder, classic=classic)
    assert np.corrcoef(scores(ranking), range(12))[0, 1] < -0.9
    assert np.nanmean(ranking.models[0].errors) < np.nanmean(ranking.models[-1].errors)
    assert not ranking.notes


def test_the_form_of_the_pool_does_not_matter(folder, tmp_path):
    expected, texts = scores(rank(folder)), [path.read_text() for path in sorted(folder.iterdir())]

    def renumbered(i, text):
        lines = (
            f"{line[:22]}{int(line[22:26]) * (1 + i % 2) - 9 * i:4}{line[26:]}"
            for line in text.splitlines()
            if line[:4] == "ATOM"
        )
        return "\n".join(line for line in lines if i % 3 or " CA " in line)

    forms = [
        shutil.make_archive(tmp_path / "pool", "zip", folder),
        [InputFile(f"m{i}", gzip.compress(pdb_to_mmcif(text, "m").encode())) for i, text in enumerate(texts)],
        [InputFile(f"m{i}", renumbered(i, text).encode()) for i, text in enumerate(texts)],
        InputFile("all", "".join(f"MODEL {i}\n{text}" for i, text in enumerate(texts)).encode()),
    ]
    for form in forms:
        ranking = rank(form)
        assert [m.score for m in ranking.models] == pytest.approx(sorted(expected, reverse=True), abs=2e-3)


def test_bad_files_are_named_and_the_rest_are_ranked(cli, folder, data):
    shutil.copy(data / "1A8O.pdb.gz", folder / "stranger.gz")
    (folder / "empty.pdb").touch()
    (folder / "=cut.gz").write_bytes(gzip.compress(b"ATOM" * 999)[:20])
    (folder / "m00.pdb").rename(folder / "=1+1.pdb")
    done = cli("rank", folder)
    assert done.status == 0
    assert len(rows(done.out)) == 12
    assert "'=1+1.pdb" in [row["model"] for row in rows(done.out)]
    for cause in ("stranger.gz: its sequence is unrelated", "empty.pdb: it has no protein atoms", "cut.gz: "):
        assert cause in done.err


@pytest.mark.parametrize("name", ["copy{}.pdb", "Spam_TS{}"])
def test_near_copies_do_not_outvote_the_others(folder, name):
    [worst] = read_chains(folder / "m11.pdb")
    for i in range(60):
        jitter = np.random.default_rng(i).normal(0, 0.15, worst.backbone.shape)
        (folder / name.format(i)).write_text(backbone_pdb(worst.sequence, worst.backbone + jitter))
    assert rank(folder).models[0].name in ("m00.pdb", "m01.pdb", "m02.pdb")


def test_two_states_are_two_clusters(decoy):
    def hinged(text):
        return "\n".join(
            f"{line[:30]}{float(line[30:38]) + 25:8.3f}{line[38:]}"
            if line[:4] == "ATOM" and int(line[22:26]) > 55
            else line
            for line in text.splitlines()
        )

    def model(i):
        [chain] = read_chains(InputFile("", decoy(0, 0).encode()))
        text = backbone_pdb(
            chain.sequence, chain.backbone + np.random.default_rng(i).normal(0, 0.5, chain.backbone.shape)
        )
        return InputFile(f"{'open' if i < 4 else 'shut'}{i}", (hinged(text) if i < 4 else text).encode())

    models = rank([model(i) for i in range(12)]).models
    assert {(m.name[:4], m.cluster) for m in models} == {("shut", 1), ("open", 2)}
    assert sorted(m.name[:4] for m in models if m.representative) == ["open", "shut"]


def test_a_small_pool_says_so(folder):
    paths = sorted(folder.iterdir())
    assert "too few" in rank(paths[:3]).notes[0]
    with pytest.raises(InputError, match="one model is too few"):
        rank(paths[0])


def test_chains_of_a_complex(data):
    files = [InputFile(name, (data / "4ZHL.cif.gz").read_bytes()) for name in "ab"]
    assert "only 'U' was ranked" in rank(files).notes[0]
    assert rank(files, chain="P").pool.target == read_chains(data / "4ZHL.cif.gz", "P")[0].sequence


def test_files_of_one_name_are_told_apart(decoy):
    files = [InputFile(f"x/{run}/model.pdb", decoy(i, 2).encode()) for i, run in enumerate("abb")]
    assert rank(files).pool.names == ["a/model.pdb", "x/b/model.pdb", "x/b/model.pdb~2"]


def test_methods_are_read_from_names():
    names = [
        "A_B_TS1",
        "A_B_TS2",
        "C_TS1",
        "1fl9A.1a5t.dali.4.bb",
        "1fl9A.2b_B.dali.1.bb",
        "model_1.pdb",
        "model_2.pdb",
    ]
    numbers, named = methods(names)
    assert len(set(numbers)) == 5
    assert named.tolist() == [True] * 5 + [False] * 2


def test_outputs(cli, folder, tmp_path, decoy, bromodomain):
    (folder / "part.pdb").write_text(decoy(20, 1, slice(10, 80)))
    (tmp_path / "target.fasta").write_text(f">T0001\n{bromodomain.sequence}")
    options = (
        "--matrix",
        tmp_path / "matrix.tsv",
        "--superposed",
        tmp_path / "moved",
        "--sequence",
        tmp_path / "target.fasta",
    )
    result = json.loads(cli("rank", folder, "--format", "json", *options).out)
    names, n = [model["model"] for model in result["models"]], len(bromodomain.sequence)
    errors = result["models"][names.index("part.pdb")]["errors"]
    assert [error is not None for error in errors] == [10 <= i < 80 for i in range(n)]

    matrix = rows((tmp_path / "matrix.tsv").read_text())
    assert [row["model"] for row in matrix] == names
    assert float(matrix[0][names[1]]) == pytest.approx(
        compare_files(folder / names[0], folder / names[1]).s_score, abs=0.01
    )
    best, second = (read_chains(tmp_path / "moved" / f"model_0{i}.pdb")[0].ca for i in (1, 2))
    assert np.linalg.norm(best - second, axis=1).mean() < 2.5

    for mode, width in ((1, 2), (2, 2 + n)):
        head, body = cli("rank", folder, "--format", "casp", "--qmode", mode, *options[4:]).out.split(f"QMODE {mode}\n")
        assert head.startswith("PFRMAT QA\nTARGET T0001\nAUTHOR ")
        assert body.split()[::width] == [*names, "END"]


@pytest.mark.parametrize("name", ["casp10_T0644", "casp13_T0953s1", "casp13_T0974s1", "casp13_T1019s2"])
def test_classic_scores_follow_the_pcons_program(shared, tmp_path, name):
    with tarfile.open(shared / "pools" / f"{name}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    theirs = {row["model"]: float(row["pcons_S"]) for row in rows((tmp_path / name / "reference.tsv").read_text())}
    models = rank(tmp_path / name / "models", classic=True).models
    assert len(models) == len(theirs)
    assert np.corrcoef([m.score for m in models], [theirs[m.name] for m in models])[0, 1] >= 0.99
