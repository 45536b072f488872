import csv
import json

import numpy as np
import pytest

from foldjury.app.cli.predict import folder_names
from foldjury.benchmark.report import calibration_error, correct_before_wrong, sign_test
from foldjury.benchmark.running import Answer, Quality
from foldjury.compare.report import read_chains
from foldjury.consensus.networks import NETWORKS
from foldjury.pipeline import Predictor


def table(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def test_a_batch_with_one_bad_record(cli, tmp_path, bromodomain):
    sequence, out = bromodomain.sequence, tmp_path / "out"
    (tmp_path / "q.fasta").write_text(f">a first\n{sequence}\n>bad\nMKV?L\n>../b\n{sequence[10:].lower()}*\n")
    (tmp_path / "exclude.tsv").write_text("".join(f"a\t{name}\n" for name in bromodomain.exclude))
    done = cli(
        "predict",
        tmp_path / "q.fasta",
        "--out",
        out,
        "--exclude",
        tmp_path / "exclude.tsv",
        "--servers",
        "hmm,embedding",
    )
    assert done.status == 1
    assert "bad: illegal character '?' at position 4" in done.err
    assert sorted(path.name for path in out.iterdir()) == ["_._b", "a"]

    rows = table(out / "a" / "ranking.tsv")
    assert [(row["rank"], row["file"]) for row in rows] == [
        (str(i), f"model_{i:02}.pdb") for i, _ in enumerate(rows, 1)
    ]
    assert sum(row["server"] != "fold" for row in rows) == 20
    assert not {name for row in rows for name in row["template"].split(",")} & set(bromodomain.exclude)
    assert table(out / "_._b" / "ranking.tsv")[0]["template"].split(",")[0] in bromodomain.exclude
    [full], [threaded] = (read_chains(out / "a" / rows[k]["file"]) for k in (0, -1))
    assert full.sequence == sequence
    assert threaded.sequence == "".join(sequence[number - 1] for number in threaded.numbers)
    assert threaded.numbers[[0, -1]].tolist() == [int(rows[-1]["query_start"]), int(rows[-1]["query_end"])]


def test_a_second_run_replaces_only_its_own_files(prediction, predictor, bromodomain, tmp_path):
    prediction.write(tmp_path)
    (tmp_path / "model_99.pdb").write_text("the user's")
    predictor.predict(bromodomain.sequence, servers="hmm", network="graded").write(tmp_path)
    assert len(list(tmp_path.glob("model_*.pdb"))) == 11
    assert len(json.loads((tmp_path / "result.json").read_text())["models"]) == 10


def test_every_query_has_its_own_folder():
    assert folder_names(["a", "A", "a_2", "a", "..", "x/y", "sp|P1|Z"]) == [
        "a",
        "A_3",
        "a_2",
        "a_4",
        "_.",
        "x_y",
        "sp|P1|Z",
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["predict", "absent.fasta", "--out", "out"], "No such file"),
        (["predict", "q.fasta", "--out", "q.fasta"], "File exists"),
        (["predict", "q.fasta", "--out", "out", "--library", "absent"], "no library"),
        (["rank", "absent"], "does not exist"),
        (["compare", "q.fasta", "q.fasta"], "no protein atoms"),
        (["benchmark", "q.fasta", "--out", "out"], "--natives"),
        (["library", "bundle", "q.fasta"], "not ProMod3"),
    ],
)
def test_errors_are_one_line(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "q.fasta").write_text("MKVLE" * 8)
    done = cli(*arguments)
    assert done.status == 1
    assert cause in done.err
    assert len(done.err.splitlines()) == 1


def test_benchmark_measures_and_resumes(cli, tmp_path, bromodomain, data, monkeypatch):
    (tmp_path / "q.fasta").write_text(f">4CUP\n{bromodomain.sequence}\n>unknown\n{bromodomain.sequence}\n")
    (tmp_path / "exclude.tsv").write_text("".join(f"4CUP\t{name}\n" for name in bromodomain.exclude))
    options = (
        "--natives",
        data,
        "--exclude",
        tmp_path / "exclude.tsv",
        "--out",
        tmp_path,
        "--servers",
        "profile-sequence,hmm",
    )
    assert "skipped unknown" in cli("benchmark", tmp_path / "q.fasta", *options).err
    rows = table(tmp_path / "summary.tsv")
    assert [(row["method"], row["correct_tm"]) for row in rows] == [
        (m, "1") for m in ("profile-sequence", "hmm", *NETWORKS)
    ]
    assert (tmp_path / "correct_against_incorrect.png").read_bytes().startswith(b"\x89PNG")
    monkeypatch.delattr(Predictor, "run")
    assert cli("benchmark", tmp_path / "q.fasta", *options).status == 0
    assert [row["mean_tm"] for row in table(tmp_path / "summary.tsv")] == [row["mean_tm"] for row in rows]


def test_benchmark_draws_targets_with_their_relatives_hidden(cli, tmp_path):
    assert cli("benchmark", "--draw", 2, "--out", tmp_path, "--servers", "profile-sequence").status == 0
    rows = table(tmp_path / "targets.tsv")
    assert len({row["target"] for row in rows}) == 2
    assert max(float(row["best_tm"]) for row in rows) < 0.95


def test_statistics():
    assert sign_test(9, 1) == pytest.approx(22 / 1024)
    assert sign_test(0, 0) == 1
    assert calibration_error(np.array([0.9, 1, 0.1, 0.1]), np.array([1, 0, 0, 1])) == pytest.approx((0.9 + 0.8) / 4)
    answers = [
        Answer(Quality(tm), confidence, tm, 0) for tm, confidence in ((0.9, 5), (0.2, 4), (0.6, 4), (0.1, 2), (0.7, 1))
    ]
    assert correct_before_wrong(answers).tolist() == [1, 2, 3]
