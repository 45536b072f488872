"""Read predictions made elsewhere, and write ours."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from foldjury.errors import InputError
from foldjury.secondary.combiners import RULES, Panel, as_states
from foldjury.secondary.consensus import Secondary, by_rule
from foldjury.secondary.members import Table
from foldjury.structure.alphabet import encode

NUMBER = r"[ \t]+(\d*\.?\d+)"
SS2_ROW = re.compile(rf"^[ \t]*\d+[ \t]+([A-Za-z])[ \t]+([A-Za-z]){NUMBER * 3}[ \t]*$", re.MULTILINE)
MEAN = "mean"
OUTSIDE_METHODS = (MEAN, *RULES)


class Outside(NamedTuple):
    letters: str | None  # the sequence, where the file has it
    chances: Table
    reliabilities: np.ndarray


def _read(text: str) -> Outside:
    text = "\n".join(text.removeprefix("\ufeff").splitlines())
    if rows := SS2_ROW.findall(text):
        if len(rows) != len(re.findall(r"^[ \t]*\d", text, re.MULTILINE)):
            raise InputError("a row is not a number, a residue, a state and three scores")
        # PSIPRED's columns are coil, helix and strand, and need not add up to one. Where it has smoothed a
        # state away, its letter stands.
        chances = np.array([row[2:] for row in rows], np.float32)[:, [1, 2, 0]]
        chances[np.arange(len(rows)), as_states("".join(row[1] for row in rows))] = chances.max(1) + 1e-4
        panel = Panel.of(("",), (chances / chances.sum(1, keepdims=True))[None])
        return Outside("".join(row[0] for row in rows), panel.chances[0], panel.reliabilities[0])
    digits, states, letters = (
        "".join(re.findall(rf"^\s*{key}:[ \t]*(\S*)", text, re.MULTILINE)) for key in ("Conf", "Pred", "AA")
    )
    if states:
        if len(digits) != len(states) or not (digits.isascii() and digits.isdigit()):
            raise InputError("its Conf lines do not have a digit for each letter of its Pred lines")
        reliabilities = np.array(list(digits), np.float32)
        gap = (reliabilities[:, None] + 0.5) / 10
        return Outside(
            letters or None, (np.eye(3)[as_states(states)] * gap + (1 - gap) / 3).astype(np.float32), reliabilities
        )
    if len(re.findall(r"^\s*>", text, re.MULTILINE)) > 1:
        raise InputError("it has several records; give each prediction a file of its own")
    bare = as_states("".join(re.sub(r"^\s*[>#].*", "", text, flags=re.MULTILINE).split()))
    return Outside(None, np.eye(3, dtype=np.float32)[bare], np.zeros(len(bare)))


def combine_outside(
    sequence: str, files: Sequence[tuple[str, str]], method: str | None, own: Secondary | None = None
) -> Secondary:
    """`files` are names and texts: PSIPRED's .ss2 or .horiz, or a string of H, E and C. The first breaks ties."""
    if (method := (method or MEAN).strip().lower()) not in OUTSIDE_METHODS:
        raise InputError(
            f"predictions made elsewhere are combined by one of {', '.join(OUTSIDE_METHODS)}, not {method!r}"
        )
    read = []
    for name, text in files:
        try:
            read.append(found := _read(text))
            if len(found.chances) != len(sequence):
                raise InputError(f"it has {len(found.chances)} residues, and the query has {len(sequence)}")
            letters = encode((found.letters or sequence).upper().encode("ascii", "replace").decode())
            if len(letters) != len(sequence) or np.mean(letters == encode(sequence)) < 0.9:
                raise InputError("it is for another sequence")
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
    if own:
        read.append(Outside(None, own.chances, Panel.of(("",), own.chances[None]).reliabilities[0]))
    _, chances, reliabilities = zip(*read, strict=True)
    panel = Panel(("",) * len(read), np.stack(chances), np.stack(reliabilities))
    if method in RULES:
        return by_rule(method, panel)
    mean = panel.chances.mean(0)
    return Secondary.of(method, mean, (mean + 1e-6 * panel.chances[0]).argmax(1))


def as_record(secondary: Secondary) -> dict[str, Any]:
    columns = dict(zip(("helix", "strand", "coil"), secondary.chances.T, strict=True)) | {
        "reliability": secondary.reliability
    }
    rounded = {name: values.astype(float).round(3).tolist() for name, values in columns.items()}
    return {"method": secondary.method, "states": secondary.states, **rounded}


def as_ss2(sequence: str, record: dict[str, Any]) -> str:
    rows = zip(sequence, *(record[key] for key in ("states", "coil", "helix", "strand")), strict=True)
    lines = (f"{i:4} {a} {state}  {c:6.3f} {h:6.3f} {e:6.3f}\n" for i, (a, state, c, h, e) in enumerate(rows, 1))
    return "# PSIPRED VFORMAT (Foldjury)\n\n" + "".join(lines)


def as_fasta(name: str, states: str) -> str:
    return f">{' '.join(name.split())}\n{states}\n"
