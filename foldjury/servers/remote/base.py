"""What the remote servers share: the circuit breaker, and the templates that the library lacks."""

import re
import time
import zlib
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ClassVar

import httpx
import numpy as np

from foldjury.errors import FoldjuryError, without_sequences
from foldjury.files import staged_file
from foldjury.library.format import canonical_id
from foldjury.servers.base import Hit, Server, Template
from foldjury.servers.imported import model_hit
from foldjury.servers.placing import Structures, place
from foldjury.servers.remote.client import MAX_REPLY, Client, Limit, ServiceError
from foldjury.servers.search import Search
from foldjury.settings import Settings
from foldjury.structure.archives import InputFile, Limits, Skipped, plain_name, read_files
from foldjury.structure.coordinates import breaks, protein_chains, read_entry
from foldjury.structure.reports import Reported

FAILURES, REST = 3, 300.0  # so many in a row open the circuit, for so many seconds
UNPACKED = Limits(files=100, file_size=MAX_REPLY, total_size=2 * MAX_REPLY)


def unpack(name: str, data: bytes) -> dict[str, bytes]:
    """The files of an archive, or the one file, gzipped or not."""
    files = {}
    for file in read_files([InputFile(name, data)], UNPACKED):
        if isinstance(file, Skipped):
            raise ValueError(file.cause)
        files[file.name.rpartition("/")[2]] = file.data
    return files


def token(text: object) -> str:
    """An id from a reply, for use in a URL."""
    if not re.fullmatch(r"[\w-]{1,200}", str(text), re.ASCII):
        raise ValueError("its id is not one")
    return str(text)


def _trim_cache(folder: Path, megabytes: int) -> None:
    with suppress(FileNotFoundError):  # another process may be at it too
        files, total = sorted(folder.glob("*.cif.gz"), key=lambda path: -path.stat().st_mtime), 0
        for path in files:
            if (total := total + path.stat().st_size) > megabytes * 10**6:
                path.unlink()


class RemoteServer(Server):
    version, remote = "1", True
    setting: ClassVar[str]  # that holds its address
    limits: ClassVar[Sequence[Limit]] = (Limit(1.0),)  # where none is published
    lengths: ClassVar[range] = range(1, 10_000)
    health: ClassVar[str | None] = None  # a path that shows that it is up; without one, a probe is a search

    @abstractmethod
    def ask(self, client: Client, search: Search) -> list[Hit]:
        """A reply that is not as expected may raise what it likes."""

    def address(self, settings: Settings) -> str | None:
        return getattr(settings, self.setting)

    def client(self, search: Search, deadline: float, setting: str | None = None, name: str | None = None) -> Client:
        settings, setting = search.resources.settings, setting or self.setting
        if not (url := getattr(settings, setting)):
            raise FoldjuryError(f"FOLDJURY_{setting.upper()} is not set")
        # A public service's limits are not the operator's to relax.
        pace = max(settings.remote_pace, url == Settings.model_fields[setting].default)
        return Client(search, name or self.name, url, (Limit(0.1),) if name else self.limits, deadline, pace)

    @contextmanager
    def _guarded(self, search: Search, *, probing: bool = False) -> Iterator[Client]:
        ledger, settings = search.resources.ledger, search.resources.settings
        client = self.client(search, time.monotonic() + settings.remote_deadline)
        with ledger.entry(self.name) as record:
            rest, cause = record.get("open_until", 0) - time.time(), record.get("cause")
        if rest > 0 and not probing:
            raise FoldjuryError(f"it keeps failing, and is left alone for {rest:.0f} s more. The last cause: {cause}")
        try:
            try:
                yield client
            except (ValueError, LookupError, TypeError, AttributeError, httpx.InvalidURL, zlib.error) as error:
                detail = without_sequences(f"{type(error).__name__}: {error}")[:200]
                raise ServiceError(
                    f"{client.host} sent a reply that is cut short or not as expected ({detail})"
                ) from error
        except ServiceError as error:
            with ledger.entry(self.name) as record:
                record["failures"], record["cause"] = record.get("failures", 0) + 1, str(error)
                if record["failures"] >= FAILURES:
                    record["open_until"] = time.time() + REST
            raise
        with ledger.entry(self.name) as record:
            record |= {"failures": 0, "open_until": 0}

    def search(self, search: Search) -> list[Hit]:
        if len(search.query.sequence) not in self.lengths:
            raise FoldjuryError(f"it takes {self.lengths[0]} to {self.lengths[-1]:,} residues")
        with self._guarded(search) as client:
            return self.ask(client, search)

    def probe(self, search: Search) -> None:
        """Even while the circuit is open, which an answer closes."""
        with self._guarded(search, probing=True) as client:
            client.deadline = min(client.deadline, time.monotonic() + 300)
            if self.health:
                client.request("GET", self.health)
            else:
                self.ask(client, search)

    def _structures(self, search: Search, deadline: float, template: str) -> Structures:
        """The chains of a PDB entry, the one that is named first."""
        if not (named := re.fullmatch(r"(\d[a-z0-9]{3})(?:_(\w+))?", canonical_id(template))):
            return []
        (entry, wanted), settings = named.groups(), search.resources.settings
        path = settings.home / "cache" / "templates" / f"{entry}.cif.gz"
        try:
            if fetched := not path.exists():
                archive = self.client(search, deadline, "pdb_url", "pdb")
                data = archive.request("GET", f"/{entry[1:3]}/{path.name}", allow=[404]).content
            else:
                data = path.read_bytes()
                path.touch()
            [text] = unpack(path.name, data).values()
            chains = protein_chains((parsed := read_entry(text)).models[0])
        except ValueError:  # withdrawn, or damaged: one template must not cost the others
            return []
        if fetched:
            with staged_file(path) as staging:
                staging.write_bytes(data)
            _trim_cache(path.parent, settings.cache_megabytes)
        url = f"https://www.rcsb.org/structure/{entry.upper()}"
        return [
            (
                Template(
                    f"{entry}_{c.name}",
                    c.sequence,
                    parsed.title,
                    "",
                    url,
                    tuple(c.labels),
                    tuple(np.flatnonzero(breaks(c.ca)).tolist()),
                ),
                c.backbone,
            )
            for c in sorted(chains, key=lambda chain: chain.name != wanted)
        ]

    def placed(self, client: Client, search: Search, reported: list[Reported]) -> list[Hit]:
        return place(search, reported, self.name, lambda template: self._structures(search, client.deadline, template))


def downloaded_model(search: Search, name: str, data: bytes, score: float, title: str) -> list[Hit]:
    [text] = unpack("model", data).values()
    hit = model_hit(plain_name(name), protein_chains(read_entry(text).models[0]), search.query.sequence, score, title)
    if hit is None:
        raise ValueError("its model is of another sequence")
    return [hit]
