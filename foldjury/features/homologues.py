"""Homologues from the operator's own sequence database, by jackhmmer."""

from pathlib import Path

import pyhmmer
from pyhmmer.easel import Alphabet, SequenceFile, TextSequence

from foldjury.errors import UnavailableError

ROUNDS = 3
INCLUSION = 1e-3


def find_homologues(sequence: str, database: Path) -> tuple[str, ...]:
    """Their rows, cut to the query's columns. The database, FASTA or gzipped FASTA, is streamed once a round."""
    alphabet = Alphabet.amino()
    query = TextSequence(name="query", sequence=sequence).digitize(alphabet)
    try:
        with SequenceFile(database, "fasta", digital=True, alphabet=alphabet) as targets:
            [found] = pyhmmer.hmmer.jackhmmer(
                [query], targets, max_iterations=ROUNDS, incE=INCLUSION, incdomE=INCLUSION, cpus=1
            )
    except (OSError, ValueError, EOFError) as error:
        raise UnavailableError(f"the sequence database {database} is not protein FASTA: {error}") from error
    own, *others = found.msa.textize().alignment
    columns = [i for i, letter in enumerate(own) if letter.isalpha()]
    return tuple("".join([row[i] for i in columns]).upper().replace(".", "-").replace("~", "-") for row in others)
