import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from foldjury import InputError, Predictor, Settings
from foldjury.compare.lgscore import SIMILAR
from foldjury.compare.lgscore2 import lgscore2, similar
from foldjury.compare.measures import similarity
from foldjury.consensus.networks import DEFAULT_NETWORK, NETWORKS
from foldjury.servers.imported import imported_servers
from foldjury.servers.result import ServerResult
from foldjury.structure.archives import InputFile


def tm(model, native):
    return similarity(model.hit.backbone[:, 1].copy(), native[model.positions], len(native)).tm_score


@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_picks_a_right_model(predictor, prediction, bromodomain, name):
    models = predictor.judge(prediction.findings, name).models
    true = [tm(model, bromodomain.chain.ca) for model in models]
    order = [model.quality[NETWORKS[name].outputs[0]] for model in models]
    assert order == sorted(order, reverse=True)
    assert true[0] > 0.65
    assert models[0].score == pytest.approx(lgscore2(models[0].hit.backbone[:, 1], bromodomain.chain.ca), abs=2)
    assert models[0].score > SIMILAR
    assert np.mean(true[:20]) > np.mean(true[-20:])
    assert any(model.folded for model in models) == (name == DEFAULT_NETWORK)


def test_the_verdict_and_the_reasons(prediction, bromodomain):
    first = prediction.summary()["models"][0]
    assert prediction.verdict.startswith("The fold is very likely right")
    assert first["predicted_tm"] == pytest.approx(tm(prediction.models[0], bromodomain.chain.ca), abs=0.12)
    assert "contacts" in first["agreeing_servers"]
    assert first["template"].split(",")[0] in first["why"]


def test_one_excellent_stranger_beats_many_poor_hits(predictor, bromodomain, decoy, library):
    relatives = [name for k, name in enumerate(library.ids) if k % 200]  # so few are left that none has its fold
    strangers = imported_servers(
        [InputFile("good.pdb", decoy(0, 1.5).encode()), InputFile("bad.pdb", decoy(1, 14).encode())]
    )
    models = predictor.predict(
        bromodomain.sequence, exclude=relatives + bromodomain.exclude, servers=["local", *strangers]
    ).models
    assert models[0].server == "imported:good.pdb"
    assert next(model for model in models if model.server == "imported:bad.pdb").quality["p_correct"] < 0.3


@pytest.mark.parametrize(
    "sequence", [None, "Q" * 50, "Q" * 80, "EAAAK" * 16], ids=["shuffled", "Q50", "Q80", "helical repeat"]
)
def test_nonsense_is_called_unreliable(predictor, prediction, bromodomain, sequence):
    found = predictor.predict(sequence or "".join(np.random.default_rng(0).permutation(list(bromodomain.sequence))))
    assert found.part.natural < 0.5 < prediction.part.natural
    assert found.models[0].quality["p_correct"] < 0.1
    assert found.models[0].score < SIMILAR
    assert found.verdict.startswith("No model is reliable")


def test_with_no_template_it_folds_from_the_predicted_distances(predictor, bromodomain, library):
    found = predictor.predict(bromodomain.sequence, exclude=library.ids, servers="hmm")
    assert (found.summary()["models"][0]["template"], found.notes) == ("", ["No server found a template"])
    assert tm(found.models[0], bromodomain.chain.ca) > 0.5
    assert "PARENT N/A" in dict(found.files())["models.ts"]


def test_a_bundle_ranks_the_same_with_no_esm_and_no_library(prediction, tmp_path):
    again = Predictor(Settings(home=tmp_path, esm="none")).replay(prediction.bundle())
    assert again.summary()["models"] == prediction.summary()["models"]
    assert not any(tmp_path.iterdir())


def test_a_damaged_bundle_is_refused(predictor, prediction):
    findings, data = prediction.findings, prediction.bundle()
    with zipfile.ZipFile(other := io.BytesIO(), "w") as archive:
        archive.writestr("notes.txt", "hello")
    shorter = replace(findings.core.forecast, burial=findings.core.forecast.burial[1:])
    wrong = [
        replace(findings, core=replace(findings.core, **change)).to_bytes()
        for change in ({"start": 9}, {"forecast": shorter})
    ]
    for bad in (b"", data[:-100], other.getvalue(), ServerResult("a", "1").to_bytes(), *wrong):
        with pytest.raises(InputError, match="bundle"):
            predictor.replay(bad)


def test_the_quick_test_of_similarity_agrees_with_lgscore2(prediction, library):
    traces = [model.hit.backbone[:, 1] for model in prediction.models[:24:2]]
    traces += [library.ca(chain)[:150] for chain in range(0, 5000, 500)]
    pairs = [(x, y) for k, x in enumerate(traces) for y in traces[:k]]
    exact = [lgscore2(x, y) > SIMILAR for x, y in pairs]
    assert 10 < sum(exact) < len(pairs) - 10
    assert np.mean([similar(x, y) == truth for (x, y), truth in zip(pairs, exact, strict=True)]) > 0.96
