"""Stand-ins for the remote services, on loopback. Each knows one protein, 4CUP, which the bundled library lacks.

They follow the services' published clients and sources, and check the requests as strictly as those do.
"""

import gzip
import hashlib
import io
import json
import tarfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import numpy as np

from foldjury.servers.base import Hit, Template
from foldjury.servers.result import ServerResult
from foldjury.structure.coordinates import protein_chains, read_entry
from foldjury.structure.pdb import backbone_pdb

ENTRY = (Path(__file__).parent.parent / "data" / "4CUP.cif.gz").read_bytes()
[CHAIN] = protein_chains(read_entry(gzip.decompress(ENTRY)).models[0])
SEQUENCE, N = CHAIN.sequence, len(CHAIN.sequence)
MODEL = backbone_pdb(SEQUENCE, CHAIN.backbone)
SERVICES = ("colabfold", "hmmer", "foldseek", "prostt5", "rcsb", "swissmodel", "esmatlas", "alphafold", "peer", "pdb")
HOMOLOGUE = "-" * 5 + SEQUENCE[5:40].replace("L", "I") + "ggs" + SEQUENCE[40:]


def _archive(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (member := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


class StandIns(ThreadingHTTPServer):
    """`mode` is normal, empty, slow, throttled, truncated, garbled, stuck, broken or held (until `mode` changes)."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.settings = {f"{name}_url": f"{self.url}/{name}" for name in SERVICES}
        self.settings |= {"swissmodel_token": "secret", "remote_pace": 0.005}
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self, mode="normal"):
        self.mode, self.requests, self.polls = mode, [], 0

    def handle_error(self, *_):
        pass  # a client that gave up

    def ready(self):
        """A job is never done at the first look."""
        self.polls += 1
        return self.polls % 2 == 0 and self.mode not in ("stuck", "held")

    def hits(self, *found):
        return [] if self.mode == "empty" else list(found)

    def ticket(self, path):
        return {"id": "T" * 38, "status": "COMPLETE" if path.endswith("T") and self.ready() else "RUNNING"}

    def colabfold(self, path, form, **_):
        if path == "/ticket/msa":
            assert form["q"][0].split()[1] == SEQUENCE
            assert form["mode"] == ["env"]
        if path.startswith("/result/download/"):
            rows = self.hits(f"101\t4cup_A\t1.000\t{N}\t0\t0\t1\t{N}\t3\t{N + 2}\t1.2E-40\t150\t{N}M\n")
            return _archive(
                {"pdb70.m8": "".join(rows), "uniref.a3m": f">101\n{SEQUENCE}\n>UniRef100_X\n{HOMOLOGUE}\n\0"}
            )
        return {"queued": 0} if path == "/queue" else self.ticket(path)

    def hmmer(self, path, body, query, **_):
        if path == "/search/phmmer":
            assert json.loads(body)["database"] == "pdb"
            return {"id": "6f1c0e0a-0000-4000-8000-000000000000"}
        if path == "/search/databases":
            return []
        assert query["with_domains"] == ["true"]
        shown = {"model": SEQUENCE[4:30].lower() + SEQUENCE[30:], "aseq": SEQUENCE[4:], "hmmfrom": 5, "sqfrom": 7}
        domain = {"ievalue": 1e-40, "bitscore": 150.0, "alignment_display": shown}
        hit = {"name": "000012", "metadata": {"accession": "4cup_A", "identifier": "4cup_A"}, "domains": [domain]}
        return (
            {"status": "SUCCESS", "result": {"hits": self.hits(hit)}}
            if self.ready()
            else {"status": "PENDING", "result": None}
        )

    def prostt5(self, path, **_):
        return json.dumps("D" * len(path.removeprefix("/predict/")))

    def foldseek(self, path, form, **_):
        if path == "/ticket":
            assert form["q"][0].split("\n")[1:] == [SEQUENCE, ">3DI", "D" * N, ""]
            assert (form["mode"], form["database[]"]) == (["3diaa"], ["pdb100"])
        if path.startswith("/result/"):
            hit = {"target": "4cup-assembly1.cif.gz_A Bromodomain", "qStartPos": 1, "qAln": SEQUENCE, "dbAln": SEQUENCE}
            return {"results": [{"db": "pdb100", "alignments": [self.hits(hit | {"score": 800, "eval": 1e-18})]}]}
        return {"databases": []} if path == "/databases" else self.ticket(path)

    def rcsb(self, body, **_):
        assert json.loads(body)["request_options"]["results_verbosity"] == "verbose"
        found = {
            "query_beg": 1,
            "query_aligned_seq": SEQUENCE,
            "subject_aligned_seq": SEQUENCE,
            "bitscore": 230,
            "evalue": 1e-70,
        }
        result = {"identifier": "4CUP_1", "services": [{"nodes": [{"match_context": [found]}]}]}
        return {"result_set": [result]} if self.mode != "empty" else 204

    def swissmodel(self, path, headers, **_):
        if headers["Authorization"] != "Token secret":
            return 401
        if path == "/automodel":
            return {"project_id": "a1b2c3"}
        if path.endswith(".pdb.gz"):
            return gzip.compress(f"TITLE\nREMARK   3  PDBID   4cup\n{MODEL}".encode())
        model = {
            "model_id": "01",
            "gmqe": 0.9,
            "coordinates_url": f"{self.url}/swissmodel/project/a1b2c3/models/01.pdb.gz",
        }
        return (
            {"status": "COMPLETED", "models": self.hits(model)} if self.ready() else {"status": "RUNNING", "models": []}
        )

    def esmatlas(self, path, body, **_):
        assert path == "/foldSequence/v1/pdb/"
        assert body.decode().isalpha()
        return "" if self.mode == "empty" else MODEL[: MODEL.index("\nTER")]

    def alphafold(self, path, query, **_):
        if path.endswith(".pdb"):
            return MODEL
        if self.mode == "empty" or query != {"id": [hashlib.md5(SEQUENCE.encode()).hexdigest()], "type": ["md5"]}:
            return 404
        summary = {"model_identifier": "AF-0000000065764032", "model_url": f"{self.url}/alphafold/files/model.pdb"}
        return {
            "structures": [{"summary": summary | {"confidence_avg_local_score": 91.0, "oligomeric_state": "MONOMER"}}]
        }

    def peer(self, path, method, **_):
        if "/hits/" in path:
            pairs = np.stack([np.arange(N, dtype=np.int32)] * 2, 1)
            return ServerResult(
                "contacts", "1", tuple(self.hits(Hit(Template("4cup_A", SEQUENCE), pairs, CHAIN.backbone, 0.9, 1e-9)))
            ).to_bytes()
        return {"id": "0" * 32, "status": "done" if method == "GET" and self.ready() else "running"}

    def pdb(self, path, **_):
        return ENTRY if path == "/cu/4cup.cif.gz" else 404


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self):
        server, url = self.server, urlsplit(self.path)
        service, _, path = url.path[1:].partition("/")
        body, headers = self.rfile.read(int(self.headers.get("Content-Length", 0))), {}
        server.requests.append((time.monotonic(), service, self.command, f"/{path}"))
        mode = "normal" if service == "pdb" else server.mode
        time.sleep(
            0.15 if mode == "slow" else 5 if mode == "stuck" and service in ("rcsb", "esmatlas", "alphafold") else 0
        )
        if mode == "throttled" and len(server.requests) == 1:
            reply, headers = 429, {"Retry-After": "1"}
        elif mode == "broken":
            reply = 503
        else:
            parts = {"path": f"/{path}", "body": body, "form": parse_qs(body.decode()), "query": parse_qs(url.query)}
            reply = getattr(server, service)(**parts, headers=self.headers, method=self.command)
        status, reply = (reply, "down for maintenance" * (reply == 503)) if isinstance(reply, int) else (200, reply)
        data = reply if isinstance(reply, bytes) else (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        sent = data[: len(data) // 2] if mode in ("truncated", "garbled") else data
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(sent if mode == "garbled" else data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(sent)

    do_GET = do_POST = do_DELETE = answer
