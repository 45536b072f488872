"""A prediction as it is stored: its summary and coordinates. Every file is made from these."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldjury.errors import InputError
from foldjury.modelling.building import complete
from foldjury.modelling.residues import SLOTS
from foldjury.output import formats
from foldjury.secondary.files import as_fasta, as_ss2
from foldjury.storage import dump, load
from foldjury.structure.coordinates import protein_chains, read_entry
from foldjury.structure.pdb import model_file
from foldjury.tables import records_tsv

FORMAT_VERSION = 2
COMPLETED = 5
HIT_COLUMNS = (
    *("query_start", "query_end", "template_start", "template_end", "coverage", "identity"),
    *("server_rank", "server_score", "evalue", "title", "classification", "url"),
    *("template_residues", "template_breaks", "form", "mean_confidence", "agreeing_servers"),
)


@dataclass(frozen=True, eq=False)
class Result:
    summary: dict[str, Any]
    backbones: NDArray[np.float32]  # (models, residues, 4, 3), NaN where a model lacks an atom
    atoms: list[NDArray[np.float32]]  # (residues, SLOTS, 3) for the best few
    domains: list["Result"]

    def to_bytes(self) -> bytes:
        return dump(self, FORMAT_VERSION)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Result":
        return load(cls, data, FORMAT_VERSION, "result")

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> "Result":
        """From the files of the first format."""
        summary = json.loads(files["result.json"])
        n, models = len(summary["sequence"]), summary["models"]
        backbones = np.full((len(models), n, 4, 3), np.nan, np.float32)
        for backbone, record in zip(backbones, models, strict=True):
            chain = protein_chains(read_entry(files[record["file"]]).models[0])[0]
            backbone[chain.numbers - 1] = chain.backbone
        outputs = [name for name in ("predicted_tm", "p_correct", "score") if models and name in models[0]]
        return cls({"start": 1, "end": n, "outputs": outputs, **summary}, backbones, [], []).completed(0)

    def named(self, name: str) -> "Result":
        return replace(self, summary=self.summary | {"name": name}, domains=[each.named(name) for each in self.domains])

    def _build(self, rank: int) -> NDArray[np.float32]:
        summary, span = self.summary, slice(self.summary["start"] - 1, self.summary["end"])
        sequence, atoms = summary["sequence"], np.full((len(summary["sequence"]), SLOTS, 3), np.nan, np.float32)
        states = summary["secondary"]["states"] if "secondary" in summary else "C" * len(sequence)
        atoms[span] = complete(sequence[span], self.backbones[rank - 1, span], states[span])
        return atoms

    def completed(self, count: int) -> "Result":
        models = [m | {"form": "full" if m["rank"] <= count else "threaded"} for m in self.summary["models"]]
        atoms = [self._build(model["rank"]) for model in models[:count]]
        return replace(self, summary=self.summary | {"models": models}, atoms=atoms)

    def model(self, rank: int, full: bool | None = None) -> formats.Written:
        if not 1 <= rank <= len(self.backbones):
            raise InputError(f"there is no model {rank}; the ranks are 1 to {len(self.backbones)}")
        if full is False or (full is None and rank > len(self.atoms)):
            return formats.Written(self.summary, self.summary["models"][rank - 1], self.backbones[rank - 1])
        atoms = self.atoms[rank - 1] if rank <= len(self.atoms) else self._build(rank)
        return formats.Written(self.summary, self.summary["models"][rank - 1], atoms)

    def pdb(self, rank: int, full: bool | None = None) -> str:
        return formats.as_pdb(self.model(rank, full))

    def cif(self, rank: int, full: bool | None = None) -> str:
        from foldjury.output.model_cif import as_modelcif

        return as_modelcif(self.model(rank, full))

    def writers(self, *, domain: bool = False) -> dict[str, Callable[[], str]]:
        """By file name."""
        summary, models = self.summary, self.summary["models"]
        columns = ("rank", "file", "server", "template", *sorted(summary["outputs"], reverse=True), *HIT_COLUMNS)
        writers: dict[str, Callable[[], str]] = {
            "ranking.tsv": lambda: records_tsv(columns, [dict.fromkeys(columns) | model for model in models])
        }
        if not domain:
            writers["result.json"] = lambda: formats.as_json(summary)
            writers["alignments.fasta"] = lambda: formats.alignments_fasta(summary)
            writers["alignments.pir"] = lambda: formats.alignments_pir(summary)
            if models:
                writers["models.ts"] = lambda: formats.as_casp([self.model(m["rank"]) for m in models[:COMPLETED]])
            if "secondary" in summary:
                writers["secondary.ss2"] = lambda: as_ss2(summary["sequence"], summary["secondary"])
                writers["secondary.fasta"] = lambda: as_fasta(summary["name"], summary["secondary"]["states"])
        for rank, model in enumerate(models, 1):
            writers[name := model_file(rank)] = partial(self.pdb, rank)
            if rank <= len(self.atoms):
                writers[name.replace(".pdb", ".cif")] = partial(self.cif, rank)
                if model["server"] != "fold":
                    writers[name.replace("model", "threaded")] = partial(self.pdb, rank, False)
        for number, each in enumerate(self.domains, 1):
            writers |= {f"domain_{number}/{name}": writer for name, writer in each.writers(domain=True).items()}
        return writers

    def files(self) -> Iterator[tuple[str, str]]:
        return ((name, writer()) for name, writer in self.writers().items())
