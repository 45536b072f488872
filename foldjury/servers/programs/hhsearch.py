"""HHsearch, with hidden Markov models written from the query's profile and the library's.

Those profiles have no gap statistics, so the transitions follow secondary structure.
"""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldjury.features.profile import BACKGROUND
from foldjury.library.format import Library, pack_profile
from foldjury.servers.programs.base import ProgramServer, alias, run
from foldjury.servers.search import Search
from foldjury.structure.alphabet import AMINO_ACIDS, DSSP_STATES, STATES, THREE_STATE

DIVERSITY = 7  # HH-suite's Neff, as for a deep alignment
GAP_OPENING = (0.008, 0.008, 0.04)  # in helix, strand and coil
GAP_EXTENSION = 0.7


def _bits(*probabilities: float) -> str:
    return "".join(f"{round(-1000 * np.log2(p))}\t" if p else "*\t" for p in probabilities)


EMISSIONS = np.array([_bits((level / 255) ** 2) for level in range(256)], object)
TRANSITIONS = [
    _bits(1 - 2 * p, p, p, *[1 - GAP_EXTENSION, GAP_EXTENSION] * 2) + f"{1000 * DIVERSITY}\t2000\t2000"
    for p in GAP_OPENING
]


def _hhm(
    name: str, sequence: str, profile: NDArray[np.uint8], states: NDArray[np.integer], rows: dict[str, str]
) -> str:
    n = len(sequence)
    rows = {**rows, "ss_pred": "".join(STATES[state] for state in states), "Consensus": sequence, name: sequence}
    lines = ["HHsearch 1.5", f"NAME  {name}", f"LENG  {n} match states, {n} columns in multiple alignment"]
    lines += ["FILT  100 out of 100 sequences passed filter", f"NEFF  {DIVERSITY:.1f}", "SEQ"]
    lines += [f">{title}\n{row}" for title, row in rows.items()]
    lines += ["#", f"NULL   {_bits(*BACKGROUND)}", "HMM    " + "\t".join(AMINO_ACIDS)]
    lines += [
        "       M->M\tM->I\tM->D\tI->M\tI->I\tD->M\tD->D\tNeff\tNeff_I\tNeff_D",
        "       0\t*\t*\t0\t*\t0\t*\t*\t*\t*",
    ]
    for i, (letter, emissions, state) in enumerate(
        zip(sequence, EMISSIONS[profile].tolist(), states.tolist(), strict=True), 1
    ):
        lines.append(f"{letter} {i:<4} {''.join(emissions)}{i}\n       {TRANSITIONS[state]}\n")
    return "\n".join([*lines, "//", ""])


class HHsearch(ProgramServer):
    version_command = ("hhsearch", "-h")

    def export(self, library: Library, folder: Path) -> None:
        with ExitStack() as stack:
            files = {
                kind: [
                    stack.enter_context((folder / f"library_{kind}.ff{part}").open("wb")) for part in ("data", "index")
                ]
                for kind in ("hhm", "a3m", "cs219")
            }
            for chain in sorted(range(len(library)), key=alias):  # an index is searched by bisection
                name, sequence, rows = alias(chain), library.letters(chain), library.rows(chain)
                dssp = library.dssp[rows]
                known = {"ss_dssp": "".join(DSSP_STATES[state] for state in dssp), "ss_conf": "8" * len(dssp)}
                hhm = _hhm(name, sequence, library.profile[rows], THREE_STATE[dssp], known)
                # HHsearch lists the templates from the cs219 index, though only HHblits reads its entries.
                for kind, text in (("hhm", hhm), ("a3m", f">{name}\n{sequence}\n"), ("cs219", sequence)):
                    data, index = files[kind]
                    index.write(f"{name}\t{data.tell()}\t{len(text) + 1}\n".encode())
                    data.write(text.encode() + b"\0")

    def report(self, search: Search, database: Path, scratch: Path, count: int) -> str:
        features = search.features()
        states = features.dssp @ np.eye(len(STATES))[THREE_STATE]
        confidence = {"ss_conf": "".join(str(min(int(15 * p - 5), 9)) for p in states.max(1))}
        query = _hhm("q", search.query.sequence, pack_profile(features.profile), states.argmax(1), confidence)
        (scratch / "query.hhm").write_text(query)
        limits = "-Z", count, "-B", count, "-z", count, "-b", count
        options = "-alt", 1, "-mact", 0.01, "-cpu", search.threads, "-v", 1, *limits
        files = "-i", "query.hhm", "-d", database / "library", "-o", "hits.hhr"
        run("hhsearch", *files, *options, folder=scratch, timeout=search.resources.settings.server_deadline)
        return (scratch / "hits.hhr").read_text()
