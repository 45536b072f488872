"""A result's models as PDB and CASP TS, and its alignments as FASTA and PIR."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldjury.modelling.packing import disulphides
from foldjury.modelling.residues import CB, GAMMA, OXT, RECIPES
from foldjury.structure.alphabet import encode
from foldjury.structure.pdb import atom_lines, casp_word, header_lines

Record = dict[str, Any]


class Written(NamedTuple):
    """One model, as its files need it."""

    summary: Record
    record: Record
    atoms: NDArray[np.float32]  # (residues, slots, 3): the backbone's four, or all

    @property
    def full(self) -> bool:
        return self.atoms.shape[1] > CB

    def names(self) -> NDArray[np.str_]:
        """(residues, slots), empty for an atom that is not written."""
        letters = np.array(list(self.summary["sequence"]))
        names = RECIPES.names[encode(self.summary["sequence"]), : self.atoms.shape[1]]
        names[letters == "U", GAMMA : GAMMA + 1] = "SE"
        # Pyrrolysine is built as lysine, whose atoms it names otherwise.
        names[letters == "O", CB:OXT] = ""
        return np.where(np.isnan(self.atoms[..., 0]), "", names)

    def hits(self) -> list[Record]:
        return self.record.get("sources") or ([self.record] if self.record["template"] else [])

    def remarks(self) -> list[str]:
        summary, record, origin = self.summary, self.record, self.summary["provenance"]
        remarks = [
            f"FOLDJURY {origin['foldjury']} THEORETICAL MODEL {record['rank']} OF {summary['name']}",
            *([f"VERDICT ON MODEL 1: {summary['verdict']}"] if "verdict" in summary else []),
            f"SERVER {record['server']}",
            f"TEMPLATE {record['template'] or 'NONE'} {record['title']}",
            f"LIBRARY {origin['library']} {origin.get('library_digest', '')}",
            f"SERVERS ASKED {', '.join(f'{name} {version}' for name, version in origin['servers'].items())}",
            f"NETWORK {origin['network']} WEIGHTS {origin['weights_digest']}",
            " ".join(f"{name.upper()} {record[name]:.3f}" for name in summary["outputs"]),
            *(f"MISSING {name}: {cause}" for name, cause in summary["missing"].items()),
            *(note for note in summary["notes"] if "CC BY" in note),
        ]
        if origin.get("sent_to"):
            remarks.append(f"THE SEQUENCE WAS SENT TO {', '.join(origin['sent_to'])}")
        if record.get("unsupported"):
            remarks.append(f"NO TEMPLATE FOR RESIDUES {', '.join(f'{a}-{b}' for a, b in record['unsupported'])}")
        if summary.get("domains_placed") is False:
            remarks.append("THE DOMAINS' RELATIVE PLACEMENT IS UNKNOWN")
        return remarks


def as_pdb(model: Written) -> str:
    record, sequence, remarks = model.record, model.summary["sequence"], model.remarks()
    if "confidence" in record:
        remarks.append("B-FACTORS ARE CONFIDENCE FROM 0 TO 100: THE EXPECTED CA LDDT")
    for hit in model.hits()[:1]:
        remarks.append(
            f"ALIGNMENT FROM QUERY RESIDUE {hit['query_start']} AND TEMPLATE RESIDUE {hit['template_start']}"
        )
        for start in range(0, len(hit["query_alignment"]), 60):
            remarks += [
                f"{row[0].upper()} {hit[f'{row}_alignment'][start : start + 60]}" for row in ("query", "template")
            ]
    bridges = disulphides(encode(sequence), model.atoms, 2.4) if model.full else []
    atoms = atom_lines(sequence, model.atoms, model.names(), record.get("confidence"))
    return "\n".join([*header_lines(sequence, remarks, bridges), *atoms, "END   ", ""])


def as_casp(models: Sequence[Written]) -> str:
    """With the expected error in Å for a B-factor."""
    summary = models[0].summary
    lines = ["PFRMAT TS", f"TARGET {casp_word(summary['name'])[:70]}", "AUTHOR Foldjury"]
    lines += [
        f"METHOD {casp_word(text, ' ')[:72]}"
        for text in models[0].remarks()
        if text.startswith(("FOLDJURY", "LIB", "NET"))
    ]
    for model in models:
        parents = " ".join(dict.fromkeys(casp_word(hit["template"]) for hit in model.hits())) or "N/A"
        lines += [
            f"MODEL {model.record['rank']}",
            f"REMARK SERVER {casp_word(model.record['server'])}",
            f"PARENT {parents}",
        ]
        lines += [*atom_lines(summary["sequence"], model.atoms, model.names(), model.record.get("errors")), "END"]
    return "\n".join([*lines, ""])


def as_json(summary: Record) -> str:
    """A line for each model: indenting every residue's numbers would make the file ten times as long."""

    def value(item: Any) -> str:
        if isinstance(item, list) and item and isinstance(item[0], dict | list):
            return "[\n  " + ",\n  ".join(map(json.dumps, item)) + "\n ]"
        return json.dumps(item)

    return "{\n" + ",\n".join(f' "{key}": {value(item)}' for key, item in summary.items()) + "\n}\n"


def full_rows(sequence: str, hit: Record) -> tuple[str, str]:
    """The whole query, and the template's aligned stretch."""
    before, after = sequence[: hit["query_start"] - 1], sequence[hit["query_end"] :]
    return before + hit["query_alignment"] + after, "-" * len(before) + hit["template_alignment"] + "-" * len(after)


def _alignments(summary: Record) -> Iterator[tuple[str, Record, str, str]]:
    for record in summary["models"]:
        if record["server"] != "fold":
            yield record["file"].removesuffix(".pdb"), record, *full_rows(summary["sequence"], record)


def alignments_fasta(summary: Record) -> str:
    """Two records for each hit."""
    name = casp_word(summary["name"])
    return "".join(
        f">{name} {model}\n{query}\n>{casp_word(hit['template'])}/{hit['template_start']}-{hit['template_end']} "
        f"{model} {casp_word(hit['server'])}\n{template}\n"
        for model, hit, query, template in _alignments(summary)
    )


def alignments_pir(summary: Record) -> str:
    """As MODELLER reads them. The range is left open, for it to find the stretch by its letters."""
    entries = []
    for model, hit, query, template in _alignments(summary):
        name = casp_word(hit["template"]).replace(":", "_")
        entry, _, chain = name.rpartition("_") if hit["url"] else (name, "", "")
        entries.append(f">P1;{name}_{model}\nstructure:{entry}:.:{chain or '.'}:.:{chain or '.'}::::\n{template}*\n")
        entries.append(f">P1;{model}\nsequence:{model}::::::::\n{query}*\n")
    return "".join(entries)
