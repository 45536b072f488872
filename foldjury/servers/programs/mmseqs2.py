"""MMseqs2 at its highest sensitivity, against the library's sequences."""

from pathlib import Path

from foldjury.library.format import Library
from foldjury.servers.programs.base import ProgramServer, run, write_sequences
from foldjury.servers.search import Search

COLUMNS = "query,target,fident,alnlen,mismatch,gapopen,qstart,qend,tstart,tend,evalue,bits,qaln,taln"


class MMseqs2(ProgramServer):
    version_command = ("mmseqs", "version")

    def export(self, library: Library, folder: Path) -> None:
        run("mmseqs", "createdb", write_sequences(library, folder / "library.fasta"), folder / "library", "--dbtype", 1)

    def report(self, search: Search, database: Path, scratch: Path, count: int) -> str:
        (scratch / "query.fasta").write_text(f">q\n{search.query.sequence}\n")
        files = "query.fasta", database / "library", "hits.m8", "tmp"
        options = (
            "-s",
            7.5,
            "-e",
            10,
            "--max-seqs",
            300 + count,
            "--format-output",
            COLUMNS,
            "--threads",
            search.threads,
        )
        run(
            "mmseqs", "easy-search", *files, *options, folder=scratch, timeout=search.resources.settings.server_deadline
        )
        return (scratch / "hits.m8").read_text()
