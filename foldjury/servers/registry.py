"""Servers by name: Foldjury's own, and those that other packages offer through an entry point."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from foldjury.errors import InputError
from foldjury.servers.base import Server

GROUP = "foldjury.servers"
LOCAL = {
    "profile-sequence": "profile_sequence:ProfileSequence",
    "profile-profile": "profile_profile:ProfileProfile",
    "hmm": "hmm:Hmm",
    "hybrid": "hybrid:Hybrid",
    "profile-3d": "profile_3d:Profile3d",
    "threader": "threader:Threader",
    "embedding": "embedding:Embedding",
    "contacts": "contacts:Contacts",
}
PROGRAMS = {"hhsearch": "hhsearch:HHsearch", "psiblast": "psiblast:PsiBlast", "mmseqs2": "mmseqs2:MMseqs2"}
REMOTE = {
    "colabfold": "colabfold:ColabFold",
    "ebi-hmmer": "hmmer:Hmmer",
    "foldseek": "foldseek:Foldseek",
    "rcsb": "rcsb:Rcsb",
    "swiss-model": "swissmodel:SwissModel",
    "esm-atlas": "esm_atlas:EsmAtlas",
    "alphafold-db": "alphafold:AlphaFoldDb",
    "peer": "peer:Peer",
}


@cache
def installed() -> dict[str, EntryPoint]:
    own = {
        name: EntryPoint(name, f"foldjury.servers.{package}.{target}", GROUP)
        for package, targets in (("local", LOCAL), ("programs", PROGRAMS), ("remote", REMOTE))
        for name, target in targets.items()
    }
    return own | {entry.name: entry for entry in entry_points(group=GROUP) if entry.name not in own}


def server_names(names: Iterable[str] | str | None) -> list[str]:
    """Checked names, from a list or a comma-separated string. Only the local servers run unasked."""
    if names is None:
        return list(LOCAL)
    listed = list(dict.fromkeys(n.strip().lower() for n in (names.split(",") if isinstance(names, str) else names)))
    listed = [each for name in listed if name for each in (LOCAL if name == "local" else [name])]
    if not listed:
        raise InputError("no server was chosen")
    for name in listed:
        if name not in installed():
            raise InputError(f"there is no server {name!r}; choose from local, {', '.join(installed())}")
    return list(dict.fromkeys(listed))


@cache
def is_remote(name: str) -> bool:
    try:
        return name in REMOTE or (name not in LOCAL | PROGRAMS and installed()[name].load().remote)
    except Exception:  # another package's broken server must not break the rest, and is safest taken for off
        return True


def create_server(name: str) -> Server:
    server: Server = installed()[name].load()()
    server.name = name
    return server
