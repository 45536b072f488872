import time
from itertools import pairwise

import numpy as np
import pytest
import torch
from transformers import AutoTokenizer, EsmModel

from foldjury import FoldjuryError, InputError, Predictor
from foldjury.benchmark.running import assess
from foldjury.features.esm import Esm, locate
from foldjury.features.query import OVERLAP, WINDOW, windows
from foldjury.servers.base import Hit, Server, Template
from foldjury.servers.registry import LOCAL
from foldjury.servers.result import ServerResult
from foldjury.structure.query import Query


def with_settings(predictor, **changes):
    return Predictor(predictor.settings.model_copy(update=changes))


class Stub(Server):
    version = "1"

    def __init__(self, name, act):
        self.name, self.act = name, act

    def search(self, search):
        return self.act()


@pytest.mark.parametrize("server", LOCAL)
def test_each_server_finds_the_fold_of_a_remote_relative(prediction, bromodomain, server):
    hits = [model.hit for model in sorted(prediction.models, key=lambda m: m.server_rank) if model.server == server]
    assert len({hit.template.id for hit in hits}) == len(hits) == 10
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert not {hit.template.id for hit in hits} & set(bromodomain.exclude)
    assert hits[0].evalue < 0.1
    assert assess(hits[0], bromodomain.chain.ca).tm_score > 0.6


def test_the_servers_differ(prediction):
    answers = {
        tuple((m.hit.template.id, m.hit.pairs.tobytes()) for m in prediction.models if m.server == s) for s in LOCAL
    }
    assert len(answers) == len(LOCAL)


def test_a_short_peptide_gets_a_warning(predictor, prediction):
    assert "short" in predictor.predict("NLYIQWLKDGGPSSGRPPPS", servers="hmm").notes[0]
    assert prediction.notes == []


def test_the_alignment_describes_the_model(prediction):
    for model in (model for model in prediction.models if not model.folded):
        record, (top, bottom) = model.record(), model.alignment()
        assert top.replace("-", "") == model.sequence[record["query_start"] - 1 : record["query_end"]]
        assert (
            bottom.replace("-", "")
            == model.hit.template.sequence[record["template_start"] - 1 : record["template_end"]]
        )
        assert sum("-" not in column for column in zip(top, bottom, strict=True)) == len(model.positions)


def test_exclusions_are_understood_as_people_write_them(predictor, prediction, bromodomain):
    first = [m.hit.template.id for m in sorted(prediction.models, key=lambda m: m.server_rank) if m.server == "hmm"][:2]
    hidden = [*bromodomain.exclude, first[0][:4].upper() + first[0][4:], first[1][:4], "9zzz_Z"]
    found = predictor.predict(bromodomain.sequence, exclude=hidden, servers="hmm")
    assert not {model.hit.template.id for model in found.models} & set(first)
    assert "9zzz_Z" in found.notes[-1]


def test_esm_agrees_with_transformers(predictor):
    folder, sequence = locate(predictor.settings.esm), "MQIFVKTLTGKTITLEVEPSDTIENVKAKIXUBZO"
    with torch.no_grad():
        tokens = AutoTokenizer.from_pretrained(predictor.settings.esm)(sequence, return_tensors="pt")
        theirs = EsmModel.from_pretrained(folder)(**tokens).last_hidden_state[0, 1:-1]
    assert torch.allclose(list(Esm(folder).layers(sequence))[-1][0], theirs, atol=2e-3)


@pytest.mark.parametrize("length", [20, WINDOW, WINDOW + 1, 1201, 2500])
def test_windows_cover_the_query(length):
    found = windows(length)
    assert (found[0].start, found[-1].stop) == (0, length)
    assert max(w.stop - w.start for w in found) <= WINDOW
    assert all(a.stop - b.start >= OVERLAP - 1 for a, b in pairwise(found))


def test_a_query_longer_than_one_window(predictor, library):
    chain = int(np.flatnonzero(library.lengths == WINDOW + 30)[0])
    best = predictor.predict(library.letters(chain), servers="contacts").models[0]
    assert assess(best.hit, library.ca(chain)).tm_score > 0.85


@pytest.mark.parametrize("esm", ["none", "a folder"])
def test_without_esm_the_result_says_so_and_is_cached_apart(predictor, bromodomain, esm, tmp_path):
    without = with_settings(predictor, esm=esm if esm == "none" else str(tmp_path))
    found = without.predict(bromodomain.sequence, exclude=bromodomain.exclude)
    assert set(found.missing) == {"ESM-2", "contacts"}
    assert "MISSING ESM-2" in found.pdb(1)
    assert assess(found.models[0].hit, bromodomain.chain.ca).tm_score > 0.6
    [server], query = predictor.servers("hmm"), Query("", bromodomain.sequence)
    assert without.cache_key(server, without.search(query)) != predictor.cache_key(server, predictor.search(query))


def test_a_job_finishes_on_the_servers_that_answer(predictor, prediction, bromodomain):
    hits = [model.hit for model in prediction.models[:3]]
    backwards = Hit(Template("t", "A" * 30), np.array([[2, 2], [1, 1]]), np.zeros((2, 4, 3)), 1.0)
    servers = [Stub("slow", lambda: time.sleep(1)), Stub("broken", lambda: 1 / 0), Stub("odd", lambda: [backwards])]
    hasty = with_settings(predictor, server_deadline=0.2)
    found = hasty.predict(bromodomain.sequence, servers=[*servers, Stub("new", lambda: hits)])
    assert len(found.part.hits()) == 3
    assert list(found.missing) == ["slow", "broken", "odd"]
    for server, cause in (("slow", "deadline"), ("broken", "ZeroDivisionError"), ("odd", "out of order")):
        assert cause in found.missing[server]
    with pytest.raises(FoldjuryError, match="no server answered"):
        hasty.predict(bromodomain.sequence, servers=servers[1:])
    assert hasty.predict(bromodomain.sequence, servers=[Stub("empty", list)]).notes == ["No server found a template"]


def test_unknown_names(predictor, bromodomain):
    for option in ("servers", "network"):
        with pytest.raises(InputError, match="choose from"):
            predictor.predict(bromodomain.sequence, **{option: "nonsense"})


def test_results_survive_storage(prediction):
    result = ServerResult("hmm", "1", tuple(model.hit for model in prediction.models[:3]), notes=("é",))
    restored = ServerResult.from_bytes(result.to_bytes())
    assert restored.notes == result.notes
    for before, after in zip(result.hits, restored.hits, strict=True):
        assert (after.template, after.score, after.evalue) == (before.template, before.score, before.evalue)
        assert np.array_equal(after.backbone, before.backbone)
        assert np.array_equal(after.pairs, before.pairs)


def test_a_sequence_database_gives_the_profile(predictor, prediction, bromodomain, library, tmp_path):
    templates = {model.hit.template.id: model.hit.template.sequence for model in prediction.models}
    templates |= {library.ids[chain]: library.letters(chain) for chain in range(300)}
    (database := tmp_path / "db.fasta").write_text("".join(f">{name}\n{text}\n" for name, text in templates.items()))
    query = Query("q", bromodomain.sequence)
    informed = with_settings(predictor, sequence_database=database).search(query)
    assert len(informed.alignment()) >= 3
    assert {len(row) for row in informed.alignment()} == {len(query.sequence)}
    given = predictor.search(Query("q", query.sequence, informed.alignment()))
    assert np.allclose(given.features().profile, informed.features().profile, atol=1e-5)
    assert not np.allclose(predictor.search(query).features().profile, informed.features().profile, atol=0.01)
