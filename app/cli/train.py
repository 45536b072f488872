"""foldjury train"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from foldjury.app.cli.common import Threads


class Step(StrEnum):
    """In the order in which they depend on each other."""

    SPLIT = "split"
    LGSCORE2 = "lgscore2"
    PROBE = "probe"
    DISTOGRAM = "distogram"
    TOWERS = "towers"
    STATISTICS = "statistics"
    JUDGES = "judges"
    CONSENSUS = "consensus"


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
    threads: Threads = None,
) -> None:
    """Train weights from the bundled library. An interrupted run resumes."""
    from foldjury.models.steps import STEPS
    from foldjury.models.workspace import CONSENSUS_TARGETS, Workspace
    from foldjury.settings import load_settings

    settings = load_settings()
    for step in Step:
        if step in (steps or [Step.CONSENSUS]):
            workspace = Workspace(settings, out or settings.home / "models", threads, targets or CONSENSUS_TARGETS)
            for work in STEPS[step]:
                work(workspace)
