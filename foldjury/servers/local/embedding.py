"""Residue embeddings learned from structural alignments of remote pairs, with learned gap costs."""

from collections.abc import Iterator

from foldjury.align.posterior import maximum_accuracy, posterior
from foldjury.servers.local.base import Candidate, LocalServer
from foldjury.servers.local.shortlists import by_embedding
from foldjury.servers.local.terms import Terms
from foldjury.servers.search import Search

ALIGNMENT_SHIFT = 0.1


class Embedding(LocalServer):
    name = "embedding"

    def candidates(self, search: Search) -> Iterator[Candidate]:
        terms = search.shared(Terms)
        for chain, score in search.shared(by_embedding):
            scores, *gaps = terms.embedding(chain)
            yield Candidate(chain, score, maximum_accuracy(posterior(scores + ALIGNMENT_SHIFT, *gaps).pairs))
