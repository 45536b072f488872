from importlib.resources import files

import numpy as np
import pytest
import torch

from foldjury import Predictor, Settings
from foldjury.benchmark.running import assess
from foldjury.consensus.agreement import compare_models
from foldjury.consensus.networks import NETWORKS
from foldjury.models import optimise as loop
from foldjury.models.consensus import fit_network
from foldjury.models.pools import Example
from foldjury.models.workspace import Workspace
from foldjury.structure.pdb import backbone_pdb


@pytest.fixture
def workspace(predictor, home, tmp_path):
    return Workspace(predictor.settings.model_copy(update={"home": home}), tmp_path, threads=1)


def test_the_three_sets_of_chains_are_disjoint(workspace):
    server, consensus = (
        {c for cluster in workspace.clusters(name) for c in cluster} for name in ("server", "consensus")
    )
    assert not server & consensus
    assert not workspace.held_out[list(server | consensus)].any()
    assert {*workspace.training_queries, *workspace.training_templates, *workspace.judge_queries} <= server
    assert set(workspace.consensus_queries) <= consensus
    assert not set(workspace.judge_queries) & set(workspace.training_queries)


def test_every_weight_file_has_a_card():
    folder = files("foldjury.models")
    cards = "".join(path.read_text() for path in folder.iterdir() if path.name.endswith(".md"))
    weights = [path.name for path in folder.iterdir() if path.name.endswith(".safetensors")]
    assert len(weights) >= 10
    assert [name for name in weights if name not in cards] == []


@pytest.mark.parametrize("name", ["graded", "nn-model"])
def test_a_fitted_network_learns_and_survives_saving(workspace, prediction, bromodomain, name):
    hits = prediction.part.hits()
    tm, _, lgscore2 = np.array([assess(model.hit, bromodomain.chain.ca) for model in hits], np.float32).T
    pool = compare_models(hits)
    network = fit_network(NETWORKS[name], [Example(pool, tm, lgscore2)] * 6, np.random.default_rng(0))
    workspace.weights.save(name, network.tensors())
    predicted = NETWORKS[name].restore(workspace.weights.tensors(name)).predict(pool)
    assert np.allclose(predicted, network.predict(pool), atol=1e-5)
    assert np.corrcoef(predicted[:, -1], lgscore2)[0, 1] > 0.7


def test_train_fits_a_users_library_and_adds_a_server_from_cached_results(cli, home, library, workspace, tmp_path):
    (folder := tmp_path / "structures").mkdir()
    short = [chain for chain in workspace.consensus_queries if library.lengths[chain] < 70]
    for chain in short[:30]:
        text = backbone_pdb(library.letters(chain), library.backbone[library.rows(chain)])
        (folder / f"own{chain}.pdb").write_text(text)
    assert cli("library", "build", "mine", folder).status == 0
    options, stamps = ("--library", "mine", "--targets", 8), []
    for servers in ("embedding", "embedding,hmm"):
        assert cli("train", "consensus", *options, "--servers", servers).status == 0
        stamps.append({path: path.stat().st_mtime for path in home.glob("training/searches/*/*/embedding-*")})
    assert stamps[0] == stamps[1] != {}
    own = Predictor(Settings(library="mine"))
    assert {"embedding", "hmm", "fold"} <= NETWORKS["evidence"].restore(
        own.resources.tensors("evidence")
    ).cutoffs.keys()
    assert own.predict(library.letters(short[0]), servers="embedding,hmm,hybrid").models


def test_interrupted_training_resumes(workspace, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY", 50)
    x, calls = torch.randn(64, 4), []

    def train(stop_at):
        network = torch.nn.Linear(4, 4)

        def loss():
            calls.append((network(x) - x).square().mean())
            if len(calls) == stop_at:
                raise KeyboardInterrupt
            return calls[-1]

        loop.optimise(workspace, "toy", network, loss, str, steps=200, rate=0.05, decay=0)

    with pytest.raises(KeyboardInterrupt):
        train(120)
    train(None)
    assert len(calls) == 220
    assert torch.allclose(workspace.weights.tensors("toy")["weight"], torch.eye(4), atol=0.05)
