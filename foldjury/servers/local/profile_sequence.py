"""The query's profile against template sequences, in the manner of PDB-BLAST."""

from collections.abc import Iterator

from foldjury.align.viterbi import smith_waterman
from foldjury.servers.local.base import Candidate, LocalServer
from foldjury.servers.local.shortlists import SEQUENCE_GAPS, by_sequence
from foldjury.servers.local.terms import Terms
from foldjury.servers.search import Search

# A search wants short, sure alignments and a model wants long ones.
ALIGNMENT_SHIFT = 0.35


class ProfileSequence(LocalServer):
    name = "profile-sequence"

    def candidates(self, search: Search) -> Iterator[Candidate]:
        terms = search.shared(Terms)
        for chain, z in search.shared(by_sequence):
            yield Candidate(
                chain, z, smith_waterman(terms.profile_sequence(chain) + ALIGNMENT_SHIFT, *SEQUENCE_GAPS)[1]
            )
