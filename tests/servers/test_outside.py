"""Other programs, their result files, users' own models, and servers from other packages."""

import re
from pathlib import Path

import numpy as np
import pytest

from foldjury import InputError, Predictor
from foldjury.benchmark.running import assess
from foldjury.library.catalogue import publish
from foldjury.library.format import ARRAYS
from foldjury.servers import registry
from foldjury.servers.imported import Imported
from foldjury.structure.archives import InputFile
from foldjury.structure.query import Query
from foldjury.structure.reports import parse_report

PROGRAMS = {"hhsearch": "hhsearch", "psiblast": "psiblast", "mmseqs2": "mmseqs"}


@pytest.fixture(scope="module")
def small(predictor, prediction, library, new_home):
    """A library of the bromodomain's templates and some strangers."""
    home, chains = (
        new_home(),
        sorted({*range(100), *(library.index[m.hit.template.id] for m in prediction.part.hits())}),
    )
    parts = (
        ([library.manifest["chains"][c]], {key: getattr(library, key)[library.rows(c)] for key in ARRAYS})
        for c in chains
    )
    publish(home, "small", parts)
    return Predictor(predictor.settings.model_copy(update={"home": home, "library": "small"}))


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs(needs, small, bromodomain, name, tmp_path):
    needs(PROGRAMS[name])
    found = small.predict(bromodomain.sequence, servers=name)
    first = next(model.hit for model in found.models if (model.server, model.server_rank) == (name, 1))
    assert first.evalue < 0.01
    assert assess(first, bromodomain.chain.ca).tm_score > 0.45
    again = small.predict(bromodomain.sequence, servers=name, exclude=[first.template.id])
    assert first.template.id not in {model.hit.template.id for model in again.models}

    # The program's own output as an import. It names no chain of ours, so templates are found by their letters.
    [server], search = small.servers(name), small.search(Query("q", bromodomain.sequence))
    report = server.report(search, server.database(search), tmp_path, 10)
    imported = Imported(InputFile("result", report.replace("\n", " \r").encode())).search(search)[0]
    assert imported.template.id == first.template.id
    assert np.array_equal(imported.pairs, first.pairs)


def test_an_absent_program_is_missing_from_the_result(small, bromodomain, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert small.predict(bromodomain.sequence, servers="hmm,hhsearch").missing == {
        "hhsearch": "the program hhsearch is not installed"
    }


@pytest.mark.parametrize("form", ["rows", "cigar"])
def test_a_table_whose_template_is_numbered_differently(predictor, prediction, bromodomain, form):
    model = next(model for model in prediction.models if not model.folded)
    (top, bottom), record = model.alignment(), model.record()
    cigar = "".join("1D" if a == "-" else "1I" if b == "-" else "1M" for a, b in zip(top, bottom, strict=True))
    mismatches = round((1 - model.identity) * len(model.positions))
    name = "pdb|" + record["template"].upper().replace("_", "|")
    fields = [
        "q",
        name,
        model.identity,
        len(top),
        mismatches,
        0,
        record["query_start"],
        record["query_end"],
        501,
        600,
        1e-9,
        55,
    ]
    table = "\t".join(map(str, [*fields, *([top, bottom] if form == "rows" else [cigar])]))
    imported = Imported(InputFile("hits.m8", table.encode()))
    [found] = predictor.predict(bromodomain.sequence, servers=[imported]).part.hits()
    assert (found.server, found.hit.score, found.hit.evalue) == ("imported:hits.m8", 55, 1e-9)
    assert np.array_equal(found.hit.pairs, model.hit.pairs)


def test_finished_models_join_the_pool(predictor, bromodomain, decoy, tmp_path, entry):
    (tmp_path / "mine.pdb").write_text(decoy(0, 1, slice(5, 100)))
    (tmp_path / "other.pdb").write_text(entry("1A8O.pdb"))
    found = predictor.predict(bromodomain.sequence, exclude=bromodomain.exclude, servers=["hmm", Imported(tmp_path)])
    [mine] = [model for model in found.models if model.server not in ("hmm", "fold")]
    assert mine.positions.tolist() == list(range(5, 100))
    assert mine.quality["p_correct"] > 0.5
    assert "other.pdb: its sequence is not the query's" in found.notes[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("q\tt\t0.2\t30\t2\t0\t1\t30\t1\t30\t1e-5\t40\n", "qaln"),
        ("<?xml version='1.0'?><Blast", "damaged"),
        ("hello", "no protein atoms"),
    ],
)
def test_unusable_imports(text, cause):
    with pytest.raises(InputError, match=cause):
        Imported(InputFile("file", text.encode()))


@pytest.mark.parametrize(
    ("file", "count", "template", "evalue", "pairs"),
    [
        ("hhsuite/hhpred_9590198.hhr", 34, "PF03676.14", 9.9e-102, 376),
        ("hhsuite/2uvo_hhsearch.hhr", 32, "2uvo_A", 4.6e-42, 171),
        ("blast/xml2_21500_blastp_001.xml", 10, "ref|WP_003221446.1|", 2.44722e-169, 239),
        ("mmseqs/colabfold_pdb70.m8", 300, "7m6f_L", 2.425e-38, 106),
        ("mmseqs/foldseek_server_alis_pdb100.m8", 1, "8j12-assembly1.cif.gz_A", 1.0, 424),
    ],
)
def test_real_reports(shared, file, count, template, evalue, pairs):
    hits = parse_report((shared / "formats" / file).read_text())
    assert (len(hits), hits[0].template, hits[0].evalue, len(hits[0].pairs)) == (count, template, evalue, pairs)


def test_the_documented_plugin(small, bromodomain, tmp_path, monkeypatch, request):
    page = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()
    (tmp_path / "gapless.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    (info := tmp_path / "gapless-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: gapless\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[foldjury.servers]\ngapless = gapless:Gapless\n")
    monkeypatch.syspath_prepend(tmp_path)
    registry.installed.cache_clear()
    request.addfinalizer(registry.installed.cache_clear)
    assert "gapless" not in registry.server_names(None)
    found = small.predict(bromodomain.sequence, servers="gapless")
    assert {model.server for model in found.models} == {"gapless", "fold"}
    assert max(assess(model.hit, bromodomain.chain.ca).tm_score for model in found.part.hits()) > 0.4
