import pytest

from foldjury import InputError
from foldjury.structure.sequences import parse_queries, parse_query, read_exclusions, read_queries

UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"
HEAD, TAIL = UBIQUITIN[:40], UBIQUITIN[40:]


@pytest.mark.parametrize(
    "text",
    [
        UBIQUITIN,
        UBIQUITIN.lower() + "*\n",
        f"\ufeff>ubq human\r\n{HEAD}\r\n{TAIL}\r\n\r\n",
        f">ubq\r{HEAD}\r{TAIL}",
        f"\n  >ubq\n; a comment\n  {HEAD}\u00a0\n\n\t{TAIL} *",
        f"ORIGIN\n        1 {HEAD[:10].lower()} {HEAD[10:].lower()}\n       41 {TAIL.lower()}\n//\n",
        f"        10         20\n{HEAD}\n        50\n{TAIL}",
        f"{HEAD}  40\n{TAIL}76",
    ],
)
def test_pasted_forms_give_one_sequence(text):
    assert parse_query(text).sequence == UBIQUITIN


def test_unusual_residues_are_kept_and_explained():
    query = parse_query(UBIQUITIN + "UOBZX")
    assert query.sequence.endswith("UOBZX")
    assert [note[0] for note in query.notes] == list("UOBZ")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "empty"),
        (">name\n", "name: the sequence is empty"),
        ("ATGCAGATCTTCGTGAAGACCCTGACTGGTAAGNNN", "DNA"),
        ("augcagaucuucgugaagacccugacuggu", "DNA or RNA"),
        (f"{HEAD}:{TAIL}", "':' at position 41. Chains"),
        (f"{HEAD}\n{TAIL[:5]}?{TAIL}", r"'\?' at position 46"),
        (f"{HEAD}3{TAIL}", "'3' at position 41"),
        (f"{HEAD}ß{TAIL}", "'ß' at position 41"),
        (f"{HEAD}*{TAIL}", "stop"),
        (UBIQUITIN[:19], "19 residues"),
        ((UBIQUITIN * 40)[:2501], "2,501 residues"),
        ("X" * 50, "unknown"),
        (f"Human ubiquitin\n{UBIQUITIN}", "title"),
        (f">a\n{HEAD}\n>b\n{TAIL}", "2 sequences"),
    ],
)
def test_errors_name_their_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_query(text)


@pytest.mark.parametrize("length", [20, 2500])
def test_limits_are_inclusive(length):
    assert len(parse_query((UBIQUITIN * 40)[:length]).sequence) == length


def test_silk_is_not_dna():
    assert parse_query("GAGAGS" * 10).sequence == "GAGAGS" * 10


def test_a_bad_record_costs_only_itself():
    first, bad, last = parse_queries(f">a\n{HEAD}\n>b\nMK?\n>c\n{TAIL}\n")
    assert (first.sequence, last.sequence) == (HEAD, TAIL)
    assert str(bad).startswith("b: illegal")


@pytest.mark.parametrize(
    "text",
    [
        f"#76\t1\n>ss_pred\n{'C' * 40}\n>q\n{HEAD}\n>h\n--{HEAD[2:20]}gg{HEAD[20:]}\n\x00",
        f">q\n{HEAD[:20]}--{HEAD[20:]}\n>h\n--{HEAD[2:20]}GG{HEAD[20:]}\n",
        f">q\n{HEAD[:20]}..{HEAD[20:]}\n>h\n--{HEAD[2:20]}gg{HEAD[20:]}\n",
        f"# STOCKHOLM 1.0\nq {HEAD[:20]}..\nh --{HEAD[2:20]}gg\n\nq {HEAD[20:]}\nh {HEAD[20:]}\n//\n",
    ],
)
def test_alignment_formats_agree(text):
    query = parse_query(text)
    assert (query.name, query.sequence, query.homologues) == ("q", HEAD, ("--" + HEAD[2:],))


def test_equal_lengths_are_a_batch_unless_the_file_says_otherwise(tmp_path):
    for name in ("mutants.fasta", "mutants.a3m"):
        (tmp_path / name).write_text(f">a\n{HEAD}\n>b\nA{HEAD[1:]}\n")
    assert len(read_queries(tmp_path / "mutants.fasta")) == 2
    assert len(read_queries(tmp_path / "mutants.a3m")) == 1


def test_exclusions(tmp_path):
    (path := tmp_path / "exclude.tsv").write_bytes(b'\xef\xbb\xbfq\t1abc_A\r\n\r\n"q human"\t"2abc_B"\ta remark\r\n')
    assert read_exclusions(path) == {"q": {"1abc_A", "2abc_B"}}
    path.write_text("q\t1abc_A\nq,2abc_B\n")
    with pytest.raises(InputError, match="line 2"):
        read_exclusions(path)
