"""The query's profile against template profiles, ranked by Z-score, in the manner of FFAS."""

from collections.abc import Iterator

from foldjury.align.viterbi import smith_waterman
from foldjury.servers.local.base import Candidate, LocalServer
from foldjury.servers.local.shortlists import PROFILE_GAPS, by_profile
from foldjury.servers.local.terms import Terms
from foldjury.servers.search import Search

ALIGNMENT_SHIFT = 0.12


class ProfileProfile(LocalServer):
    name = "profile-profile"

    def candidates(self, search: Search) -> Iterator[Candidate]:
        terms = search.shared(Terms)
        for chain, z in search.shared(by_profile):
            yield Candidate(chain, z, smith_waterman(terms.profile_profile(chain) + ALIGNMENT_SHIFT, *PROFILE_GAPS)[1])
