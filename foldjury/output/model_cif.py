"""A model as ModelCIF."""

import io
from collections.abc import Iterator

import ihm
import modelcif
import modelcif.alignment
import modelcif.dumper
import modelcif.model
import modelcif.protocol
import modelcif.qa_metric as metric
import modelcif.reference
import numpy as np

from foldjury.output.formats import Written, full_rows
from foldjury.structure.pdb import casp_word, element

ALPHABET = ihm.LPeptideAlphabet()


def _entity(sequence: str, description: str) -> modelcif.Entity:
    return modelcif.Entity(
        [ALPHABET["UNK" if letter == "X" else letter] for letter in sequence], description=description
    )


class _Alignment(modelcif.alignment.Global, modelcif.alignment.Pairwise):
    """The query against one template."""


class _PredictedTm(metric.Global, metric.PTM):
    """The expected TM-score."""

    name, software = "predicted_tm", None


class _Confidence(metric.Local, metric.PLDDT):
    """The expected CA lDDT, from 0 to 100."""

    name, software = "confidence", None


class _Supported(metric.Local, metric.NormalizedScore):
    """1 where a template has the residue, and 0 where none does."""

    name, software = "template_support", None


class _Model(modelcif.model.HomologyModel):
    written: Written

    def get_atoms(self) -> Iterator[modelcif.model.Atom]:
        names, confidence = self.written.names(), self.written.record.get("confidence")
        present = names != ""
        places = self.written.atoms[present].astype(float).round(3).tolist()
        for i, name, place in zip(np.nonzero(present)[0].tolist(), names[present].tolist(), places, strict=True):
            b_factor = confidence[i] if confidence else 0
            yield modelcif.model.Atom(
                self.assembly[0], i + 1, name, element(name), *place, biso=b_factor, occupancy=1.0
            )


def as_modelcif(written: Written) -> str:
    summary, record, remarks = written.summary, written.record, [casp_word(text, " ") for text in written.remarks()]
    # The indent keeps a ';' in the text from ending the field.
    system = modelcif.System(remarks[0], record["file"].removesuffix(".pdb"), model_details="\n ".join(remarks))
    system.authors.append("Foldjury")
    software = modelcif.Software(
        "Foldjury", "model building", "Fold recognition by consensus", None, version=summary["provenance"]["foldjury"]
    )
    entity = _entity(summary["sequence"], casp_word(summary["name"], " "))
    chain = modelcif.AsymUnit(entity, id="A")
    for hit in written.hits():
        name, letters, start = (
            casp_word(hit["template"]),
            hit["template_alignment"].replace("-", ""),
            hit["query_start"],
        )
        entry, _, asym = name.rpartition("_") if hit["url"] else (name, "", "A")
        known = [modelcif.reference.PDB(entry)] if "rcsb.org" in hit["url"] else []
        own = entity if letters == summary["sequence"] else _entity(letters, name)
        template = modelcif.Template(own, asym, 1, modelcif.Transformation.identity(), name, known)
        rows = full_rows(summary["sequence"], hit)
        pair = modelcif.alignment.Pair(
            template.segment(rows[1], 1, len(letters)),
            chain.segment(rows[0], 1, len(summary["sequence"])),
            identity=modelcif.alignment.ShorterSequenceIdentity(round(100 * hit["identity"], 1)),
        )
        title = f"{casp_word(hit['server'])}: from query residue {start} and template residue {hit['template_start']}"
        system.alignments.append(_Alignment(title, [pair], software))
    model = _Model(modelcif.Assembly([chain]), name=f"Rank {record['rank']}")
    model.written = written
    if "predicted_tm" in record:
        model.qa_metrics.append(_PredictedTm(record["predicted_tm"]))
    for i in np.flatnonzero(~np.isnan(written.atoms[:, 1, 0])).tolist() if "confidence" in record else ():
        supported = not any(a <= i + 1 <= b for a, b in record["unsupported"])
        model.qa_metrics += [
            _Confidence(chain.residue(i + 1), record["confidence"][i]),
            _Supported(chain.residue(i + 1), int(supported)),
        ]
    system.model_groups.append(modelcif.model.ModelGroup([model]))
    protocol = modelcif.protocol.Protocol()
    inputs = modelcif.data.DataGroup([entity, *system.alignments])
    protocol.steps.append(
        modelcif.protocol.ModelingStep(inputs, model, details=casp_word(record.get("why", ""), " "), software=software)
    )
    system.protocols.append(protocol)
    modelcif.dumper.write(text := io.StringIO(), [system])
    return text.getvalue()
