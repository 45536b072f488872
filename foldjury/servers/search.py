"""One query against one library: the input of every server."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from foldjury.align.viterbi import Pairs
from foldjury.errors import UnavailableError
from foldjury.features.homologues import find_homologues
from foldjury.features.profile import Profile, from_alignment
from foldjury.features.query import QueryFeatures
from foldjury.library.format import canonical_id, names_of
from foldjury.resources import Resources, Value, once
from foldjury.servers.base import Hit, Template
from foldjury.structure.query import Query


class Search:
    """Whatever two servers both need is computed once, here."""

    def __init__(
        self,
        query: Query,
        resources: Resources,
        exclude: Iterable[str] = (),
        threads: int = 1,
        features: QueryFeatures | None = None,
    ) -> None:
        """`features` are the query's, for a caller that has kept them."""
        self.query, self.resources, self.threads = query, resources, threads
        self.known = features
        self.library = resources.library()
        self.exclude = frozenset(canonical_id(name) for name in exclude)
        self.chains: NDArray[np.int64] = np.flatnonzero(~self.library.mask(self.exclude))
        self.notes: dict[str, list[str]] = {}  # for the user, by server
        self.sent_to: dict[str, set[str]] = {}  # the hosts that got the sequence, by server
        self.wanted: Callable[[], bool] = lambda: True  # a server that waits gives up when this is false
        self.found_alignments: dict[str, tuple[str, ...]] = {}  # for the other servers, by server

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

    @once
    def part(self, start: int, end: int) -> "Search":
        """A stretch of the query, as a query of its own."""
        if end - start == len(self.query.sequence):
            return self
        rows = tuple(row[start:end] for row in self.alignment() if row[start:end].strip("-"))
        query = Query(self.query.name, self.query.sequence[start:end], rows)
        return Search(query, self.resources, self.exclude, self.threads)

    def homologues(self) -> Profile:
        return from_alignment(self.query.sequence, self.alignment())

    @once
    def features(self) -> QueryFeatures:
        from foldjury.servers.local.fallback import library_profile

        if self.known:
            return self.known
        unaided = isinstance(self.resources.language(), UnavailableError)
        return self.resources.describe(self.query.sequence, library_profile(self) if unaided else self.homologues())

    def template(self, chain: int) -> Template:
        return Template(self.library.ids[chain], self.library.letters(chain), **self.library.describe(chain))

    def hit(self, chain: int, pairs: Pairs, score: float, evalue: float | None = None) -> Hit:
        """A hit to the library's chain number `chain`."""
        return Hit(
            self.template(chain),
            pairs,
            self.library.backbone[self.library.rows(chain)][pairs[:, 1]],
            float(score),
            evalue,
        )
