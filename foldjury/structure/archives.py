"""The files inside folders, archives and gzip, whatever their names. Nothing is unpacked to disk."""

import gzip
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from foldjury.errors import InputError

DAMAGE = (OSError, EOFError, RuntimeError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


class InputFile(NamedTuple):
    name: str  # with '/' between folders
    data: bytes


class Skipped(NamedTuple):
    name: str
    cause: str


@dataclass
class Limits:
    """Sizes are in bytes, unpacked. One file that is too large is skipped; too many or too much in all is an error."""

    files: int = 20_000
    file_size: int = 500_000_000
    total_size: int = 20_000_000_000


def plain_name(name: str) -> str:
    """A file's name as it may stand in a template's or a server's id."""
    return re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII)


def _hidden(name: str) -> bool:
    return any((part.startswith(".") and part != "..") or part == "__MACOSX" for part in PurePosixPath(name).parts)


class _Reader:
    def __init__(self, limits: Limits) -> None:
        self.limits, self.files, self.size = limits, 0, 0

    def count(self, files: int, size: int) -> None:
        self.files, self.size = self.files + files, self.size + size
        if self.files > self.limits.files:
            raise InputError(f"the input holds over {self.limits.files:,} files")
        if self.size > self.limits.total_size:
            raise InputError(f"the input unpacks to over {self.limits.total_size // 10**6:,} MB")

    def member(self, name: str, file: IO[bytes]) -> InputFile | Skipped:
        data = file.read(self.limits.file_size + 1)
        if data.startswith(b"\x1f\x8b") and len(data) <= self.limits.file_size:
            try:
                data = gzip.GzipFile(fileobj=BytesIO(data)).read(self.limits.file_size + 1)
            except DAMAGE as error:
                return Skipped(name, f"the gzip file is damaged: {error}")
        self.count(0, len(data))
        if len(data) > self.limits.file_size:
            return Skipped(name, f"it unpacks to over {self.limits.file_size // 10**6:,} MB")
        return InputFile(name, data)

    def zip(self, name: str, file: IO[bytes]) -> Iterator[InputFile | Skipped]:
        with zipfile.ZipFile(file) as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir() and not _hidden(entry.filename)]
            self.count(len(entries), 0)
            for entry in entries:
                try:
                    with archive.open(entry) as content:
                        yield self.member(f"{name}/{entry.filename}", content)
                except DAMAGE as error:
                    yield Skipped(f"{name}/{entry.filename}", f"it cannot be unpacked: {error}")

    def tar(self, name: str, file: IO[bytes]) -> Iterator[InputFile | Skipped]:
        with tarfile.open(fileobj=file) as archive:
            for entry in archive:
                self.count(not entry.isdir(), 0)
                if entry.isdir() or _hidden(entry.name):
                    self.count(0, entry.size + tarfile.BLOCKSIZE)
                elif not entry.isfile() or (content := archive.extractfile(entry)) is None:
                    yield Skipped(f"{name}/{entry.name}", "links in archives are not followed")
                else:
                    self.count(0, max(0, entry.size - self.limits.file_size))
                    yield self.member(f"{name}/{entry.name}", content)

    def file(self, name: str, file: IO[bytes]) -> Iterator[InputFile | Skipped]:
        try:
            magic = file.read(262)
            file.seek(0)
            packed = magic.startswith((b"\x1f\x8b", b"BZh", b"\xfd7zXZ")) or magic.endswith(b"ustar")
            if magic.startswith(b"PK\x03\x04"):
                yield from self.zip(name, file)
            elif packed and tarfile.is_tarfile(file):
                yield from self.tar(name, file)
            else:
                self.count(1, 0)
                file.seek(0)
                yield self.member(name, file)
        except DAMAGE as error:
            yield Skipped(name, f"it is damaged or cut short: {error}")

    def path(self, path: Path) -> Iterator[InputFile | Skipped]:
        try:
            with path.open("rb") as file:
                # A pipe cannot be read twice.
                yield from self.file(
                    path.as_posix(), file if file.seekable() else BytesIO(file.read(self.limits.file_size + 1))
                )
        except OSError as error:
            yield Skipped(path.as_posix(), error.strerror or str(error))


def _files_in(folder: Path) -> Iterator[Path]:
    for root, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not _hidden(name))
        paths = (Path(root, name) for name in sorted(names) if not _hidden(name))
        yield from (path for path in paths if not path.is_fifo())


def read_files(
    sources: Iterable[str | Path | InputFile], limits: Limits | None = None
) -> Iterator[InputFile | Skipped]:
    reader, listed = _Reader(limits or Limits()), [s if isinstance(s, InputFile) else Path(s) for s in sources]
    for source in listed:
        if isinstance(source, Path) and not source.exists():
            raise InputError(f"{source} does not exist")
    for source in dict.fromkeys(listed):
        if isinstance(source, InputFile):
            yield from reader.file(source.name, BytesIO(source.data))
        else:
            for path in _files_in(source) if source.is_dir() else [source]:
                yield from reader.path(path)
