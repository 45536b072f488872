"""Profiles derived from the template's structure, in the manner of 3D-PSSM.

The structure tower turns each template residue's secondary structure, burial and neighbours into a vector, which is
scored against the query's. The template's sequence has a small say, and its homologues none.
"""

from collections.abc import Iterator

from foldjury.align.posterior import log_sum, maximum_accuracy, posterior
from foldjury.servers.local.base import Candidate, Floats, LocalServer, rescore
from foldjury.servers.local.shortlists import by_structure
from foldjury.servers.local.terms import Terms
from foldjury.servers.search import Search

SEQUENCE_WEIGHT, SHIFT = 0.2, 0.05


def _scores(terms: Terms, chain: int) -> tuple[Floats, Floats, Floats]:
    scores, query_gaps, template_gaps = terms.structure(chain)
    scores += SEQUENCE_WEIGHT * terms.profile_sequence(chain) + SHIFT
    return scores, query_gaps, template_gaps


def by_profile_3d(search: Search) -> list[tuple[int, float]]:
    terms = search.shared(Terms)
    return rescore(search, by_structure(search), lambda chain: log_sum(*_scores(terms, chain)))


class Profile3d(LocalServer):
    name = "profile-3d"

    def candidates(self, search: Search) -> Iterator[Candidate]:
        terms = search.shared(Terms)
        for chain, score in search.shared(by_profile_3d):
            yield Candidate(chain, score, maximum_accuracy(posterior(*_scores(terms, chain)).pairs))
