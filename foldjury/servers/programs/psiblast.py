"""PSI-BLAST against the library's sequences."""

from pathlib import Path

import numpy as np

from foldjury.library.format import Library
from foldjury.servers.programs.base import ProgramServer, alias, run, write_sequences
from foldjury.servers.search import Search

ROUNDS = 3
ALIGNMENT_ROWS = 1000


class PsiBlast(ProgramServer):
    version_command = ("psiblast", "-version")

    def export(self, library: Library, folder: Path) -> None:
        write_sequences(library, folder / "library.fasta")
        run("makeblastdb", "-in", "library.fasta", "-dbtype", "prot", "-parse_seqids", "-out", "library", folder=folder)

    def report(self, search: Search, database: Path, scratch: Path, count: int) -> str:
        rows = [search.query.sequence, *(row for row in search.alignment()[:ALIGNMENT_ROWS] if row.strip("-"))]
        (scratch / "query").write_text("".join(f">row{i}\n{row}\n" for i, row in enumerate(rows)))
        options: list[object] = ["-in_msa" if len(rows) > 1 else "-query", scratch / "query"]
        # Hidden from the search itself, or they would enter the profile.
        if len(hidden := np.flatnonzero(search.library.mask(search.exclude))):
            (scratch / "hidden").write_text("".join(f"{alias(chain)}\n" for chain in hidden.tolist()))
            options += ["-negative_seqidlist", scratch / "hidden"]
        options += ["-num_iterations", ROUNDS, "-evalue", 10, "-outfmt", 5, "-num_threads", search.threads]
        # BLAST splits a database's path at spaces.
        return run(
            "psiblast", "-db", "library", *options, folder=database, timeout=search.resources.settings.server_deadline
        )
