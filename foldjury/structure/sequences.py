"""Read queries as people paste and save them: bare sequences, FASTA, and alignments whose first row is the query."""

import re
from collections import Counter
from io import StringIO
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase
from typing import NamedTuple

from foldjury.errors import InputError
from foldjury.structure.alphabet import AMINO_ACIDS
from foldjury.structure.query import Query

MIN_LENGTH, MAX_LENGTH = 20, 2500
MAX_BYTES = 200_000_000
DEFAULT_NAME = "query"
# Only ASCII: "ß".upper() would be two valid residues.
UPPER_CASE = str.maketrans(ascii_lowercase, ascii_uppercase)
UNUSUAL = {
    "U": "U (selenocysteine) is searched as C",
    "O": "O (pyrrolysine) is searched as K",
    "B": "B (D or N) is searched as an unknown residue",
    "Z": "Z (E or Q) is searched as an unknown residue",
}
HINTS = {
    ":": "Chains joined by ':' make a complex; give each chain as a query of its own",
    "*": "A stop may only end the sequence",
    "-": "A query has no gaps; the rows of an alignment must all have the same number of columns",
    ">": "A header must start its own line",
    "\x00": "This is not UTF-8 text; save it as plain text",
    "\ufffd": "This is not UTF-8 text; save it as plain text",
}
# Rows that HH-suite adds to an alignment.
ANNOTATION = re.compile(r"(ss|sa|aa)_(pred|conf|dssp)\b|(\S*_)?consensus\b", re.IGNORECASE)
NUMBERING = re.compile(r"^[^\S\n]*\d+\.?|\d+[^\S\n]*$|(?<!\S)\d+(?!\S)", re.MULTILINE)
FRAMING = re.compile(r"^[^\S\n]*(;.*|#.*|//|ORIGIN|SQ +SEQUENCE .*)[^\S\n]*$", re.MULTILINE)
INVISIBLE = re.compile(r"[\s\u200b\u00ad\ufeff]+")


class Record(NamedTuple):
    name: str
    body: str


def _check(sequence: str) -> None:
    if illegal := re.search(f"[^{AMINO_ACIDS}UOBZX]", sequence):
        hint = HINTS.get(illegal[0], "Use the one-letter amino-acid codes")
        raise InputError(f"illegal character {illegal[0]!r} at position {illegal.start() + 1}. {hint}")
    if not sequence:
        raise InputError("the sequence is empty")
    counts = Counter(sequence)
    bases = sum(counts[base] for base in "ACGTUN")
    if bases >= 0.9 * len(sequence) and sum(base in counts for base in "ACGTU") >= 3:
        raise InputError("this looks like DNA or RNA. Translate it and give the protein sequence")
    if not MIN_LENGTH <= len(sequence) <= MAX_LENGTH:
        raise InputError(f"the sequence has {len(sequence):,} residues; it must have {MIN_LENGTH} to {MAX_LENGTH:,}")
    if sum(counts[letter] for letter in "XBZ") > len(sequence) - MIN_LENGTH // 2:
        raise InputError("nearly every residue is unknown (X, B or Z)")


def _letters(body: str) -> str:
    return INVISIBLE.sub("", NUMBERING.sub("", body)).removesuffix("*")


def _query(name: str, letters: str, homologues: tuple[str, ...] = ()) -> Query | InputError:
    sequence = letters.translate(UPPER_CASE)
    try:
        _check(sequence)
    except InputError as error:
        return InputError(f"{name}: {error}")
    notes = [note for letter, note in UNUSUAL.items() if letter in sequence]
    if homologues:
        notes.append(f"Read as an alignment of {len(homologues) + 1:,} sequences, of which the first is the query")
    return Query(name, sequence, homologues, tuple(notes))


def _records(text: str) -> list[Record]:
    if text.lstrip().startswith("# STOCKHOLM"):
        from Bio import AlignIO

        try:
            return [Record(row.id, str(row.seq).upper()) for row in AlignIO.read(StringIO(text), "stockholm")]
        except ValueError as error:
            raise InputError(f"this is not one Stockholm alignment: {error}") from error
    bare, *entries = re.split(r"^[^\S\n]*\ufeff?>", FRAMING.sub("", text), flags=re.MULTILINE)
    first, _, rest = bare.strip().partition("\n")
    if rest.isupper() and re.search(r"[a-z] |[A-Z][a-z]", first):
        raise InputError(f"is {first[:40]!r} a title or part of the sequence? Start a title with '>'")
    records = [Record("", bare)] if bare.strip() else []
    for entry in entries:
        header, _, body = entry.partition("\n")
        if not ANNOTATION.match(header):
            records.append(Record(next(iter(header.split()), ""), body))
    return records


def _aligned_rows(records: list[Record], declared: bool) -> list[str] | None:
    """The records cut to the first one's residues, if they are an alignment."""
    rows = [INVISIBLE.sub("", record.body).rstrip("\x00*") for record in records]
    if len(rows) < 2 or not (declared or any("-" in row or "." in row for row in rows)):
        return None
    if len({len(row) for row in rows}) > 1:  # A3M, where lower case marks insertions
        rows = [re.sub(r"[a-z.]+", "", row) for row in rows]
    if not rows[0] or len({len(row) for row in rows}) > 1:
        if declared:
            raise InputError("the rows of the alignment differ in their number of columns")
        return None
    kept = [run.span() for run in re.finditer(r"[^-.]+", rows[0])]
    return ["".join([row[start:end] for start, end in kept]) for row in rows]


def parse_queries(text: str, name: str = DEFAULT_NAME, *, alignment: bool = False) -> list[Query | InputError]:
    """Each record's query, or what is wrong with it. `name` is for a record that has none.

    Records of equal length with gaps are one alignment; `alignment` says that they are even without gaps.
    """
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    records = _records(text)
    if not records:
        raise InputError("the input is empty: give a protein sequence, bare or as FASTA")
    if rows := _aligned_rows(records, alignment or text.lstrip().startswith("# STOCKHOLM")):
        homologues = tuple(re.sub("[^A-Z]", "-", row.translate(UPPER_CASE)) for row in rows[1:])
        return [_query(records[0].name or name, rows[0], homologues)]
    return [_query(record.name or name, _letters(record.body)) for record in records]


def parse_query(text: str, name: str = DEFAULT_NAME, *, alignment: bool = False) -> Query:
    """The one query in `text`."""
    query, *others = parse_queries(text, name, alignment=alignment)
    if others:
        raise InputError(f"the input holds {len(others) + 1:,} sequences; give one, or one alignment")
    if isinstance(query, InputError):
        raise query
    return query


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB")
    return text


def read_queries(path: Path, *, alignment: bool = False) -> list[Query | InputError]:
    declared = alignment or path.suffix.lower() in (".a3m", ".a2m", ".afa")
    return parse_queries(read_text(path), path.stem, alignment=declared)


def read_exclusions(path: Path) -> dict[str, set[str]]:
    """The templates to hide from each query, from lines of `query id<TAB>template id`."""
    exclusions: dict[str, set[str]] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        # In a table, further columns are remarks, and an id is the first word of its cell.
        cells = [next(iter(cell.split()), "") for cell in line.strip().split("\t") if cell.strip()][:2]
        fields = [field.strip('"') for field in (cells if len(cells) == 2 else line.split())]
        if not fields or fields[0].startswith("#"):
            continue
        if len(fields) != 2:
            raise InputError(f"{path}, line {number}: expected a query id, a tab and a template id, not {line[:60]!r}")
        exclusions.setdefault(fields[0], set()).add(fields[1])
    return exclusions
