import json

import numpy as np
import pytest

from foldjury import InputError
from foldjury.gathering import secondary_structure
from foldjury.secondary.combiners import RULES, Panel, as_states
from foldjury.secondary.consensus import METHODS
from foldjury.secondary.files import as_record, as_ss2, combine_outside
from foldjury.secondary.measures import sov
from foldjury.structure.alphabet import THREE_STATE, encode
from foldjury.structure.dssp import assign_dssp
from foldjury.structure.query import EXAMPLE, Query

# A column for each case: all agree; three to one; two to two; two to one to one; a lone helix; the first is sure.
ROWS = {"phd": "CHHECHCE", "dsc": "CEEHCHCC", "nnssp": "CEHCCHCC", "predator": "CEECCCCC"}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("vote", "CEHCCHCC"),
        ("vote-coil", "CECCCHCC"),
        ("biased-vote", "CEHCCHCC"),
        ("weighted-vote", "CEHCCHCC"),
        ("reliability", "CEHCCHCE"),
        ("no-lone-helices", "CECCCCCC"),
    ],
)
def test_the_rules(rule, expected):
    reliabilities = np.zeros((4, 8))
    reliabilities[0, -1] = reliabilities[1, 0] = 8
    panel = Panel(tuple(ROWS), np.eye(3)[[as_states(row) for row in ROWS.values()]], reliabilities)
    assert RULES[rule](panel).tolist() == as_states(expected).tolist()


def test_sov_gives_zemlas_worked_examples():
    true = as_states("CHHHHHHHHHHC")
    assert sov(true, true) == 1
    assert sov(true, as_states("CHCHCHCHCHCC")) == pytest.approx(0.125, abs=0.001)
    assert sov(true, as_states("CCCHHHHHCCCC")) == pytest.approx(0.632, abs=0.001)


def test_every_method_is_mostly_right(predictor, prediction, bromodomain):
    true = THREE_STATE[assign_dssp(bromodomain.chain.backbone, encode(bromodomain.sequence) == encode("P"))]
    search = predictor.search(Query("q", bromodomain.sequence))
    for method in METHODS:
        found = secondary_structure(search, method)
        assert np.mean(as_states(found.states) == true) > (0.6 if method == "predator" else 0.72), method
        assert found.chances.sum(1) == pytest.approx(1, abs=1e-3)
    right = as_states(prediction.findings.secondary.states) == true
    assert right.mean() > 0.85
    assert (
        prediction.findings.secondary.reliability[right].mean()
        > prediction.findings.secondary.reliability[~right].mean()
    )


def test_files_as_users_save_them(prediction):
    sequence, own = prediction.query.sequence, prediction.findings.secondary
    ss2, wrapped = (
        as_ss2(sequence, as_record(own)),
        f">mine\n{own.states[:50].lower()}\n{own.states[50:].replace('C', '-')}\n",
    )
    horiz = "".join(
        f"Conf: {'8' * len(sequence[k : k + 60])}\nPred: {own.states[k : k + 60]}\n  AA: {sequence[k : k + 60]}\n\n"
        for k in (0, 60)
    )
    for text in (ss2, wrapped, horiz):
        for saved in (text, "\ufeff" + text.replace("\n", " \r\n"), text.replace("\n", "\r").rstrip()):
            assert combine_outside(sequence, [("file", saved)], None).states == own.states


def test_psipreds_own_files_agree(shared):
    ss2, horiz, fasta = (
        (shared / "formats" / "psipred" / f"example.{kind}").read_text() for kind in ("ss2", "horiz", "fasta")
    )
    sequence = "".join(fasta.splitlines()[1:])
    assert (
        len(
            {
                combine_outside(sequence, [("file", text)], method).states
                for text in (ss2, horiz)
                for method in ("vote", None)
            }
        )
        == 1
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("HHHEEE", "mine: it has 6 residues, and the query has 76"),
        ("HHHXEE", "'X' at position 4"),
        ("", "0 residues"),
        (">a\nHH\n>b\nEE", "several"),
        ("".join(f"{i} W C 1 0 0\n" for i in range(76)), "another sequence"),
    ],
)
def test_a_bad_file_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        combine_outside(EXAMPLE, [("mine", text)], None)


def test_the_command(cli, tmp_path, predictor):
    (query := tmp_path / "q.fasta").write_text(f">ubi\n{EXAMPLE}\n")
    name, states = cli("secondary", query, "--method", "sequence").out.split()
    assert (name, states[2:6], states[23:33]) == (">ubi", "EEEE", "H" * 10)
    files = []
    for k, letter in enumerate("HEE"):
        files += ["--add", path := tmp_path / f"{k}.txt"]
        path.write_text(letter * len(EXAMPLE))
    [record] = json.loads(cli("secondary", query, *files, "--only-given", "--method", "vote", "--format", "json").out)
    assert set(record["states"]) == {"E"}
    assert "no method 'guess'" in cli("secondary", query, "--method", "guess").err
