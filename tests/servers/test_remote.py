"""One contract for every remote server, against stand-ins on loopback."""

import copy
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from stand_ins import CHAIN, HOMOLOGUE, SEQUENCE

from foldjury import InputError, Settings
from foldjury.ledger import FileLedger
from foldjury.servers.registry import REMOTE, create_server
from foldjury.servers.remote import client
from foldjury.structure.query import Query

every_server = pytest.mark.parametrize("name", REMOTE)


@pytest.fixture
def remote(predictor, stand_ins, home, tmp_path):
    """Makes the shared predictor with other settings, and a ledger and template cache of its own."""

    def make(**changes):
        own, values = copy.copy(predictor), stand_ins.settings | {"remote": ",".join(REMOTE), "remote_deadline": 20}
        own.resources = copy.copy(predictor.resources)
        own.settings = own.resources.settings = Settings(home=tmp_path, **values | changes)
        own.resources.ledger = FileLedger(tmp_path / "ledger")
        return own

    stand_ins.reset()
    return make


def ask(predictor, name, sequence=SEQUENCE, exclude=()):
    return predictor.run(create_server(name), predictor.search(Query("q", sequence), exclude))


@every_server
@pytest.mark.parametrize("mode", ["normal", "slow", "throttled"])
def test_the_right_coordinates_arrive(remote, stand_ins, name, mode):
    stand_ins.reset(mode)
    result = ask(remote(), name)
    assert (result.error, result.sent_to) == (None, ("127.0.0.1",))
    [hit] = result.hits
    assert len(hit.pairs) >= len(SEQUENCE) - 4
    assert hit.backbone == pytest.approx(CHAIN.backbone[hit.pairs[:, 0]], abs=0.002, nan_ok=True)
    if mode == "throttled":
        assert stand_ins.requests[1][0] - stand_ins.requests[0][0] >= 1


@every_server
def test_no_hits_is_no_failure(remote, stand_ins, name):
    stand_ins.reset("empty")
    result = ask(remote(), name)
    assert not result.hits
    assert (result.error is None) == (name != "esm-atlas")  # which always has a model


@every_server
@pytest.mark.parametrize(
    ("mode", "cause"),
    [("truncated", "failed 5 times"), ("garbled", "not as expected"), ("broken", "maintenance"), ("stuck", "deadline")],
)
def test_a_failure_names_its_cause_in_time(remote, stand_ins, name, mode, cause):
    stand_ins.reset(mode)
    result = ask(remote(remote_deadline=0.6 if mode == "stuck" else 20), name)
    assert not result.hits
    assert cause in result.error
    assert SEQUENCE[:20] not in result.error
    assert result.seconds < (3 if mode == "stuck" else 20)


@every_server
def test_a_huge_reply_is_cut_off(remote, name, monkeypatch):
    monkeypatch.setattr(client, "MAX_REPLY", 10)
    assert "a reply of over" in ask(remote(), name).error


@every_server
def test_it_is_off_until_turned_on(remote, stand_ins, name):
    with pytest.raises(InputError, match="FOLDJURY_REMOTE"):
        remote(remote="").predict(SEQUENCE, servers=["hmm", name])
    assert not stand_ins.requests


def test_the_circuit_opens_and_a_probe_closes_it(remote, stand_ins):
    predictor = remote()
    stand_ins.reset("broken")
    for _ in range(3):
        ask(predictor, "ebi-hmmer")
    stand_ins.reset()
    refused = ask(remote(), "ebi-hmmer")
    assert "left alone" in refused.error
    assert "maintenance" in refused.error
    assert (stand_ins.requests, refused.sent_to) == ([], ())
    create_server("ebi-hmmer").probe(predictor.search(Query("q", SEQUENCE)))
    assert ask(predictor, "ebi-hmmer").hits


def test_callers_share_one_rate_limit(remote, stand_ins):
    with ThreadPoolExecutor(4) as pool:
        began, results = (
            time.monotonic(),
            list(pool.map(lambda _: ask(remote(remote_pace=0.06), "esm-atlas"), range(4))),
        )
    assert all(result.hits for result in results)
    assert all(moment - began >= 0.3 * k for k, (moment, *_) in enumerate(stand_ins.requests))


def test_colabfold_is_asked_one_search_at_a_time(remote, stand_ins):
    with ThreadPoolExecutor(3) as pool:
        assert all(result.hits for result in pool.map(lambda _: ask(remote(), "colabfold"), range(3)))
    steps = [
        method for _, service, method, path in stand_ins.requests if service == "colabfold" and "/ticket/T" not in path
    ]
    assert all(first != second for first, second in pairwise(steps))


def test_a_template_is_downloaded_once_and_can_be_excluded(remote, stand_ins):
    predictor = remote()
    first, second = ask(predictor, "rcsb"), ask(predictor, "foldseek")
    assert first.hits[0].template.id == second.hits[0].template.id == "4cup_A"
    assert "BAZ2B" in first.hits[0].template.title
    assert sum(service == "pdb" for _, service, *_ in stand_ins.requests) == 1
    assert not any(
        ask(predictor, name, exclude=[hidden]).hits for name, hidden in (("rcsb", "4cup_A"), ("swiss-model", "4cup"))
    )


def test_a_reply_cannot_point_to_another_host(remote, stand_ins, monkeypatch):
    monkeypatch.setattr(stand_ins, "url", stand_ins.url.replace("127.0.0.1", "localhost"))
    assert "another host" in ask(remote(), "swiss-model").error
    assert not any(path.endswith(".gz") for *_, path in stand_ins.requests)


def test_too_long_a_query_is_not_sent(remote, stand_ins):
    assert "1 to 400 residues" in ask(remote(), "esm-atlas", SEQUENCE * 4).error
    assert not stand_ins.requests


def test_colabfolds_alignment_feeds_the_local_servers(remote, bromodomain):
    predictor = remote()
    assert ask(predictor, "colabfold").alignment == (HOMOLOGUE.replace("ggs", ""),)
    alone, fed = (
        predictor.predict(SEQUENCE, servers=["hmm", *more], exclude=bromodomain.exclude) for more in ([], ["colabfold"])
    )
    assert not np.array_equal(alone.part.forecast.entropy, fed.part.forecast.entropy)
    assert (alone.provenance["sent_to"], fed.provenance["sent_to"]) == ([], ["127.0.0.1"])
    assert "THE SEQUENCE WAS SENT TO 127.0.0.1" in fed.pdb()
