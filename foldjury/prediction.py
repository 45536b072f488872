"""A query's ranked models, and the files that they are written as."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foldjury.modelling.threaded import Model
from foldjury.structure.pdb import backbone_pdb, model_file
from foldjury.structure.query import Query
from foldjury.tables import records_tsv

FORMAT_VERSION = 1
HIT_COLUMNS = (
    *("query_start", "query_end", "template_start", "template_end", "coverage", "identity"),
    *("server_rank", "server_score", "evalue", "title", "classification", "url"),
    *("template_residues", "template_breaks"),
)


@dataclass(frozen=True, eq=False)
class RankedModel(Model):
    rank: int
    quality: dict[str, float]  # the network's outputs, by name

    @property
    def score(self) -> float:
        """Predicted LGscore2, as -log10 P."""
        return self.quality["score"]

    def record(self) -> dict[str, Any]:
        hit, template, (query_row, template_row) = self.hit, self.hit.template, self.alignment()
        (query_start, template_start), (query_end, template_end) = (hit.pairs[[0, -1]] + 1).tolist()
        numbers = template.numbers or range(1, len(template.sequence) + 1)
        broken = [str(numbers[i]) for i in template.breaks if template_start <= i + 1 < template_end]
        return {
            "rank": self.rank,
            "file": model_file(self.rank),
            "server": self.server,
            "template": template.id,
            **{name: round(value, 4) for name, value in self.quality.items()},
            "query_start": query_start,
            "query_end": query_end,
            "template_start": template_start,
            "template_end": template_end,
            "template_residues": f"{numbers[template_start - 1]} to {numbers[template_end - 1]}"
            if template.numbers
            else "",
            "template_breaks": " ".join(f"after {number}" for number in broken),
            "coverage": round(self.coverage, 3),
            "identity": round(self.identity, 3),
            "server_rank": self.server_rank,
            "server_score": round(hit.score, 3),
            "evalue": None if hit.evalue is None else float(f"{hit.evalue:.2g}"),
            "title": template.title,
            "classification": template.classification,
            "url": template.url,
            "query_alignment": query_row,
            "template_alignment": template_row,
        }


@dataclass(frozen=True)
class Prediction:
    query: Query
    models: list[RankedModel]  # best first
    outputs: tuple[str, ...]  # the keys of each model's `quality`
    missing: dict[str, str]  # the servers, or "ESM-2", that took no part, and why
    notes: list[str]
    provenance: dict[str, Any]

    def summary(self) -> dict[str, Any]:
        """Everything but the coordinates."""
        return {
            "format": FORMAT_VERSION,
            "name": self.query.name,
            "sequence": self.query.sequence,
            "missing": self.missing,
            "notes": self.notes,
            "provenance": self.provenance,
            "models": [model.record() for model in self.models],
        }

    def pdb(self, rank: int = 1) -> str:
        model = self.models[rank - 1]
        record, origin = model.record(), self.provenance
        remarks = [
            f"FOLDJURY {origin['foldjury']} THEORETICAL MODEL {rank} OF {self.query.name}",
            f"SERVER {model.server}",
            f"TEMPLATE {record['template']} {record['title']}",
            f"LIBRARY {origin['library']} {origin['library_digest']}",
            " ".join(f"{name.upper()} {record[name]:.3f}" for name in self.outputs),
            *(f"MISSING {name}: {cause}" for name, cause in self.missing.items()),
            f"ALIGNMENT FROM QUERY RESIDUE {record['query_start']} AND TEMPLATE RESIDUE {record['template_start']}",
        ]
        for start in range(0, len(record["query_alignment"]), 60):
            remarks += [
                f"{row[0].upper()} {record[f'{row}_alignment'][start : start + 60]}" for row in ("query", "template")
            ]
        return backbone_pdb(self.query.sequence, model.backbone, remarks)

    def files(self) -> Iterator[tuple[str, str]]:
        summary = self.summary()
        columns = ("rank", "file", "server", "template", *sorted(self.outputs, reverse=True), *HIT_COLUMNS)
        yield "ranking.tsv", records_tsv(columns, summary["models"])
        yield "result.json", json.dumps(summary, indent=1) + "\n"
        for model in self.models:
            yield model_file(model.rank), self.pdb(model.rank)

    def write(self, folder: str | Path) -> None:
        """Replaces the files of an earlier prediction in `folder`, and leaves any others."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        files = dict(self.files())
        for path in folder.glob("model_*.pdb"):
            if (
                re.fullmatch(r"model_\d\d+\.pdb", path.name)
                and path.name not in files
                and b"FOLDJURY" in path.read_bytes()[:80]
            ):
                path.unlink()
        for name, text in reversed(files.items()):
            (folder / name).write_text(text, "utf-8")
