"""The libraries on this machine.

libraries/NAME/ holds the library in a folder named by its digest, a file `current` that names that folder, and
`labels.json`. Replacing `current` is the one step that publishes a build. libraries/selected names the default.
"""

import json
import re
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock, Timeout

from foldjury.errors import FoldjuryError, InputError
from foldjury.files import staged_file
from foldjury.library.bundle import open_bundled
from foldjury.library.format import Library, Part, checksum, write_library

BUNDLED = "bundled"
LABELS_FORMAT = 1


def _folder(home: Path, name: str) -> Path:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII) or name.lower() == "selected":
        raise InputError(f"{name!r} cannot name a library: use letters, digits, '.', '_' and '-'")
    return home / "libraries" / name


def _write(path: Path, text: str) -> None:
    with staged_file(path) as staging:
        staging.write_text(text, "utf-8")


def library_names(home: Path) -> list[str]:
    return [BUNDLED, *sorted(path.parent.name for path in home.glob("libraries/*/current"))]


def selected(home: Path) -> str:
    path = home / "libraries" / "selected"
    return path.read_text("utf-8") if path.exists() else BUNDLED


def select(home: Path, name: str) -> None:
    _write(home / "libraries" / "selected", open_library(home, name).name)


def open_library(home: Path, name: str | None = None) -> Library:
    """By default the selected one."""
    name = name or selected(home)
    if name not in library_names(home):
        raise InputError(f"there is no library {name!r}; choose from {', '.join(library_names(home))}")
    folder = _folder(home, name)
    library = open_bundled(home) if name == BUNDLED else Library.open(folder / (folder / "current").read_text(), name)
    labels = folder / "labels.json"
    return replace(library, labels=json.loads(labels.read_text("utf-8"))["labels"]) if labels.exists() else library


def describe_libraries(home: Path, default: str | None) -> list[dict[str, Any]]:
    return [
        {
            "library": library.name,
            "chains": len(library),
            "residues": len(library.sequence),
            "digest": library.digest,
            "labels": ",".join(library.labels),
            "selected": "yes" * (library.name == (default or selected(home))),
            "bytes": sum(path.stat().st_size for path in library.folder.iterdir()),
        }
        for library in (open_library(home, name) for name in library_names(home))
    ]


def save_labels(home: Path, name: str, labels: dict[str, dict[str, str]]) -> None:
    _write(_folder(home, name) / "labels.json", json.dumps({"format": LABELS_FORMAT, "labels": labels}))


def publish(home: Path, name: str, parts: Iterable[Part], base: Library | None = None) -> Library:
    """Write a library under `name`. Until it is complete, any library of that name stays as it is."""
    if name.lower() == BUNDLED:
        raise InputError(f"the bundled library is not changed; build another with --from {BUNDLED}")
    folder = _folder(home, name)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / "lock", timeout=0), TemporaryDirectory(dir=folder) as scratch:
            (staging := Path(scratch, "library")).mkdir()
            digest = write_library(staging, parts, base=base and base.digest)["digest"]
            if (folder / digest).exists():  # the same build again, perhaps to repair it
                for path in staging.iterdir():
                    path.replace(folder / digest / path.name)
            else:
                staging.rename(folder / digest)
            if base and base.labels:
                save_labels(home, name, base.labels)
            _write(folder / "current", digest)
            for old in folder.iterdir():
                if old.is_dir() and old.name not in (digest, Path(scratch).name):
                    shutil.rmtree(old, ignore_errors=True)
    except Timeout as error:
        raise FoldjuryError(f"another process is building library '{name}'") from error
    return open_library(home, name)


def prune_cache(home: Path) -> None:
    """Remove what was derived from libraries that have since been replaced."""
    digests = {open_bundled(home).digest, *(path.read_text() for path in home.glob("libraries/*/current"))}
    for kind in ("index", "export"):
        for derived in (home / "cache").glob(f"{kind}-*"):
            if derived.name.split("-")[1] not in digests:
                shutil.rmtree(derived, ignore_errors=True)


def verify(library: Library) -> None:
    if checksum(library.folder, library.manifest["chains"]) != library.manifest["checksum"]:
        remedy = "delete that folder, and it is unpacked again" if library.name == BUNDLED else "build it again"
        raise FoldjuryError(f"library '{library.name}' in {library.folder} has changed since it was built: {remedy}")
