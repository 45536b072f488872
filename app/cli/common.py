"""Options and messages that several commands share."""

import re
import sys
from typing import Annotated

import typer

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
