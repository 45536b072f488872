"""The command line. A command imports what it needs when it runs, so that none waits for another's libraries."""

import atexit
import gc
import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from foldjury.app.cli import benchmark, library, pools, predict, secondary, serve, submit, train
from foldjury.app.cli.common import complain
from foldjury.errors import FoldjuryError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    *(predict.predict, pools.rank, pools.compare, secondary.secondary, predict.replay),
    *(serve.serve, serve.worker, submit.submit, serve.backup, benchmark.benchmark, train.train),
):
    app.command()(command)
app.add_typer(library.app, name="library")
app.add_typer(serve.keys, name="keys")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(version("foldjury"))
        raise typer.Exit


@app.callback()
def foldjury(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """A fold-recognition metaserver: a protein sequence in, ranked PDB models out."""


def main() -> None:
    # PyTorch's threads otherwise spin between operations, which is very slow on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Collecting among the objects that Numba and PyTorch import costs a quarter of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app()
    except (FoldjuryError, OSError) as error:
        complain(f"error: {error}")
        sys.exit(1)
