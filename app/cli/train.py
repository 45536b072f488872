"""foldjury train"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from foldjury.app.cli.common import Servers, Threads
from foldjury.errors import InputError


class Step(StrEnum):
    """In the order in which they depend on each other."""

    SPLIT = "split"
    LGSCORE2 = "lgscore2"
    STEREOCHEMISTRY = "stereochemistry"
    PROBE = "probe"
    DISTOGRAM = "distogram"
    TOWERS = "towers"
    STATISTICS = "statistics"
    JUDGES = "judges"
    FOLDING = "folding"
    SECONDARY = "secondary"
    NATURAL = "natural"
    CONSENSUS = "consensus"
    VALIDATION = "validation"
    EXPERIMENTS = "experiments"


def train(
    steps: Annotated[
        list[Step] | None, typer.Argument(help="What to train; see docs/training.md.", show_default="consensus")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The folder for the weights.", show_default="FOLDJURY_HOME/models")
    ] = None,
    targets: Annotated[
        int | None, typer.Option(min=8, max=2000, help="For the consensus.", show_default="as shipped")
    ] = None,
    servers: Servers = None,
    library: Annotated[str, typer.Option(help="For the consensus: the library to draw targets from.")] = "bundled",
    threads: Threads = None,
) -> None:
    """Train weights. An interrupted run resumes."""
    from foldjury.models.steps import STEPS
    from foldjury.models.workspace import CONSENSUS_TARGETS, Workspace
    from foldjury.settings import load_settings

    settings = load_settings()
    steps = steps or [Step.CONSENSUS]
    if (servers or library != "bundled") and not set(steps) <= {Step.CONSENSUS, Step.VALIDATION}:
        raise InputError("--servers and --library are for the steps consensus and validation")
    for step in Step:
        if step in steps:
            folder = out or settings.home / "models"
            workspace = Workspace(settings, folder, threads, targets or CONSENSUS_TARGETS, servers, library)
            for work in STEPS[step]:
                work(workspace)
