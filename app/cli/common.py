"""Options and messages that several commands share."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from foldjury.errors import InputError

if TYPE_CHECKING:
    from foldjury.pipeline import Predictor
    from foldjury.structure.query import Query

MAX_FOLDER_BYTES = 200
MAX_AT_ONCE = 4  # bounds memory, and beyond it the queries wait for the GIL

Queries = Annotated[Path, typer.Argument(help="FASTA, a bare sequence, or an alignment whose first row is the query.")]
Out = Annotated[Path, typer.Option(help="Gets a folder for each query.")]
Exclude = Annotated[Path | None, typer.Option(help="Lines of 'query id<TAB>template id' to hide.")]
Network = Annotated[
    str | None,
    typer.Option(
        help="evidence, graded, nn-score, nn-all, nn-combined, nn-noscore or nn-model.", show_default="evidence"
    ),
]
Whole = Annotated[
    bool, typer.Option("--whole", help="Keep each query in one piece: trim no ends, and search no domains apart.")
]
Threads = Annotated[int | None, typer.Option(min=1, max=1024, help="Cores to use.", show_default="all")]
Servers = Annotated[
    str | None, typer.Option(help="Comma-separated; 'local' stands for the eight local ones.", show_default="local")
]
LibraryName = Annotated[
    str | None, typer.Option("--library", help="The template library.", show_default="the selected one")
]


def complain(message: str) -> None:
    """To standard error, with any control characters from the user's files made harmless."""
    print(re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", message), file=sys.stderr)


def folder_names(names: list[str]) -> list[str]:
    """A different folder for each query, also where the file system ignores case."""
    safe = [
        re.sub(r"^\.|[/\\\x00-\x1f]", "_", name).encode()[:MAX_FOLDER_BYTES].decode(errors="ignore") for name in names
    ]
    reserved, taken, folders = {name.casefold() for name in safe}, set[str](), []
    for name in safe:
        folder, copy = name, 1
        while folder.casefold() in taken or (copy > 1 and folder.casefold() in reserved):
            copy += 1
            folder = f"{name}_{copy}"
        taken.add(folder.casefold())
        folders.append(folder)
    return folders


def usable_queries(queries: Path, exclude: Path | None) -> tuple[list["Query"], dict[str, set[str]], int]:
    """The good records, what to hide from each, and how many were bad. Those have been reported."""
    from foldjury.structure.sequences import read_exclusions, read_queries

    records, exclusions = read_queries(queries), read_exclusions(exclude) if exclude else {}
    valid = [record for record in records if not isinstance(record, InputError)]
    for record in records:
        if isinstance(record, InputError):
            complain(f"error: {record}")
    if not valid:
        raise typer.Exit(1)
    if exclusions and not any(query.name in exclusions for query in valid):
        complain(f"warning: no line of {exclude} names one of these queries, so nothing is hidden")
    return valid, exclusions, len(records) - len(valid)


def predictor_for(queries: int, threads: int | None, **settings: Any) -> tuple["Predictor", int]:
    """Loaded, and with how many queries to run at once: one to each core is faster than every core on each."""
    from foldjury.pipeline import Predictor
    from foldjury.settings import load_settings
    from foldjury.threads import available_cores

    cores = threads or available_cores()
    at_once = min(cores, queries, MAX_AT_ONCE)
    predictor = Predictor(load_settings(**settings), cores // at_once)
    predictor.load(cores)
    return predictor, at_once
