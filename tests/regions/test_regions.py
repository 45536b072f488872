import numpy as np
import pytest

from foldjury.compare.measures import similarity
from foldjury.gathering import flags
from foldjury.modelling.validation import geometry
from foldjury.regions.domains import split_domains
from foldjury.regions.flags import Flag, folded_part, separate_stretches
from foldjury.structure.query import EXAMPLE, Query

HIS_TAG = "MGSSHHHHHHSSGLVPRGSH"
SYNUCLEIN_TAIL = "GKNEEGAPQEGILEDMPVDPDNEAYEMPSEEGYQDYEPEA"
OMPA_SIGNAL = "MKKTAIAIAVALAGFATVAQA"
GLYCOPHORIN = "VQLAHHFSEPEITLIIFGVMAGVIGTILLISYGIRRLIKK"
TROPOMYOSIN = "MDAIKKKMQMLKLDKENALDRAEQAEADKKAAEDRSKQLEDELVSLQKKLKGTEDELDKYSEALKDAQEKLELAEKKA"


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        (HIS_TAG, "", "tag"),
        ("", "LEHHHHHH", "tag"),
        ("MDYKDDDDK", "", "tag"),
        (OMPA_SIGNAL, "", "signal peptide"),
        ("", GLYCOPHORIN, "membrane helix"),
        ("", "Q" * 30, "low complexity"),
        ("", SYNUCLEIN_TAIL, "disorder"),
        (TROPOMYOSIN, "", "coiled coil"),
    ],
)
def test_what_is_added_to_ubiquitin_is_flagged(predictor, before, after, kind):
    found = [flag for flag in flags(predictor.search(Query("q", before + EXAMPLE + after))) if flag.kind == kind]
    assert found
    assert all(flag.end <= len(before) + 8 or flag.start >= len(before + EXAMPLE) - 8 for flag in found)


def test_a_plain_domain_is_left_whole(prediction):
    assert (prediction.findings.flags, prediction.domains, prediction.part.sequence) == (
        (),
        [],
        prediction.query.sequence,
    )


def test_a_tag_and_a_tail_leave_the_verdict(predictor, prediction, bromodomain):
    tagged = predictor.predict(HIS_TAG + bromodomain.sequence + SYNUCLEIN_TAIL, exclude=bromodomain.exclude)
    assert tagged.models[0].quality["p_correct"] == pytest.approx(prediction.models[0].quality["p_correct"], abs=0.05)
    assert "the ends are unlikely to fold" in tagged.verdict
    result, own = tagged.result(1), slice(len(HIS_TAG), -len(SYNUCLEIN_TAIL))
    assert similarity(result.atoms[0][own, 1].copy(), bromodomain.chain.ca, len(bromodomain.sequence)).tm_score > 0.75
    assert geometry(tagged.query.sequence, result.atoms[0]).breaks == 0
    assert max(result.summary["models"][0]["confidence"][: len(HIS_TAG)]) <= 20


def test_each_domain_is_ranked_and_both_are_in_the_first_model(predictor, bromodomain, library, tmp_path):
    ubiquitin = next(library.ca(c)[:70] for c in range(len(library)) if library.letters(c).startswith(EXAMPLE[:70]))
    n = len(bromodomain.sequence)
    fused = predictor.predict(bromodomain.sequence + EXAMPLE, exclude=bromodomain.exclude, servers="contacts,embedding")
    assert [abs(edge - n) < 10 for edge in (fused.domains[0].part.end, fused.domains[1].part.start)] == [True, True]
    assert all(domain.models[0].quality["p_correct"] > 0.8 for domain in fused.domains)
    assert "How the domains lie against each other is unknown" in fused.verdict
    ca = fused.models[0].backbone[:, 1]
    assert similarity(ca[:n].copy(), bromodomain.chain.ca, n).tm_score > 0.72
    assert similarity(ca[n : n + 70].copy(), ubiquitin, 70).tm_score > 0.8
    fused.write(tmp_path)
    assert f" A{n + 20:4} " in (tmp_path / "domain_2" / "model_01.pdb").read_text()
    (tmp_path / "domain_1" / "mine.txt").write_text("kept")
    predictor.predict(EXAMPLE, servers="hmm").write(tmp_path)
    assert [path.name for path in tmp_path.glob("domain_*/*")] == ["mine.txt"]


def test_parts_always_lie_in_order_within_the_query():
    random = np.random.default_rng(0)
    for length in random.integers(20, 1600, 60).tolist():
        edges = np.sort(random.integers(0, length + 1, (random.integers(5), 2))).tolist()
        found = [
            Flag(str(random.choice(["disorder", "coiled coil", "membrane helix", "tag"])), *pair) for pair in edges
        ]
        start, end = folded_part(found, length)
        stretches = list(separate_stretches(found, length, start, end)) or [(0, end - start)]
        spans = np.array(split_domains(np.triu(np.ones((end - start,) * 2, np.float32)), stretches))
        assert (np.diff(np.r_[0, start, start + spans.ravel(), end, length]) >= 0).all()
        assert 20 <= np.diff(spans).min() <= np.diff(spans).max() <= 700


def test_a_guess_at_the_whole_chain_does_not_hide_known_domains(predictor, library):
    chains = np.flatnonzero(np.abs(library.lengths - 120) < 15)[:700:100]
    found = predictor.predict("GGSEPKSEQA".join(map(library.letters, chains)), servers="embedding,profile-3d")
    assert sum(domain.summary()["reliable"] for domain in found.domains) >= 4
    assert found.models[0].folded
