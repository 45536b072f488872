"""A small record for each remote service, shared by all who call it: its rate limits and its circuit breaker."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock

from foldjury.files import staged_file


class Ledger(Protocol):
    def entry(self, name: str) -> AbstractContextManager[dict[str, Any]]:
        """The record, to change while nobody else can."""


class FileLedger:
    """For the processes of one machine."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @contextmanager
    def entry(self, name: str) -> Iterator[dict[str, Any]]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / f"{name}.lock"):
            path = self.folder / f"{name}.json"
            yield (record := json.loads(path.read_text()) if path.exists() else {})
            with staged_file(path) as staging:
                staging.write_text(json.dumps(record))
