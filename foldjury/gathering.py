"""Ask the servers about a query and its domains, and fold what they find."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldjury.errors import FoldjuryError, UnavailableError
from foldjury.features.query import WINDOW
from foldjury.findings import Findings, Part
from foldjury.folding.folded import folded_models, joined_model, main_sources, merge_restraints
from foldjury.folding.restraints import RestraintNetwork, Restraints
from foldjury.folding.templates import Templates, weigh
from foldjury.modelling.threaded import Model, models_of
from foldjury.perceptron import Perceptron
from foldjury.quality.evidence import Witness
from foldjury.quality.forecast import Forecast
from foldjury.quality.natural import natural_chance
from foldjury.regions.domains import all_placed, contact_map, split_domains
from foldjury.regions.flags import Flag, flag_regions, folded_part, separate_stretches
from foldjury.secondary.consensus import ALONE, DEFAULT, VOTES, Secondary, combine, template_votes
from foldjury.secondary.members import predict_members
from foldjury.servers.base import Server
from foldjury.servers.result import ServerResult
from foldjury.servers.search import Search

Ask = Callable[[Server, Search], ServerResult]
SHORT = 40  # residues, below which a peptide may have no one fold


def forecast(search: Search) -> Forecast:
    return Forecast.of(search.features())


def flags(search: Search) -> list[Flag]:
    return flag_regions(search.query.sequence, search.shared(forecast))


def core_span(search: Search, *, whole: bool) -> tuple[int, int]:
    length = len(search.query.sequence)
    return (0, length) if whole else folded_part(search.shared(flags), length)


@dataclass(frozen=True, eq=False)
class Searched:
    """One stretch of the query, with its hits weighed."""

    search: Search
    start: int
    results: Sequence[ServerResult]
    hits: list[Model]  # others' finished models apart, which compete with ours and are not built into them
    witness: Witness
    templates: Templates

    @classmethod
    def of(cls, search: Search, start: int, results: Sequence[ServerResult]) -> "Searched":
        resources = search.resources
        hits = [model for model in models_of(search.query.sequence, results) if not model.finished]
        witness = Witness(search.shared(forecast), resources)
        weigher = Perceptron.restore(resources.tensors("weigher"), "weigher")
        return cls(search, start, results, hits, witness, weigh(hits, witness, weigher, search.threads))

    def restraints(self) -> Restraints | None:
        features = self.search.features()
        if len(features.codes) > WINDOW or (features.distances is None and not self.hits):
            return None
        return self.search.resources.network("restraints", RestraintNetwork).predict(features.rounded(), self.templates)

    def fold(self, restraints: Restraints | None, domains: Sequence[Part] = ()) -> Part:
        sequence, folded = self.search.query.sequence, []
        placed = [(part.start - self.start, part.folded[0]) for part in domains if part.folded]
        sources = main_sources(self.templates, self.hits) if restraints else []
        sources += [source.moved(sequence, start) for start, model in placed for source in model.sources[:2]]
        if restraints:
            folded = folded_models(sequence, restraints, self.templates, sources, placed, self.search.threads)
        elif placed:
            folded = [joined_model(sequence, placed, sources)]
        natural = natural_chance(self.search.features(), self.search.resources)
        return Part(self.start, sequence, self.search.shared(forecast), natural, tuple(self.results), tuple(folded))


def search_part(search: Search, span: tuple[int, int], servers: Sequence[Server], ask: Ask) -> Searched:
    part = search.part(*span)
    results = [ask(server, part) if server.searches_parts else ask(server, search).within(*span) for server in servers]
    return Searched.of(part, span[0], results)


def secondary_structure(search: Search, method: str, searched: Sequence[Searched] = ()) -> Secondary:
    """Each of `searched` gives the templates' votes for its stretch, over those before it."""
    features, resources = search.features(), search.resources
    votes = np.zeros((len(features.codes), VOTES), np.float32)
    for part in searched:
        own = template_votes(part.templates, part.hits, search.library)
        votes[part.start : part.start + len(own)] = own
    members = predict_members(resources.tensors("members"), features)
    return combine(
        method if searched or method != DEFAULT else ALONE, resources.tensors("combiners"), members, features, votes
    )


def _remarks(search: Search, parts: Sequence[Searched]) -> tuple[dict[str, str], list[str]]:
    """What took no part and why, and the notes."""
    results = [result for part in parts for result in part.results]
    missing = {result.server: result.error for result in parts[0].results if result.error}
    notes = [*search.query.notes, *(f"{result.server}: {note}" for result in results for note in result.notes)]
    notes += [f"{r.server} failed on a domain: {r.error}" for r in results if r.error and r.server not in missing]
    if len(parts[0].search.query.sequence) < SHORT:
        notes.append("So short a peptide may have no one fold: do not trust the confidence")
    if isinstance(absent := search.resources.language(), UnavailableError):
        missing["ESM-2"] = f"{absent}. The profile comes from BLOSUM62 and the library, which finds far fewer folds"
    if unknown := search.unknown_exclusions():
        notes.append(f"Excluded, but not in the library: {', '.join(unknown[:10])}")
    return missing, list(dict.fromkeys(notes))


def gather(search: Search, servers: Sequence[Server], ask: Ask, *, whole: bool = False) -> Findings:
    """`whole` keeps the query in one piece, with its ends. `ask` may be asked the same thing twice."""
    start, end = core_span(search, whole=whole)
    core, spans, placed = search_part(search, (start, end), servers, ask), [], True
    if all(result.error for result in core.results):
        raise FoldjuryError("no server answered. " + "; ".join(f"{r.server}: {r.error}" for r in core.results))
    if not whole:
        contacts = contact_map(core.witness, core.templates)
        stretches = list(separate_stretches(search.shared(flags), len(search.query.sequence), start, end))
        spans = split_domains(contacts, stretches or [(0, end - start)])
        placed = len(spans) == 1 or (end - start <= WINDOW and all_placed(contacts, spans))
    restraints, searched, domains = core.restraints(), [core], []
    for a, b in spans if len(spans) > 1 else ():
        searched.append(domain := search_part(search, (start + a, start + b), servers, ask))
        domains.append(domain.fold(own := domain.restraints()))
        if restraints and own:
            merge_restraints(restraints, a, own)
    missing, notes = _remarks(search, searched)
    provenance = {
        "library": search.library.name,
        "library_digest": search.library.digest,
        "esm": "ESM-2" not in missing,
        "servers": {result.server: result.version for result in core.results},
        "sent_to": sorted({host for result in core.results for host in result.sent_to}),
    }
    query, secondary = replace(search.query, homologues=()), secondary_structure(search, DEFAULT, searched)
    part = core.fold(restraints, domains)
    return Findings(
        query, tuple(search.shared(flags)), secondary, part, tuple(domains), placed, missing, tuple(notes), provenance
    )
