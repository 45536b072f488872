"""Read other programs' search results: HH-suite's .hhr, BLAST XML, and tables (m8) that include the alignment."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO, StringIO

import numpy as np
from Bio import Blast
from numpy.typing import NDArray

from foldjury.errors import InputError

CIGAR = re.compile(r"(?:\d{1,5}[MID])+")
FOLDSEEK_ROWS = 15  # the column of its server's alignments; it has one column more before the E-value


@dataclass(frozen=True, eq=False)
class Reported:
    """`pairs` count from the first residue of the two aligned stretches, whose letters a CIGAR string does not give."""

    query: str
    template: str
    score: float
    evalue: float
    query_start: int  # from 0
    pairs: NDArray[np.int64]
    letters: tuple[str, str] | None
    identity: float = 0.0  # of the pairs, where there are no letters


def _pairs(query_row: str, template_row: str) -> NDArray[np.int64]:
    present = np.array([list(query_row), list(template_row)]).T != "-"
    return (np.cumsum(present, 0) - 1)[present.all(1)]


def from_rows(query: str, template: str, score: float, evalue: float, start: int, rows: list[str]) -> Reported:
    top, bottom = (row.upper().replace(".", "-") for row in rows)
    return Reported(
        query, template, score, evalue, start, _pairs(top, bottom), (top.replace("-", ""), bottom.replace("-", ""))
    )


def _hhr(text: str) -> Iterator[Reported]:
    # Biopython's reader fails on a template that has a name and no description.
    query = text.split(maxsplit=2)[1]
    for block in re.split(r"^No \d+\s*\n>", text, flags=re.MULTILINE)[1:]:
        lines = re.findall(r"^([QT]) (?!Consensus|ss_)\S+\s+(\d+) (\S+)\s+\d+ \(\d+\)", block, re.MULTILINE)
        rows = ["".join(row for side, _, row in lines if side == wanted) for wanted in "QT"]
        fields = dict(re.findall(r"([\w-]+)=(\S+)", block))
        score, evalue = float(fields["Score"]), float(fields["E-value"])
        yield from_rows(query, block.split()[0], score, evalue, int(lines[0][1]) - 1, rows)


def _blast_xml(text: str) -> Iterator[Reported]:
    # PSI-BLAST has a record for each round; the last one stands.
    records = {record.query and record.query.description: record for record in Blast.parse(BytesIO(text.encode()))}
    for query, record in records.items():
        for hit in record:
            name = hit.target.description.split()[0] if hit.target.id.startswith("gnl|BL_ORD_ID") else hit.target.id
            if not (best := hit[0]).coordinates.size:
                raise InputError("its hits have no alignments")
            score, evalue, start = (
                best.annotations["bit score"],
                best.annotations["evalue"],
                int(best.coordinates[1, 0]),
            )
            yield from_rows(query or "", name.removeprefix("lcl|"), score, evalue, start, [best[1], best[0]])


def _table(text: str) -> Iterator[Reported]:
    for line in StringIO(text):
        fields = line.rstrip("\n").split("\t")
        if (
            not line.strip()
            or line.startswith("#")
            or (fields[0].lower() in ("query", "qseqid") and not fields[3].isdigit())
        ):
            continue
        query, template, length, start = fields[0], fields[1].split()[0], int(fields[3]), int(fields[6]) - 1
        columns = [
            k for k, field in enumerate(fields) if k > 9 and len(field) == length and field.replace("-", "").isalpha()
        ]
        evalue, score = map(
            float, fields[11:13] if columns[:1] == [FOLDSEEK_ROWS] and fields[14].isdigit() else fields[10:12]
        )
        if len(columns) >= 2:
            yield from_rows(query, template, score, evalue, start, [fields[k] for k in columns[:2]])
        elif cigar := next(filter(CIGAR.fullmatch, fields[12:]), None):
            steps = "".join(step * int(count) for count, step in re.findall(r"(\d+)(\D)", cigar))
            pairs = _pairs(steps.replace("D", "-"), steps.replace("I", "-"))
            yield Reported(query, template, score, evalue, start, pairs, None, 1 - int(fields[4]) / len(pairs))
        else:
            raise InputError(
                "the table has no alignments: add the columns qaln and taln (BLAST: qseq and sseq), or cigar"
            )


def is_report(text: str) -> bool:
    row = next((line for line in StringIO(text, None) if line.strip() and not line.startswith("#")), "")
    return row.lstrip().startswith(("Query ", "<?xml")) or row.count("\t") >= 11


def parse_report(text: str) -> list[Reported]:
    """In the program's order."""
    text = "\n".join(line.rstrip() for line in text.lstrip().splitlines())
    reader = _hhr if text.startswith("Query ") else _blast_xml if text.startswith("<?xml") else _table
    try:
        return [hit for hit in reader(text) if len(hit.pairs)]
    except InputError:
        raise
    except (ValueError, LookupError, ZeroDivisionError, AssertionError, RuntimeError) as error:
        raise InputError(f"it is damaged or cut short ({type(error).__name__}: {error})") from error
