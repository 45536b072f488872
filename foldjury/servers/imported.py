"""Results or models that the user made elsewhere, as one more server."""

import hashlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import numpy as np

from foldjury.errors import InputError
from foldjury.servers.base import MAX_HITS, Hit, Server, Template
from foldjury.servers.placing import place
from foldjury.servers.search import Search
from foldjury.structure.archives import InputFile, Limits, Skipped, plain_name, read_files
from foldjury.structure.coordinates import Chain, protein_chains, read_entry
from foldjury.structure.matching import match
from foldjury.structure.reports import Reported, is_report, parse_report

LIMITS = Limits(files=1000, file_size=100_000_000, total_size=500_000_000)


def model_hit(name: str, chains: list[Chain], sequence: str, score: float = 0.0, title: str = "") -> Hit | None:
    """Someone else's model as a hit, if one of its chains is the query."""
    for chain in chains:
        if (pairs := match(chain, sequence)) is not None:
            template = Template(name, chain.sequence, title)
            return Hit(template, np.ascontiguousarray(pairs[:, ::-1]), chain.backbone[pairs[:, 0]], score)
    return None


class Imported(Server):
    """A search result (.hhr, BLAST XML, m8), or a file, folder or archive of models."""

    def __init__(self, source: str | Path | InputFile) -> None:
        label = PurePosixPath(source.name).name if isinstance(source, InputFile) else Path(source).resolve().name
        self.name = "imported:" + plain_name(label)[:60]
        self.reported: list[Reported] = []
        self.models: list[tuple[str, list[Chain]]] = []
        self.skipped: list[Skipped] = []
        digest = hashlib.sha256()
        for file in read_files([source], LIMITS):
            try:
                if isinstance(file, Skipped):
                    raise InputError(file.cause)
                digest.update(PurePosixPath(file.name).name.encode(errors="replace") + b"\0" + file.data)
                self._read(file)
            except InputError as error:
                self.skipped.append(Skipped(PurePosixPath(file.name).name, str(error)))
        if not (self.reported or self.models):
            cause = self.skipped[0].cause if self.skipped else "it has no hits"
            raise InputError(f"{label} is not a usable search result (.hhr, BLAST XML, m8) or model: {cause}")
        self.version = f"1-{digest.hexdigest()[:16]}"

    def _read(self, file: InputFile) -> None:
        if is_report(text := file.data.decode("utf-8-sig", "replace")):
            self.reported += parse_report(text)
            return
        name = plain_name(PurePosixPath(file.name).name)
        models = read_entry(file.data).models
        self.models += [
            (f"{name}#{i}" if len(models) > 1 else name, protein_chains(m)) for i, m in enumerate(models, 1)
        ]

    def search(self, search: Search) -> list[Hit]:
        search.notes[self.name] = []
        hits, skipped = place(search, self.reported, self.name), list(self.skipped)
        for name, chains in self.models:
            if (hit := model_hit(name, chains, search.query.sequence)) is None:
                skipped.append(Skipped(name, "its sequence is not the query's"))
            elif len(hits) == MAX_HITS:
                skipped.append(Skipped(name, f"a server has at most {MAX_HITS} models"))
            else:
                hits.append(hit)
        if skipped and not hits:
            raise InputError(": ".join(skipped[-1]))
        search.notes[self.name] += [f"skipped {name}: {cause}" for name, cause in skipped[:20]]
        return hits


def imported_servers(sources: Iterable[str | Path | InputFile]) -> list[Server]:
    """With a different name for each."""
    servers = [Imported(source) for source in sources]
    names = [server.name for server in servers]
    for i, server in enumerate(servers):
        if names[:i].count(server.name):
            server.name += f"~{names[:i].count(server.name) + 1}"
    return list(servers)
