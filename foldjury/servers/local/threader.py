"""Alignments judged by pair and solvation potentials and a small network, in the manner of GenTHREADER."""

import numpy as np

from foldjury.align.pairwise import pair_sum
from foldjury.align.viterbi import smith_waterman
from foldjury.servers.local.judged import JudgedServer, Threading, extent
from foldjury.servers.local.shortlists import LABEL_GAPS, by_labels, label_tables
from foldjury.servers.local.terms import Terms
from foldjury.servers.search import Search
from foldjury.structure.geometry import distance_bins

SHORTLIST = 80
ALIGNMENT_SHIFT = 0.15
SEPARATION = 6


class Threader(JudgedServer):
    name = "threader"

    def threadings(self, search: Search) -> list[Threading]:
        terms, library, potentials = search.shared(Terms), search.library, search.resources.tensors("potentials")
        tables, residues, n = label_tables(terms), terms.query.codes.astype(np.int64), len(search.query.sequence)
        solvation = terms.query.profile @ potentials["solvation"].numpy()[:20]

        def thread(chain: int, z: float) -> Threading:
            labels = terms.labels(chain)
            scores = sum(table.T[:, codes] for table, codes in zip(tables, labels, strict=True)) + ALIGNMENT_SHIFT
            score, pairs = smith_waterman(scores, *LABEL_GAPS)
            bins = distance_bins(library.backbone[library.rows(chain)])
            pair_energy = pair_sum(potentials["pair"].numpy(), residues, bins, pairs, SEPARATION)
            solvation_energy = solvation[pairs[:, 0], labels[2, pairs[:, 1]]].sum()
            energies = [np.arcsinh(z), np.log1p(score), score / n, pair_energy / n, solvation_energy / n]
            return Threading(chain, pairs, energies + extent(search, chain, pairs))

        return [thread(*ranked) for ranked in search.shared(by_labels)[:SHORTLIST]]
