"""foldjury secondary"""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from foldjury.app.cli.common import Exclude, LibraryName, Queries, Threads, predictor_for, usable_queries
from foldjury.errors import FoldjuryError, InputError

if TYPE_CHECKING:
    from foldjury.secondary.consensus import Secondary


def secondary(
    queries: Queries,
    exclude: Exclude = None,
    format: Annotated[Literal["fasta", "ss2", "json"], typer.Option(help="What is printed.")] = "fasta",
    method: Annotated[
        str | None,
        typer.Option(
            help="A member or a combiner; 'sequence' is the default less the templates' votes, and is faster.",
            show_default="consensus",
        ),
    ] = None,
    add: Annotated[
        list[Path] | None, typer.Option(help="A prediction made elsewhere to combine with: .ss2, .horiz or H/E/C.")
    ] = None,
    only_given: Annotated[bool, typer.Option("--only-given", help="Combine those without Foldjury's own.")] = False,
    library: LibraryName = None,
    threads: Threads = None,
) -> None:
    """Predict helix, strand and coil."""
    from foldjury.secondary.consensus import method_name
    from foldjury.secondary.files import as_fasta, as_record, as_ss2, combine_outside
    from foldjury.structure.sequences import read_text
    from foldjury.threads import thread_map

    valid, exclusions, failed = usable_queries(queries, exclude)
    given = [(str(path), read_text(path)) for path in add or ()]
    if (given and len(valid) + failed > 1) or (only_given and not given):
        raise InputError("--add goes with one query, and --only-given with --add")
    found: list[Secondary] = [combine_outside(valid[0].sequence, given, method)] if given else []
    if not only_given:
        method = method if given else method_name(method)
        predictor, at_once = predictor_for(len(valid), threads, library=library)
        found = thread_map(
            lambda q: predictor.secondary(q, method=method, exclude=exclusions.get(q.name, ()), given=given),
            valid,
            at_once,
        )
    records = [
        {"name": query.name, "sequence": query.sequence, **as_record(each)}
        for query, each in zip(valid, found, strict=True)
    ]
    if format == "json":
        print(json.dumps(records))
    else:
        sys.stdout.writelines(
            as_ss2(r["sequence"], r) if format == "ss2" else as_fasta(r["name"], r["states"]) for r in records
        )
    if failed:
        raise FoldjuryError(f"{failed} of {failed + len(valid)} queries have no result")
