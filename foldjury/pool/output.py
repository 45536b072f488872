"""A ranked pool as TSV, JSON, CASP QA, a pair matrix and superposed models."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import gemmi
import numpy as np

from foldjury.compare.lgscore import PCONS, lgscore
from foldjury.compare.superposition import superpose
from foldjury.pool.ranking import PoolModel, Ranking
from foldjury.pool.reading import ModelPool, each_model
from foldjury.structure.archives import Skipped
from foldjury.structure.pdb import casp_word, model_file, remark_lines
from foldjury.tables import records_tsv, tsv

FORMAT_VERSION = 1
COLUMNS = (
    "model",
    "score",
    "rank",
    "lgscore",
    "residues",
    "cluster",
    "cluster_size",
    "representative",
    "consensus",
    "p_correct",
)
CASP_VALUES_A_LINE = 20
MAPPED = 200


def _errors(model: PoolModel) -> list[float | None]:
    return [None if math.isnan(error) else error for error in model.errors.astype(float).round(2).tolist()]


def _numbering(pool: ModelPool, index: int) -> dict[str, Any]:
    """The chain that was ranked and, where they are not the target's, its numbers for the target's residues."""
    chain, pairs, numbers = pool.chains[index], pool.pairs[index], np.full(len(pool.target), None)
    numbers[pairs[:, 1]] = (own := chain.numbers[pairs[:, 0]]).tolist()
    return {"chain": chain.name} | (
        {} if (own == pairs[:, 1] + pool.first_number).all() else {"numbers": numbers.tolist()}
    )


def _map(ranking: Ranking) -> dict[str, Any]:
    """The similarities of all models or, of a large pool, of the best and of an even sample of the rest."""
    count = len(ranking.models)
    sample = np.union1d(np.arange(MAPPED // 4), np.linspace(0, count - 1, MAPPED * 3 // 4).astype(int))
    places = np.arange(count) if count <= MAPPED else sample
    rows = [ranking.models[place].index for place in places]
    return {
        "ranks": (places + 1).tolist(),
        "similarity": (100 * ranking.similarity[np.ix_(rows, rows)]).round().astype(int).tolist(),
    }


def records(ranking: Ranking) -> list[dict[str, Any]]:
    sizes = Counter(model.cluster for model in ranking.models)
    return [
        {
            "model": model.name,
            "score": round(model.score, 4),
            "rank": model.rank,
            "lgscore": round(model.lgscore, 3),
            "residues": len(ranking.pool.pairs[model.index]),
            "cluster": model.cluster,
            "cluster_size": sizes[model.cluster],
            "representative": int(model.representative),
            "consensus": round(model.consensus, 4),
            "p_correct": None if model.p_correct is None else round(model.p_correct, 4),
        }
        for model in ranking.models
    ]


def summary(ranking: Ranking, *, errors: bool = True) -> dict[str, Any]:
    rows = records(ranking)
    for row, model in zip(rows, ranking.models if errors else (), strict=False):
        row["errors"] = _errors(model)
        row |= _numbering(ranking.pool, model.index)
    centres = sorted((row for row in rows if row["representative"]), key=lambda row: row["cluster"])
    return {
        "format": FORMAT_VERSION,
        "sequence": ranking.pool.target,
        "first_number": ranking.pool.first_number,
        "notes": ranking.notes,
        "skipped": [{"file": name, "cause": cause} for name, cause in ranking.pool.skipped],
        "provenance": {"foldjury": version("foldjury"), "classic": ranking.classic},
        "clusters": [
            {"cluster": c["cluster"], "size": c["cluster_size"], "representative": c["model"]} for c in centres
        ],
        "models": rows,
    }


def as_tsv(ranking: Ranking) -> str:
    return records_tsv(COLUMNS, records(ranking))


def as_json(ranking: Ranking) -> str:
    return json.dumps(summary(ranking)) + "\n"


def as_casp(ranking: Ranking, mode: int = 2, target: str = "T0000", author: str = "Foldjury") -> str:
    """QMODE 1 is a score a model; QMODE 2 adds an error in Å for each residue from number 1."""
    lines = ["PFRMAT QA", f"TARGET {casp_word(target)}", f"AUTHOR {casp_word(author)}"]
    method = "consensus of S-scores" if ranking.classic else "consensus, and evidence from each model"
    lines += [f"METHOD Foldjury {version('foldjury')}: {method}", "MODEL 1", f"QMODE {mode}"]
    for model in ranking.models:
        errors = [None] * (ranking.pool.first_number - 1) + _errors(model) if mode == 2 else []
        values = ["X" if error is None else f"{error:.2f}" for error in errors]
        rows = (" ".join(values[i : i + CASP_VALUES_A_LINE]) for i in range(0, len(values), CASP_VALUES_A_LINE))
        lines.append(f"{casp_word(model.name)} {model.score:.4f} {chr(10).join(rows)}".rstrip())
    return "\n".join([*lines, "END", ""])


def matrix_lines(ranking: Ranking) -> Iterator[str]:
    """TSV of the mean S-score of each pair, in the order of the ranking."""
    order, row = [model.index for model in ranking.models], "\t%.3f" * len(ranking.models) + "\n"
    yield tsv([["model", *(model.name for model in ranking.models)]])
    for model in ranking.models:
        yield tsv([[model.name]]).rstrip("\n") + row % tuple(ranking.similarity[model.index, order].tolist())


def _onto_first(ranking: Ranking, model: PoolModel) -> gemmi.Transform:
    x, y = ranking.pool.ca[model.index], ranking.pool.ca[ranking.models[0].index]
    shared = np.flatnonzero(~np.isnan(x[:, 0] + y[:, 0]))
    if not len(shared):
        return gemmi.Transform()
    subset = lgscore(x[shared], y[shared], shared[:, None], PCONS).subset
    matrix = superpose(x[shared], y[shared], subset if subset.any() else None)
    return gemmi.Transform(gemmi.Mat33(matrix[:, :3].tolist()), gemmi.Vec3(*matrix[:, 3]))


def superposed(ranking: Ranking) -> Iterator[tuple[str, str]]:
    """Each whole model, moved onto the best one, as a PDB file named by its rank. The sources are read again."""
    waiting: dict[tuple[str, int], list[PoolModel]] = {}
    for model in sorted(ranking.models, key=lambda model: model.index):
        waiting.setdefault(ranking.pool.origins[model.index], []).append(model)
    for item in each_model(ranking.sources, ca_only=False):
        if isinstance(item, Skipped) or not waiting.get(item[0]):
            continue
        model, structure = waiting[item[0]].pop(0), gemmi.Structure()
        structure.add_model(item[1])
        structure[0].transform_pos_and_adp(_onto_first(ranking, model))
        structure.shorten_chain_names()
        structure.setup_entities()
        structure.raw_remarks = remark_lines([f"FOLDJURY RANK {model.rank} SCORE {model.score:.4f} FILE {model.name}"])
        yield model_file(model.rank), structure.make_pdb_string(gemmi.PdbWriteOptions(cryst1_record=False))


def files(ranking: Ranking) -> Iterator[tuple[str, str]]:
    yield "ranking.tsv", as_tsv(ranking)
    yield "result.json", json.dumps(summary(ranking) | {"map": _map(ranking)}) + "\n"
    yield "casp1.qa", as_casp(ranking, 1)
    yield "casp2.qa", as_casp(ranking, 2)
    yield "matrix.tsv", "".join(matrix_lines(ranking))
    yield from superposed(ranking)
