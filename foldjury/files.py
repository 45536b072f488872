"""Writing that an interruption cannot leave half done."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
