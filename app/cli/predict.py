"""foldjury predict"""

import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foldjury.app.cli.common import LibraryName, Servers, Threads, complain
from foldjury.errors import FoldjuryError, InputError

if TYPE_CHECKING:
    from foldjury.prediction import Prediction

MAX_FOLDER_BYTES = 200
MAX_AT_ONCE = 4  # bounds memory, and beyond it the queries wait for the GIL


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


def _outcome(prediction: "Prediction") -> str:
    if not prediction.models:
        return "no models"
    best = prediction.models[0]
    quality = ", ".join(f"{name} {value:.2f}" for name, value in best.quality.items())
    return f"{len(prediction.models)} models; the best is on {best.hit.template.id} ({quality})"


def predict(
    queries: Annotated[
        Path, typer.Argument(help="FASTA, a bare sequence, or an alignment whose first row is the query.")
    ],
    out: Annotated[Path, typer.Option(help="Gets a folder for each query.")],
    exclude: Annotated[Path | None, typer.Option(help="Lines of 'query id<TAB>template id' to hide.")] = None,
    servers: Servers = None,
    network: Annotated[str | None, typer.Option(help="graded or nn-model.", show_default="graded")] = None,
    add: Annotated[
        list[Path] | None, typer.Option(help="An .hhr, BLAST XML or m8 result, or models, as one more server.")
    ] = None,
    library: LibraryName = None,
    database: Annotated[
        Path | None, typer.Option(help="A FASTA file to search for homologues.", exists=True, dir_okay=False)
    ] = None,
    threads: Threads = None,
) -> None:
    """Predict the structure of each sequence in a file."""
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

    from foldjury.consensus.networks import network_name
    from foldjury.pipeline import Predictor
    from foldjury.servers.imported import imported_servers
    from foldjury.settings import load_settings
    from foldjury.threads import available_cores, thread_map

    # A query to each core is faster than every core on each query.
    cores = threads or available_cores()
    at_once = min(cores, len(valid), MAX_AT_ONCE)
    predictor = Predictor(load_settings(library=library, sequence_database=database), cores // at_once)
    chosen, network = [*predictor.servers(servers), *imported_servers(add or [])], network_name(network)
    out.mkdir(parents=True, exist_ok=True)
    predictor.load(cores)
    folders, finished = folder_names([query.name for query in valid]), []

    def run(i: int) -> bool:
        query, began = valid[i], time.perf_counter()
        try:
            prediction = predictor.predict(
                query, exclude=exclusions.get(query.name, ()), servers=chosen, network=network
            )
            prediction.write(out / folders[i])
        except FoldjuryError as error:
            complain(f"error: {query.name}: {error}")
            return False
        finally:
            finished.append(i)
        seconds = time.perf_counter() - began
        complain(f"[{len(finished)}/{len(valid)}] {out / folders[i]}: {_outcome(prediction)}, {seconds:.1f} s")
        for note in [*(f"without {name}: {cause}" for name, cause in prediction.missing.items()), *prediction.notes]:
            complain(f"  {note}")
        return True

    if failed := len(records) - sum(thread_map(run, range(len(valid)), at_once)):
        raise FoldjuryError(f"{failed} of {len(records)} queries have no result")
