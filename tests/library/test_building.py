import csv
import io
import json
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from foldjury.compare.report import read_chains
from foldjury.library.annotation import Annotator
from foldjury.library.catalogue import open_library
from foldjury.library.classifications import FILES
from foldjury.library.format import unpack_profile
from foldjury.structure.alphabet import AMINO_ACIDS


@pytest.fixture
def mine(cli, data, tmp_path, decoy):
    (folder := tmp_path / "structures").mkdir()
    for name in ("1A8O.pdb.gz", "4ZHL.cif.gz"):
        shutil.copy(data / name, folder)
    (folder / "secret model.pdb").write_text(decoy(0, 0, np.r_[0:50, 56:110]))
    (folder / "trace.pdb").write_text("\n".join(line for line in decoy(0, 0).splitlines() if " CA " in line))
    (folder / "junk.cif").write_text("data_x\n_a 'b\n")
    return cli("library", "build", "mine", folder)


def first_row(cli, tmp_path, sequence, *options):
    (tmp_path / "q.fasta").write_text(f">q\n{sequence}")
    assert cli("predict", tmp_path / "q.fasta", "--out", tmp_path / "out", *options).status == 0
    return next(csv.DictReader((tmp_path / "out/q/ranking.tsv").read_text().splitlines(), delimiter="\t"))


def test_bad_files_are_reported_and_skipped(mine, home):
    assert mine.status == 0
    assert "junk.cif" in mine.err
    assert "only CA atoms" in mine.err
    assert open_library(home, "mine").ids == ["1a8o_A", "4zhl_U", "secret_model_A"]


def test_hits_show_titles_numbers_breaks_and_links(mine, cli, tmp_path, data, bromodomain):
    assert cli("library", "select", "mine").status == 0
    row = first_row(cli, tmp_path, read_chains(data / "4ZHL.cif.gz")[0].sequence[18:90])
    assert (row["template"], row["url"]) == ("4zhl_U", "https://www.rcsb.org/structure/4ZHL")
    assert "uPA" in row["title"]
    labels = read_chains(data / "4ZHL.cif.gz")[0].labels
    assert (
        row["template_residues"]
        == f"{labels[int(row['template_start']) - 1]} to {labels[int(row['template_end']) - 1]}"
    )
    assert json.loads((tmp_path / "out/q/result.json").read_text())["provenance"]["library"] == "mine"
    row = first_row(cli, tmp_path, bromodomain.sequence)
    assert (row["template"], row["template_breaks"], row["url"]) == ("secret_model_A", "after 50", "")
    assert float(row["p_correct"]) > 0.8


def test_extending_keeps_what_was_there(mine, cli, home, data, tmp_path):
    before = np.array(open_library(home, "mine").backbone)
    assert "exists" in cli("library", "build", "mine", data / "4CUP.cif.gz").err
    done = cli("library", "extend", "mine", data / "1LCD.pdb.gz", data / "1A8O.cif.gz")
    assert "already in the library as 1a8o_A" in done.err
    after = open_library(home, "mine")
    assert after.ids[3:] == ["1lcd_A"]
    assert np.array_equal(after.backbone[: len(before)], before)
    for chain in (0, 3):
        assert first_row(cli, tmp_path, after.letters(chain), "--library", "mine")["template"] == after.ids[chain]
    assert "mine\t4\t" in cli("library", "list").out


def test_an_interrupted_build_leaves_the_old_library_whole(mine, cli, home, data, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Annotator, "arrays", interrupt)
    assert cli("library", "extend", "mine", data / "4CUP.cif.gz").status != 0
    assert len(open_library(home, "mine")) == 3
    assert cli("library", "verify", "mine").status == 0


def test_verify_finds_damage(mine, cli, home):
    with (open_library(home, "mine").folder / "backbone.npy").open("r+b") as file:
        file.seek(500)
        file.write(b"damage")
    assert "has changed" in cli("library", "verify", "mine").err


@pytest.mark.parametrize("name", ["../up", "bundled", ".hidden"])
def test_names_that_cannot_be_built(cli, data, name):
    assert cli("library", "build", name, data / "1A8O.pdb.gz").status == 1


def test_a_supplied_alignment_gives_the_profile(cli, home, data, tmp_path):
    sequence = "GSH" + read_chains(data / "1A8O.pdb.gz")[0].sequence
    (tmp_path / "1A8O_A.a3m").write_text(f">q\n{sequence}\n" + f">h\n{sequence[:13]}W{sequence[14:]}\n" * 50)
    assert cli("library", "build", "one", data / "1A8O.pdb.gz", "--alignments", tmp_path).status == 0
    assert unpack_profile(open_library(home, "one").profile)[10, AMINO_ACIDS.index("W")] > 0.5


@pytest.fixture
def mirror(monkeypatch, entry):
    """SCOPe and CATH on loopback. The first reply for each archive stops half way."""

    def archive(name):
        with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as tar:
            (member := tarfile.TarInfo(name)).size = len(text := entry("1A8O.pdb").encode())
            tar.addfile(member, io.BytesIO(text))
        return content.getvalue()

    files = {
        FILES["scope"]["structures"]: archive("pdbstyle-2.08/a8/d1a8oa_.ent"),
        FILES["scope"][
            "domains"
        ]: b"# 2.08\nd1a8oa_\t1a8o\tA:\ta.28.3.1\t1\tcl=1\nd12asa_\t12as\tA:\td.104.1.1\t2\tcl=2\n",
        FILES["scope"]["names"]: b"47335\tcf\ta.28\t-\tAcyl carrier protein-like\n",
        FILES["cath"]["structures"]: archive("dompdb/1a8oA00"),
        FILES["cath"]["domains"]: b"#CATH\n1a8oA00     1    10  1200    30     1     1     1     1     1    70 1.700\n",
    }
    ranges = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            content = files[self.path[1:]]
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if self.headers["If-Range"] == '"v1"' else 0
            ranges.append(start)
            self.send_response(206 if start else 200)
            self.send_header("ETag", '"v1"')
            self.send_header("Content-Length", str(len(content) - start))
            self.end_headers()
            self.wfile.write(
                content[: len(content) // 2] if self.path.endswith("tgz") and not start else content[start:]
            )

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for source in FILES:
            monkeypatch.setenv(f"FOLDJURY_{source.upper()}_URL", f"http://127.0.0.1:{server.server_port}")
        yield SimpleNamespace(ranges=ranges)
        server.shutdown()


@pytest.mark.parametrize(
    ("source", "domain", "label"),
    [("scope", "d1a8oa_", "SCOPe a.28.3.1 Acyl carrier protein-like"), ("cath", "1a8oA00", "CATH 1.10.1200.30")],
)
def test_downloads_resume_and_are_labelled(cli, mirror, home, source, domain, label):
    assert "resume" in cli("library", "build", "domains", "--download", source).err
    assert cli("library", "build", "domains", "--download", source).status == 0
    assert mirror.ranges[1] > 0
    library = open_library(home, "domains")
    assert (library.ids, library.describe(0)["classification"]) == ([domain], label)


def test_one_command_labels_the_bundled_library(cli, mirror, home):
    assert cli("library", "label", "scope").status == 0
    library = open_library(home)
    assert library.describe(library.index["12as_A"])["classification"] == "SCOPe d.104.1.1"
