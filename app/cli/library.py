"""foldjury library"""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from foldjury.app.cli.common import complain
from foldjury.errors import InputError
from foldjury.tables import records_tsv, tsv

app = typer.Typer(no_args_is_help=True, help="Build, extend, list, verify and select template libraries.")
Classification = Literal["scope", "cath"]
Sources = Annotated[list[Path] | None, typer.Argument(help="PDB or mmCIF files, folders and archives.")]
Download = Annotated[
    Classification | None, typer.Option(help="Also take the domains, at 40% identity, of SCOPe or CATH.")
]
Alignments = Annotated[
    Path | None,
    typer.Option(help="A folder of alignments named by template id, for the profiles.", exists=True, file_okay=False),
]
Name = Annotated[str | None, typer.Argument(show_default="the selected one")]


def _build(
    name: str, sources: list[Path], base: str | None, download: Classification | None, alignments: Path | None
) -> None:
    from foldjury.library import catalogue
    from foldjury.library.annotation import Annotator
    from foldjury.library.building import Builder
    from foldjury.library.classifications import fetch
    from foldjury.pipeline import Predictor
    from foldjury.progress import progress_bar
    from foldjury.settings import load_settings

    if not sources and not download:
        raise InputError("give structure files, a folder or an archive, or --download")
    predictor = Predictor(settings := load_settings(library=name))
    parent = catalogue.open_library(settings.home, base) if base else None
    sources = [*sources, *([fetch(settings, download, "structures")] if download else [])]
    builder = Builder(
        Annotator(predictor.resources.weights), lambda s: complain(f"skipped {s.name}: {s.cause}"), alignments
    )
    with progress_bar("Reading chains", None) as advance:
        library = catalogue.publish(settings.home, name, builder.parts(sources, parent, advance), parent)
    if download:
        label(download, name)
    predictor.resources.index()
    catalogue.prune_cache(settings.home)
    print(f"Library '{name}' has {len(library):,} chains, {builder.added:,} of them new. Use it with --library {name}")


@app.command()
def build(
    name: str,
    sources: Sources = None,
    base: Annotated[
        str | None, typer.Option("--from", help="Start from a copy of this library, such as 'bundled'.")
    ] = None,
    download: Download = None,
    alignments: Alignments = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a library of this name.")] = False,
) -> None:
    """Make a library from structure files."""
    from foldjury.library.catalogue import BUNDLED, library_names
    from foldjury.settings import load_settings

    if name != BUNDLED and name in library_names(load_settings().home) and not replace:
        raise InputError(f"library '{name}' exists: add to it with 'extend', or pass --replace")
    _build(name, sources or [], base, download, alignments)


@app.command()
def extend(name: str, sources: Sources = None, download: Download = None, alignments: Alignments = None) -> None:
    """Add structures to a library."""
    _build(name, sources or [], name, download, alignments)


@app.command()
def label(source: Classification, name: Name = None) -> None:
    """Add SCOPe's or CATH's classification to a library's chains."""
    from foldjury.library.catalogue import open_library, save_labels
    from foldjury.library.classifications import TITLES, labels_for
    from foldjury.settings import load_settings

    settings = load_settings(library=name)
    library = open_library(settings.home, settings.library)
    labels = labels_for(library, source, settings)
    save_labels(settings.home, library.name, library.labels | {TITLES[source]: labels})
    print(f"{len(labels):,} of the {len(library):,} chains of '{library.name}' have a {TITLES[source]} label")


@app.command("list")
def list_libraries(
    name: Annotated[str | None, typer.Argument(help="List this library's chains instead.")] = None,
) -> None:
    """List the libraries, or one library's chains."""
    from foldjury.library.catalogue import describe_libraries, open_library
    from foldjury.settings import load_settings

    settings = load_settings()
    if name:
        library, columns = open_library(settings.home, name), ("title", "classification", "url")
        described = (library.describe(chain) for chain in range(len(library)))
        rows = [
            [id_, n, *map(d.get, columns)] for id_, n, d in zip(library.ids, library.lengths, described, strict=True)
        ]
        sys.stdout.write(tsv([["template", "length", *columns], *rows]))
        return
    libraries = describe_libraries(settings.home, settings.library)
    sys.stdout.write(records_tsv(list(libraries[0]), libraries))


@app.command()
def verify(name: Name = None) -> None:
    """Check a library's files against the checksum made when it was built."""
    from foldjury.library import catalogue
    from foldjury.settings import load_settings

    settings = load_settings(library=name)
    catalogue.verify(library := catalogue.open_library(settings.home, settings.library))
    print(f"Library '{library.name}' is whole: {len(library):,} chains")


@app.command()
def select(name: str) -> None:
    """Make a library the default. A running service takes it up when it is restarted."""
    from foldjury.library import catalogue
    from foldjury.settings import load_settings

    catalogue.select(load_settings().home, name)


@app.command()
def bundle(
    structure_db: Annotated[Path, typer.Argument(help="structure_db.dat of Debian's promod3-data.")],
    out: Annotated[Path, typer.Option(help="The folder to write.")] = Path("foldjury/library/bundled"),
) -> None:
    """Rebuild the bundled library's files (for developers)."""
    from foldjury.library.bundle import build_bundle

    print(f"{build_bundle(structure_db, out):,} chains are in {out}")
