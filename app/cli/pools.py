"""foldjury rank and foldjury compare"""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from foldjury.app.cli.common import Threads, complain
from foldjury.errors import InputError
from foldjury.tables import tsv


def rank(
    sources: Annotated[
        list[Path], typer.Argument(help="Model files, folders, and zip or tar archives.", metavar="FOLDER_OR_FILES...")
    ],
    sequence: Annotated[
        Path | None, typer.Option(help="The target, as FASTA.", show_default="taken from the models")
    ] = None,
    chain: Annotated[str | None, typer.Option(help="The chain to rank, in models of a complex.")] = None,
    classic: Annotated[
        bool, typer.Option("--classic", help="By consensus alone, as the Pcons program does; faster.")
    ] = False,
    threads: Threads = None,
    format: Annotated[Literal["tsv", "json", "casp"], typer.Option(help="What is printed.")] = "tsv",
    qmode: Annotated[int, typer.Option(min=1, max=2, help="For casp: 1 for scores, 2 for errors by residue too.")] = 2,
    target: Annotated[
        str | None, typer.Option(help="For casp: the TARGET line.", show_default="the sequence's name")
    ] = None,
    author: Annotated[str, typer.Option(help="For casp: the AUTHOR line.")] = "Foldjury",
    matrix: Annotated[Path | None, typer.Option(help="Write every pair's similarity to this TSV file.")] = None,
    superposed: Annotated[
        Path | None, typer.Option(help="Write the models, superposed on the best, to this new folder.")
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Write the result as one page to this file.")] = None,
) -> None:
    """Rank a pool of models of one protein, by their consensus and their fit to what the sequence predicts."""
    from foldjury.pool import output, ranking
    from foldjury.structure.sequences import parse_query, read_text

    query = parse_query(read_text(sequence), sequence.stem) if sequence else None
    if superposed and superposed.exists() and any(superposed.iterdir()):
        raise InputError(f"{superposed} is not empty; the superposed models need a folder of their own")
    result = ranking.rank(
        sources, sequence=query.sequence if query else None, chain=chain, classic=classic, threads=threads
    )
    for message in [*(f"skipped {name}: {cause}" for name, cause in result.pool.skipped), *result.notes]:
        complain(message)
    if format == "casp":
        sys.stdout.write(output.as_casp(result, qmode, target or (query.name if query else "T0000"), author))
    else:
        sys.stdout.write(output.as_json(result) if format == "json" else output.as_tsv(result))
    if html:
        from foldjury.app.pages.report import report

        files = {name: text.encode() for name, text in output.files(result)}
        html.write_text(report(query.name if query else sources[0].name, files), "utf-8")
    if superposed:
        from foldjury.files import staged_folder

        # Staged, because the folder may lie inside one that is being read.
        with staged_folder(superposed.absolute()) as staging:
            for name, text in output.superposed(result):
                (staging / name).write_text(text, "utf-8")
    if matrix:
        with matrix.open("w", encoding="utf-8") as file:
            file.writelines(output.matrix_lines(result))


def compare(
    model: Path,
    reference: Annotated[Path, typer.Argument(help="Scores are normalised by its length.")],
    align: Annotated[bool, typer.Option("--align", help="Pair residues by structure, not by sequence.")] = False,
    chain: Annotated[str | None, typer.Option(help="The model's chain.")] = None,
    reference_chain: Annotated[str | None, typer.Option(help="The reference's chain.")] = None,
    format: Annotated[
        Literal["tsv", "json"], typer.Option(help="json adds scores by residue and the superposition.")
    ] = "tsv",
) -> None:
    """Compare a model with a reference: LGscore, LGscore2, TM-score, GDT_TS, MaxSub, lDDT and RMSD."""
    from foldjury.compare.report import compare_files

    found = compare_files(model, reference, align=align, model_chain=chain, reference_chain=reference_chain)
    fields: dict[str, object] = {"model": model.name, "reference": reference.name}
    fields |= {name: round(value, 4) if isinstance(value, float) else value for name, value in asdict(found).items()}
    if format == "json":
        print(json.dumps(fields))
    else:
        row = {name: value for name, value in fields.items() if not isinstance(value, list)}
        sys.stdout.write(tsv([row, row.values()]))
