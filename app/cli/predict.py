"""foldjury predict and foldjury replay"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foldjury.app.cli.common import (
    Exclude,
    LibraryName,
    Network,
    Out,
    Queries,
    Servers,
    Threads,
    Whole,
    complain,
    folder_names,
    predictor_for,
    usable_queries,
)
from foldjury.errors import FoldjuryError

if TYPE_CHECKING:
    from foldjury.prediction import Prediction

Complete = Annotated[
    int, typer.Option(min=0, help="How many of the best models to build in full; the rest stay as threaded.")
]
Html = Annotated[bool, typer.Option("--html", help="Also write report.html, which shows the result with no service.")]


def _write(prediction: "Prediction", folder: Path, complete: int, *, html: bool, bundle: bool) -> list[str]:
    """Gives what to tell the user."""
    from foldjury.files import replace_result

    result = prediction.result(complete)
    files = {name: text.encode() for name, text in result.files()}
    if html:
        from foldjury.app.pages.report import report

        files["report.html"] = report(prediction.query.name, files).encode()
    replace_result(folder, files | ({"bundle.npz": prediction.bundle()} if bundle else {}))
    sent = [f"the sequence was sent to {', '.join(hosts)}"] if (hosts := prediction.provenance.get("sent_to")) else []
    return [
        prediction.verdict,
        *sent,
        *(f"without {name}: {cause}" for name, cause in prediction.missing.items()),
        *prediction.notes,
    ]


def predict(
    queries: Queries,
    out: Out,
    exclude: Exclude = None,
    servers: Servers = None,
    network: Network = None,
    add: Annotated[
        list[Path] | None, typer.Option(help="An .hhr, BLAST XML or m8 result, or models, as one more server.")
    ] = None,
    library: LibraryName = None,
    database: Annotated[
        Path | None, typer.Option(help="A FASTA file to search for homologues.", exists=True, dir_okay=False)
    ] = None,
    complete: Complete = 5,
    whole: Whole = False,
    html: Html = False,
    bundle: Annotated[bool, typer.Option("--bundle", help="Also write bundle.npz, for `foldjury replay`.")] = False,
    threads: Threads = None,
) -> None:
    """Predict the structure of each sequence in a file."""
    valid, exclusions, bad = usable_queries(queries, exclude)

    from foldjury.consensus.networks import network_name
    from foldjury.servers.imported import imported_servers
    from foldjury.servers.registry import server_names
    from foldjury.threads import thread_map

    network, imported, _ = network_name(network), imported_servers(add or []), server_names(servers)
    out.mkdir(parents=True, exist_ok=True)
    predictor, at_once = predictor_for(len(valid), threads, library=library, sequence_database=database)
    chosen, folders, finished = (
        [*predictor.servers(servers), *imported],
        folder_names([query.name for query in valid]),
        [],
    )

    def run(i: int) -> bool:
        query, began = valid[i], time.perf_counter()
        try:
            prediction = predictor.predict(
                query, exclude=exclusions.get(query.name, ()), servers=chosen, network=network, whole=whole
            )
            verdict, *notes = _write(prediction, out / folders[i], complete, html=html, bundle=bundle)
        except FoldjuryError as error:
            complain(f"error: {query.name}: {error}")
            return False
        finally:
            finished.append(i)
        seconds = time.perf_counter() - began
        complain(f"[{len(finished)}/{len(valid)}] {out / folders[i]} ({seconds:.1f} s): {verdict}")
        for note in notes:
            complain(f"  {note}")
        return True

    if failed := bad + len(valid) - sum(thread_map(run, range(len(valid)), at_once)):
        raise FoldjuryError(f"{failed} of {bad + len(valid)} queries have no result")


def replay(
    bundle: Annotated[
        Path, typer.Argument(help="From `predict --bundle`, or from a job.", exists=True, dir_okay=False)
    ],
    out: Annotated[Path, typer.Option(help="Gets a folder named after the query.")],
    network: Annotated[str | None, typer.Option(help="See docs/consensus.md.", show_default="as before")] = None,
    complete: Complete = 5,
    html: Html = False,
    threads: Threads = None,
) -> None:
    """Rank a bundle's models again, with no server, no ESM-2 and no connection."""
    from foldjury.pipeline import Predictor

    prediction = Predictor(threads=threads).replay(bundle.read_bytes(), network)
    folder = out / folder_names([prediction.query.name or "query"])[0]
    complain(f"{folder}: {_write(prediction, folder, complete, html=html, bundle=False)[0]}")
