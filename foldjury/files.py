"""Writing that an interruption cannot leave half done, and that harms nobody else's files."""

import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foldjury.errors import FoldjuryError

OPTIONAL_FILE = re.compile(r"(domain_\d+/)?((model|threaded)_\d\d+\.(pdb|cif)|models\.ts|ranking\.tsv|report\.html)")


@contextmanager
def staged_folder(folder: Path) -> Iterator[Path]:
    """A folder to fill, which then becomes `folder`. If another process gets there first, its folder is kept."""
    staging = folder.with_name(f".staging-{uuid.uuid4().hex}")
    staging.mkdir(parents=True)
    try:
        yield staging
        try:
            staging.rename(folder)
        except OSError:
            if not folder.is_dir():
                raise
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """A file to write, which then replaces `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staging = path.with_name(f".staging-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield staging
        staging.replace(path)
    finally:
        staging.unlink(missing_ok=True)


def replace_result(folder: Path, files: dict[str, bytes]) -> None:
    """Write a prediction's files in place of an earlier one's. Files that Foldjury did not write are left."""
    if strange := [name for name in files if not re.fullmatch(r"(domain_\d+/)?\w+\.\w+", name)]:
        raise FoldjuryError(f"{strange[0]!r} is not the name of a result's file")
    for path in [*folder.glob("*"), *folder.glob("domain_*/*")]:
        name = path.relative_to(folder).as_posix()
        if OPTIONAL_FILE.fullmatch(name) and name not in files:
            head = path.read_bytes()[:2000]
            if b"FOLDJURY" in head.upper() or head.startswith(b"rank\tfile\tserver\t"):
                path.unlink()
    # The ranking comes first among the files and is written last, so that it never names a missing model.
    for name, data in reversed(files.items()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    for path in folder.glob("domain_[0-9]*"):
        if path.is_dir() and not any(path.iterdir()):
            path.rmdir()
