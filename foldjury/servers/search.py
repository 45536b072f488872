"""One query against one library: the input of every server."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from foldjury.align.viterbi import Pairs
from foldjury.errors import UnavailableError
from foldjury.features.homologues import find_homologues
from foldjury.features.profile import Profile, from_alignment
from foldjury.features.query import QueryFeatures, describe_query
from foldjury.library.format import canonical_id, names_of
from foldjury.resources import Resources, Value, once
from foldjury.servers.base import Hit, Template
from foldjury.structure.query import Query


class Search:
    """Whatever two servers both need is computed once, here."""

    def __init__(self, query: Query, resources: Resources, exclude: Iterable[str] = (), threads: int = 1) -> None:
        self.query, self.resources, self.threads = query, resources, threads
        self.library = resources.library()
        self.exclude = frozenset(canonical_id(name) for name in exclude)
        self.chains: NDArray[np.int64] = np.flatnonzero(~self.library.mask(self.exclude))
        self.notes: dict[str, list[str]] = {}  # for the user, by server

    def excludes(self, template: str) -> bool:
        return not self.exclude.isdisjoint(names_of(template))

    def unknown_exclusions(self) -> list[str]:
        return sorted(self.exclude - self.library.by_name.keys())

    @once
    def shared(self, compute: Callable[["Search"], Value]) -> Value:
        return compute(self)

    @once
    def alignment(self) -> tuple[str, ...]:
        """The query's homologues: the user's, else those in the sequence database."""
        if self.query.homologues or not (database := self.resources.settings.sequence_database):
            return self.query.homologues
        return find_homologues(self.query.sequence, database)

    def homologues(self) -> Profile:
        return from_alignment(self.query.sequence, self.alignment())

    @once
    def features(self) -> QueryFeatures:
        from foldjury.servers.local.fallback import library_profile

        sequence, resources, language = self.query.sequence, self.resources, self.resources.language()
        if isinstance(language, UnavailableError):
            return describe_query(sequence, library_profile(self), resources.towers()[0], resources.distogram(), None)
        return describe_query(sequence, self.homologues(), resources.towers()[0], resources.distogram(), language)

    def hit(self, chain: int, pairs: Pairs, score: float, evalue: float | None = None) -> Hit:
        """A hit to the library's chain number `chain`."""
        library = self.library
        template = Template(library.ids[chain], library.letters(chain), **library.describe(chain))
        return Hit(template, pairs, library.backbone[library.rows(chain)][pairs[:, 1]], float(score), evalue)
