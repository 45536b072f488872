"""foldjury benchmark"""

import sys
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from foldjury.app.cli.common import Exclude, LibraryName, Servers, Threads, complain
from foldjury.errors import InputError
from foldjury.tables import records_tsv


def benchmark(
    out: Annotated[Path, typer.Option(help="Gets the tables, the plot, and a cache from which a second run resumes.")],
    queries: Annotated[
        Path | None, typer.Argument(help="Sequences of known structure.", show_default="drawn from the library")
    ] = None,
    natives: Annotated[
        Path | None, typer.Option(help="A folder or archive with a structure named after each query.")
    ] = None,
    exclude: Exclude = None,
    tiers: Annotated[
        Path | None, typer.Option(help="A TSV file with columns id and tier, in place of easy and hard.")
    ] = None,
    secondary: Annotated[
        Path | None, typer.Option(help="The true H, E and C strings as FASTA.", show_default="from the structures")
    ] = None,
    draw: Annotated[int, typer.Option(min=1, help="How many targets to draw from the library.")] = 100,
    seed: Annotated[int, typer.Option(min=0, help="For the draw.")] = 0,
    servers: Servers = None,
    networks: Annotated[str | None, typer.Option(help="Comma-separated.", show_default="all")] = None,
    library: LibraryName = None,
    threads: Threads = None,
) -> None:
    """Measure each server and network on proteins of known structure."""
    from foldjury.benchmark import report
    from foldjury.benchmark.running import Outcome, run_target
    from foldjury.benchmark.targets import Target, draw_targets, read_targets
    from foldjury.consensus.networks import NETWORKS, network_name
    from foldjury.pipeline import Predictor
    from foldjury.progress import progress_bar
    from foldjury.secondary.consensus import DEFAULT
    from foldjury.secondary.members import MEMBERS
    from foldjury.settings import load_settings
    from foldjury.threads import available_cores, thread_map

    if bool(queries) != bool(natives) or (not queries and (exclude or tiers or secondary)):
        raise InputError("give both queries and --natives, or neither; --exclude, --tiers and --secondary go with them")
    predictor, cores = Predictor(load_settings(library=library), threads=1), threads or available_cores()
    chosen, juries = (
        predictor.servers(servers),
        [network_name(name) for name in networks.split(",")] if networks else list(NETWORKS),
    )
    if queries and natives:
        records = list(read_targets(queries, natives, exclude, tiers, secondary))
    else:
        templates = predictor.resources.library()
        # Of the bundled chains, only these are new to the shipped weights.
        held_out = files("foldjury.models").joinpath("data/held_out_chains.txt").read_text().split()
        records = list(draw_targets(templates, draw, held_out if templates.name == "bundled" else None, seed))
    for record in records:
        if isinstance(record, InputError):
            complain(f"skipped {record}")
    if not (targets := [record for record in records if isinstance(record, Target)]):
        raise InputError("there is no target to measure")
    predictor.load(cores)
    with progress_bar("Targets", len(targets)) as advance:

        def run(target: Target) -> Outcome:
            outcome = run_target(predictor, target, chosen, juries, out / "cache")
            advance(1)
            return outcome

        outcomes = thread_map(run, targets, cores)
    for server, cause in sorted({pair for outcome in outcomes for pair in outcome.missing.items()}):
        complain(f"{server} scores zero where it failed: {cause}")
    out.mkdir(parents=True, exist_ok=True)
    for name, rows in (
        ("targets.tsv", list(report.by_target(outcomes))),
        ("secondary.tsv", list(report.secondary_summary([each.secondary for each in outcomes], MEMBERS, DEFAULT))),
        ("summary.tsv", list(report.summary(outcomes))),
    ):
        (out / name).write_text(text := records_tsv(list(rows[0]) if rows else [], rows), "utf-8")
    report.plot(outcomes, out / "correct_against_incorrect.png")
    sys.stdout.write(text)
