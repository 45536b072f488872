"""What the servers that run a program share."""

import re
import shutil
import subprocess
from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar

from foldjury.errors import FoldjuryError, UnavailableError
from foldjury.files import staged_folder
from foldjury.library.format import Library
from foldjury.servers.base import MAX_HITS, Hit, Server
from foldjury.servers.placing import place
from foldjury.servers.search import Search
from foldjury.structure.reports import parse_report


def alias(chain: int) -> str:
    """The programs shorten or reinterpret ids, so they see a chain by its number."""
    return f"t{chain}"


def write_sequences(library: Library, path: Path) -> Path:
    path.write_text("".join(f">{alias(chain)}\n{library.letters(chain)}\n" for chain in range(len(library))))
    return path


def run(*command: object, folder: Path | None = None, timeout: float | None = None) -> str:
    try:
        done = subprocess.run(
            list(map(str, command)), capture_output=True, text=True, errors="replace", cwd=folder, timeout=timeout
        )
    except subprocess.TimeoutExpired as error:
        raise FoldjuryError(f"{command[0]} gave no answer within {timeout:g} s") from error
    if done.returncode:
        raise FoldjuryError(
            f"{command[0]} ended with status {done.returncode}: {(done.stderr or done.stdout).strip()[-300:]}"
        )
    return done.stdout


class ProgramServer(Server):
    version_command: ClassVar[tuple[str, str]]
    searches_parts = True

    def __init__(self) -> None:
        self.installed = shutil.which(self.version_command[0]) is not None
        banner = subprocess.run(self.version_command, capture_output=True, text=True).stdout if self.installed else ""
        self.version = "-".join(["1", *re.findall(r"\d[\w.+-]+", banner)[:1]])

    @abstractmethod
    def export(self, library: Library, folder: Path) -> None:
        """Write the library as the program's database."""

    @abstractmethod
    def report(self, search: Search, database: Path, scratch: Path, count: int) -> str:
        """The program's output for its best `count` hits."""

    def database(self, search: Search) -> Path:
        if not self.installed:
            raise UnavailableError(f"the program {self.version_command[0]} is not installed")
        folder = search.resources.settings.home / "cache" / f"export-{search.library.digest}-{self.name}-{self.version}"
        if not folder.exists():
            with staged_folder(folder) as staging:
                self.export(search.library, staging)
        return folder

    def search(self, search: Search) -> list[Hit]:
        database, count = self.database(search), 3 * MAX_HITS + len(search.library) - len(search.chains)
        with TemporaryDirectory() as scratch:
            reported = parse_report(self.report(search, database, Path(scratch), count))
        return place(
            search, [replace(r, template=search.library.ids[int(r.template[1:])]) for r in reported], self.name
        )
