"""A query's ranked models."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldjury.compare.clusters import cluster
from foldjury.compare.measures import similarity
from foldjury.compare.superposition import transform
from foldjury.consensus.evidence import MAX_ERROR
from foldjury.files import replace_result
from foldjury.findings import Findings, Part
from foldjury.modelling.threaded import Model
from foldjury.output.result import COMPLETED, FORMAT_VERSION, Result
from foldjury.output.verdict import explain, verdict
from foldjury.regions.flags import runs
from foldjury.secondary.files import as_record
from foldjury.structure.pdb import model_file
from foldjury.structure.query import Query

Floats = NDArray[np.float32]
UNSUPPORTED, UNSEARCHED = 50, 20  # the most confidence that a residue gets with no template, and outside the search
DOMAIN_MODELS = 5


def _hit_record(model: Model) -> dict[str, Any]:
    hit, template, (query_row, template_row) = model.hit, model.hit.template, model.alignment()
    (query_start, template_start), (query_end, template_end) = (hit.pairs[[0, -1]] + 1).tolist()
    numbers = template.numbers or range(1, len(template.sequence) + 1)
    broken = [str(numbers[i]) for i in template.breaks if template_start <= i + 1 < template_end]
    return {
        "query_start": query_start,
        "query_end": query_end,
        "template_start": template_start,
        "template_end": template_end,
        "template_residues": f"{numbers[template_start - 1]} to {numbers[template_end - 1]}"
        if template.numbers
        else "",
        "template_breaks": " ".join(f"after {number}" for number in broken),
        "identity": round(model.identity, 3),
        "evalue": None if hit.evalue is None else float(f"{hit.evalue:.2g}"),
        "title": template.title,
        "classification": template.classification,
        "url": template.url,
        "query_alignment": query_row,
        "template_alignment": template_row,
    }


@dataclass(frozen=True, eq=False)
class RankedModel(Model):
    rank: int
    quality: dict[str, float]  # the network's outputs, by name
    agreeing: tuple[str, ...]  # the servers that have another model like it
    # For each residue of the stretch that was searched, from the default network.
    lddt: Floats | None = field(repr=False)
    errors: Floats | None = field(repr=False)  # Å

    @property
    def score(self) -> float:
        """Predicted LGscore2, as -log10 P."""
        return self.quality["score"]

    @property
    def supported(self) -> NDArray[np.bool_]:
        """The residues that a template has."""
        supported = np.zeros(len(self.sequence), bool)
        for model in self.sources if self.folded else [self]:
            supported[model.positions] = True
        return supported

    def record(self) -> dict[str, Any]:
        """A folded model is described by the alignment of its main template."""
        described = _hit_record(self.sources[0] if self.sources else self)
        if self.folded and not self.sources:
            described |= {"identity": 0.0, "template_alignment": "-" * len(described["query_alignment"])}
        return {
            "rank": self.rank,
            "file": model_file(self.rank),
            "server": self.server,
            "template": self.hit.template.id,
            **{name: round(value, 4) for name, value in self.quality.items()},
            "coverage": round(self.coverage, 3),
            "server_rank": self.server_rank,
            "server_score": round(self.hit.score, 3),
            **described,
            "agreeing_servers": ",".join(self.agreeing),
            "sources": [{"server": s.server, "template": s.hit.template.id, **_hit_record(s)} for s in self.sources],
        }


@dataclass(frozen=True, eq=False)
class Prediction:
    findings: Findings
    part: Part  # what the models' quality refers to: the query less its unfolded ends, or one domain
    models: list[RankedModel]  # best first
    outputs: tuple[str, ...]  # the keys of each model's `quality`
    similarity: Floats  # (models, models): the share of the part that two models place alike
    provenance: dict[str, Any]
    domains: list["Prediction"] = field(default_factory=list)

    @property
    def query(self) -> Query:
        return self.findings.query

    @property
    def missing(self) -> dict[str, str]:
        """The servers, or "ESM-2", that took no part, and why."""
        return self.findings.missing

    @property
    def notes(self) -> list[str]:
        return [
            *self.findings.notes,
            *([] if any(m.hit.template.id for m in self.models) else ["No server found a template"]),
        ]

    @property
    def verdict(self) -> str:
        """How far to trust the first model, in plain words."""
        return self.summary()["verdict"]

    def _record(self, model: RankedModel, span: slice) -> dict[str, Any]:
        record, supported, searched = model.record(), model.supported, slice(self.part.start, self.part.end)
        record["unsupported"] = [[span.start + a + 1, span.start + b] for a, b in runs(~supported[span])]
        record["why"] = explain(record, len(self.part.results), folded=model.folded)
        if model.lddt is not None and model.errors is not None:
            confidence, errors = (
                np.full(len(supported), min(UNSEARCHED, 100 * model.lddt.min())),
                np.full(len(supported), MAX_ERROR),
            )
            confidence[searched] = np.minimum(100 * model.lddt, np.where(supported[searched], 100, UNSUPPORTED))
            errors[searched] = model.errors
            record["mean_confidence"] = round(float(confidence[searched].mean()), 1)
            record |= {"confidence": confidence.round().astype(int).tolist(), "errors": errors.round(1).tolist()}
        return record

    @cached_property
    def _summary(self) -> dict[str, Any]:
        findings, part, own = self.findings, self.part, self.part is not self.findings.core
        span = slice(part.start, part.end) if own else slice(0, len(self.query.sequence))
        records = [self._record(model, span) for model in self.models[: DOMAIN_MODELS if own else None]]
        matrix = self.similarity[: len(records), : len(records)]
        if records:
            sizes = np.array(
                [len(model.positions) / len(part.sequence) for model in self.models[: len(records)]], np.float32
            )
            for record, group in zip(records, cluster(matrix, sizes, np.arange(len(records)))[0].tolist(), strict=True):
                record["cluster"] = group
        summary = {
            "name": self.query.name,
            "sequence": self.query.sequence,
            "start": span.start + 1,
            "end": span.stop,
            "judged": [part.start + 1, part.end],
            "missing": self.missing,
            "notes": self.notes,
            "provenance": self.provenance,
            "outputs": self.outputs,
            "flags": [{"kind": flag.kind, "start": flag.start + 1, "end": flag.end} for flag in findings.flags],
            "secondary": as_record(findings.secondary),
            "domains": [
                {key: domain.summary()[key] for key in ("start", "end", "verdict", "reliable", "models")}
                for domain in self.domains
            ],
            "domains_placed": findings.placed if self.domains else None,
            "models": records,
            "similarity": (100 * matrix).round().astype(int).tolist(),
        }
        return {"format": FORMAT_VERSION, **verdict(summary), **summary}

    def summary(self) -> dict[str, Any]:
        """Everything but the coordinates."""
        return self._summary

    def result(self, complete: int = COMPLETED, onto: Floats | None = None) -> Result:
        """With every model superposed on the first, or `onto` other CA atoms, and the best `complete` built in full."""
        summary, models = self.summary(), self.models[: len(self.summary()["models"])]
        backbones = np.array([model.backbone for model in models], np.float32).reshape(
            -1, len(self.query.sequence), 4, 3
        )
        onto = backbones[0, :, 1].copy() if onto is None and models else onto
        for backbone in backbones:
            assert onto is not None
            shared = ~np.isnan(backbone[:, 1, 0] + onto[:, 0])
            backbone[:] = transform(
                similarity(backbone[shared, 1], onto[shared], len(self.part.sequence), 1).matrix, backbone
            )
        return Result(
            summary, backbones, [], [domain.result(min(complete, 1), onto) for domain in self.domains]
        ).completed(complete)

    @cached_property
    def _result(self) -> Result:
        return self.result()

    def pdb(self, rank: int = 1, *, full: bool | None = None) -> str:
        """By default in full for the best five, and as threaded for the rest."""
        return self._result.pdb(rank, full)

    def files(self) -> Iterator[tuple[str, str]]:
        return self._result.files()

    def write(self, folder: str | Path) -> None:
        """Replaces the files of an earlier prediction in `folder`, and leaves any others."""
        replace_result(Path(folder), {name: text.encode() for name, text in self.files()})

    def bundle(self) -> bytes:
        """For `Predictor.replay`."""
        return replace(
            self.findings, provenance=self.findings.provenance | {"network": self.provenance["network"]}
        ).to_bytes()
