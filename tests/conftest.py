import gzip
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from processes import Postgres
from stand_ins import StandIns

from foldjury.app.cli import main
from foldjury.benchmark.targets import Relatives
from foldjury.compare.report import read_chains
from foldjury.library.bundle import open_bundled
from foldjury.pipeline import Predictor
from foldjury.settings import Settings
from foldjury.structure.pdb import backbone_pdb

DATA = Path(__file__).with_name("data")
SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def new_home(request, tmp_path_factory):
    """Makes empty homes that share the unpacked library and its index, which take a minute to build."""

    def make():
        home = tmp_path_factory.mktemp("home")
        (home / "cache").symlink_to(request.config.cache.mkdir("foldjury"))
        return home

    return make


@pytest.fixture(autouse=True)
def home(new_home, monkeypatch):
    for name in Settings.model_fields:
        if name != "esm":  # a machine without internet may need its own folder
            monkeypatch.delenv(f"FOLDJURY_{name.upper()}", raising=False)
    monkeypatch.setenv("FOLDJURY_HOME", str(home := new_home()))
    return home


@pytest.fixture(scope="session")
def library(new_home):
    return open_bundled(new_home())


@pytest.fixture(scope="session")
def predictor(new_home):
    predictor = Predictor(Settings(home=new_home(), library="bundled", servers="local", sequence_database=None))
    predictor.load()
    return predictor


@pytest.fixture(scope="session")
def data():
    return DATA


@pytest.fixture(scope="session")
def entry():
    return lambda name: gzip.decompress((DATA / f"{name}.gz").read_bytes()).decode()


@pytest.fixture(scope="session")
def bromodomain(library):
    """4CUP, with every chain of 30% identity or more to be hidden."""
    [chain] = read_chains(DATA / "4CUP.cif.gz")
    exclude = sorted(Relatives(library).close("4cup_A", chain.sequence))
    return SimpleNamespace(chain=chain, sequence=chain.sequence, exclude=exclude)


@pytest.fixture(scope="session")
def prediction(predictor, bromodomain):
    return predictor.predict(f">4cup\n{bromodomain.sequence}", exclude=bromodomain.exclude)


@pytest.fixture(scope="session")
def decoy(bromodomain):
    """4CUP as PDB text, bent smoothly by about `error` Å, and turned at random."""

    def make(seed, error, kept=slice(None)):
        random, backbone = np.random.default_rng(seed), bromodomain.chain.backbone
        knots = random.normal(0, error / np.sqrt(3), (3, len(backbone) // 6 + 2))
        bend = np.stack([np.interp(np.arange(len(backbone)) / 6, np.arange(len(k)), k) for k in knots], 1)
        turn = np.linalg.qr(random.normal(size=(3, 3)))[0]
        model = np.full_like(backbone, np.nan)
        model[kept] = ((backbone + bend[:, None]) @ (turn * np.linalg.det(turn)))[kept]
        return backbone_pdb(bromodomain.sequence, model)

    return make


@pytest.fixture(scope="session")
def stand_ins():
    with StandIns() as running:
        yield running
        running.shutdown()


@pytest.fixture(scope="session")
def postgres():
    if not Postgres.programs:
        pytest.skip("PostgreSQL is not installed")
    with Postgres() as running:
        yield running


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def new_database(request):
    """Makes the URLs of empty databases. For SQLite there is none: the home holds it."""
    return request.getfixturevalue("postgres").new_database if request.param == "postgresql" else lambda: None


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command line in this process. An exception that would be a traceback fails the test."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["foldjury", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code or 0, out=out, err=err)

    return run


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("the reference data is not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def needs():
    return lambda program: shutil.which(program) or pytest.skip(f"{program} is not installed")
