"""SCOPe and CATH: their downloads, and their labels for a library's chains."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from foldjury.errors import FoldjuryError, InputError
from foldjury.library.format import Library
from foldjury.progress import progress_bar
from foldjury.settings import Settings

# Under each one's URL setting.
FILES = {
    "scope": {
        "structures": "pdbstyle/pdbstyle-sel-gs-bib-40-2.08.tgz",
        "domains": "parse/dir.cla.scope.2.08-stable.txt",
        "names": "parse/dir.des.scope.2.08-stable.txt",
    },
    "cath": {
        "structures": "non-redundant-data-sets/cath-dataset-nonredundant-S40.pdb.tgz",
        "domains": "cath-classification-data/cath-domain-list.txt",
    },
}
TITLES = {"scope": "SCOPe", "cath": "CATH"}


def download(url: str, folder: Path) -> Path:
    """Fetch a file once. An interrupted download goes on where it stopped, unless the file has changed."""
    path = folder / Path(urlsplit(url).path).name
    if path.exists():
        return path
    folder.mkdir(parents=True, exist_ok=True)
    part, validator = path.with_name(f"{path.name}.part"), path.with_name(f"{path.name}.validator")
    headers = {"Accept-Encoding": "identity"}
    if part.exists() and validator.exists():
        headers |= {"Range": f"bytes={part.stat().st_size}-", "If-Range": validator.read_text()}
    try:
        with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=60) as reply:
            if reply.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE and "Range" in headers:
                part.unlink()
                return download(url, folder)
            reply.raise_for_status()
            if reply.headers.get("Content-Type", "").startswith("text/html"):
                raise FoldjuryError(f"{url} gave a web page, not the file; it may have moved")
            tag = reply.headers.get("ETag", "W/")
            validator.write_text(reply.headers.get("Last-Modified", "") if tag.startswith("W/") else tag)
            size = int(reply.headers.get("Content-Length", 0)) or None
            resumed = reply.status_code == httpx.codes.PARTIAL_CONTENT
            with part.open("ab" if resumed else "wb") as file, progress_bar(path.name, size, "B") as advance:
                for chunk in reply.iter_raw():
                    advance(file.write(chunk))
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise FoldjuryError(f"{url} could not be downloaded: {cause}. Run the command again to resume") from error
    validator.unlink()
    return part.replace(path)


def fetch(settings: Settings, source: str, kind: str) -> Path:
    base = getattr(settings, f"{source}_url").rstrip("/")
    return download(f"{base}/{FILES[source][kind]}", settings.home / "downloads")


def _rows(path: Path, separator: str | None, width: int) -> Iterator[list[str]]:
    with path.open(encoding="utf-8", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if line.strip() and not line.startswith("#"):
                if len(fields := line.strip().split(separator)) < width:
                    raise InputError(
                        f"{path}, line {number}: expected {width} columns. Delete the file to fetch it again"
                    )
                yield fields


def _scope_domains(settings: Settings) -> Iterator[tuple[list[str], str]]:
    names = {row[2]: row[4] for row in _rows(fetch(settings, "scope", "names"), "\t", 5) if row[1] == "cf"}
    for domain, entry, regions, family, *_ in _rows(fetch(settings, "scope", "domains"), "\t", 4):
        chains = [f"{entry}_{region.partition(':')[0]}" for region in regions.split(",")]
        if not family.startswith("l."):  # the class of tags and other artefacts
            yield [domain, *chains], f"{family} {names.get('.'.join(family.split('.')[:2]), '')}".strip()


def _cath_domains(settings: Settings) -> Iterator[tuple[list[str], str]]:
    for domain, *levels in _rows(fetch(settings, "cath", "domains"), None, 5):
        yield [domain, f"{domain[:4]}_{domain[4:-2]}"], ".".join(levels[:4])


def labels_for(library: Library, source: str, settings: Settings) -> dict[str, str]:
    """By template id: a domain's class, or the classes of all the domains of a PDB chain."""
    found: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for names, label in (_scope_domains if source == "scope" else _cath_domains)(settings):
        for name in names:
            found[name][label] = None
    labels = {}
    for record in library.manifest["chains"]:
        if classes := found.get(record["id"]) or found.get(f"{record.get('entry')}_{record.get('chain')}"):
            labels[record["id"]] = ", ".join(classes)
    return labels
