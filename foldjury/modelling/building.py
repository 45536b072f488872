"""From a backbone with holes to every heavy atom of every residue."""

import numpy as np
from numpy.typing import NDArray

from foldjury.modelling.energy import Floats, Indices, Terms, close_pairs, minimise
from foldjury.modelling.packing import disulphides, pack
from foldjury.modelling.ramachandran import STATE_ANGLES, residue_classes, state_energies, torsion_energies
from foldjury.modelling.residues import CA, CB, GAMMA, GLYCINE, OXYGEN, PROLINE, C, N
from foldjury.modelling.topology import BOND, Topology, backbone_topology
from foldjury.modelling.tracing import fill, follow, trace_terms
from foldjury.structure.alphabet import STATES, encode
from foldjury.structure.coordinates import breaks
from foldjury.structure.geometry import beta_carbons, torsions, unit

STATE_CENTRES = np.radians([[-63, -42], [-115, 135], [-70, 145]])  # for helix, strand and coil
STATE_PULLS = np.array([5.0, 3.0, 0.4])
TEMPLATE_PULL = 8.0
UNFAVOURED, OUTLIER = 6.0, 3.0
HYDROGEN_BOND = 1.5
TRIES = 5  # a loop may start on the wrong side of something
ROOMY_RADIUS = 2.4  # leaves the side chains some space


def favoured(codes: NDArray[np.uint8], log_states: Floats) -> Floats:
    """With the states outside the favoured regions all but ruled out."""
    return log_states - UNFAVOURED * (state_energies(codes) > -0.3)


def cis_bonds(codes: NDArray[np.uint8], ca: Floats) -> NDArray[np.bool_]:
    """For each residue, whether a cis proline follows it."""
    return np.r_[(np.linalg.norm(np.diff(ca, axis=0), axis=1) < 3.25) & (codes[1:] == PROLINE), False]


def add_springs(terms: Terms, pairs: np.ndarray, length: float, stiffness: float) -> Terms:
    values = np.r_[terms.spring_values, np.tile(np.array([length, stiffness], np.float32), (len(pairs), 1))]
    return terms._replace(
        springs=np.r_[terms.springs, np.reshape(pairs, (-1, 2)).astype(np.int32)], spring_values=values
    )


def with_hydrogen_bonds(terms: Terms, codes: NDArray[np.uint8], x: Floats, numbers: Indices, limit: float) -> Terms:
    """Straighten the backbone's near hydrogen bonds, so that helices and sheets show as such."""
    n, (nitrogen, ca, carbon, oxygen) = len(codes), x[numbers[:, :CB].T]
    hydrogen = nitrogen + unit(unit(nitrogen - ca) + unit(nitrogen - np.roll(carbon, 1, 0)))
    groups = np.c_[np.tile(np.arange(n), 2), np.full((2 * n, 2), 2)].astype(np.int32)
    pairs = np.sort(close_pairs(np.r_[hydrogen, oxygen], np.zeros(2 * n, np.float32), groups, limit), 1)
    i, j = (pairs[(pairs[:, 0] < n) & (pairs[:, 1] >= n)] % n).T
    bond = oxygen[j] - hydrogen[i]
    straight = (unit(bond) * (hydrogen - nitrogen)[i]).sum(1), (unit(bond) * unit(carbon - oxygen)[j]).sum(1)
    allowed = (np.abs(i - j) > 2) & (i > 0) & (codes[i] != PROLINE) & (straight[0] > 0.3) & (straight[1] > 0.2)
    order = np.flatnonzero(allowed)[np.argsort((np.linalg.norm(bond, axis=1) - sum(straight))[allowed])]
    for partners in (i, j):
        order = order[np.sort(np.unique(partners[order], return_index=True)[1])]
    i, j = i[order], j[order]
    ideal = ((i, N, j, OXYGEN, 2.95), (i, N, j, C, 4.1), (i, CA, j, OXYGEN, 3.9), (i - 1, C, j, OXYGEN, 3.85))
    for a, first, b, second, length in ideal:
        terms = add_springs(terms, np.c_[numbers[a, first], numbers[b, second]], length, HYDROGEN_BOND)
    return terms


class Backbone:
    """Settles backbones of one sequence. Its atoms are N, CA, C, O and CB of each residue."""

    def __init__(self, codes: NDArray[np.uint8], cis: NDArray[np.bool_], stiffness: float) -> None:
        self.codes, self.topology = codes, backbone_topology(len(codes))
        terms = self.topology.terms(np.zeros((0, 3), np.float32), cis, residue_classes(codes), repulsion=2.0)
        # CB stands in for the whole side chain.
        terms.radii[CB :: CB + 1] = np.where(codes == GLYCINE, 0, 1.9)
        terms.spring_values[:, 1] *= stiffness
        self.terms = terms

    def settle(self, backbone: Floats, steps: int, **restraints: np.ndarray) -> tuple[Floats, float]:
        """Under the `restraints`, which are fields of `Terms`. Gives the energy too."""
        x = np.concatenate([backbone, beta_carbons(backbone)[:, None]], 1).reshape(-1, 3)
        terms = self.terms._replace(**restraints)  # type: ignore[arg-type]
        minimise(x, terms, steps)
        minimise(x, with_hydrogen_bonds(terms, self.codes, x, self.topology.numbers, 3.4), steps // 2)
        return x.reshape(-1, CB + 1, 3)[:, :CB], minimise(x, terms, 0)


def _anchors(x: Floats, weights: np.ndarray) -> Floats:
    """`x` has NaN for the atoms that are free."""
    return np.concatenate(
        [np.nan_to_num(x), (weights * ~np.isnan(x[..., 0]))[..., None]], -1, dtype=np.float32
    ).reshape(-1, 4)


def torsion_chances(codes: NDArray[np.uint8], backbone: Floats, secondary: str) -> Floats:
    """Log chances of the states: near the backbone's own torsions, or else those of the secondary structure."""
    angles, states = torsions(backbone), [STATES.index(state) for state in secondary]
    given = ~np.isnan(angles).any(1, keepdims=True)
    centres, pulls = (
        np.where(given, angles, STATE_CENTRES[states]),
        np.where(given, TEMPLATE_PULL, STATE_PULLS[states, None]),
    )
    return favoured(codes, pulls * np.cos(STATE_ANGLES - centres[:, None]).sum(2) - 0.6 * state_energies(codes))


def close_trace(ca: Floats, terms: Terms, seed: int = 0) -> tuple[Floats, np.ndarray, float]:
    """An unbroken trace, how firmly each residue is held, and the energy. What is there moves most next to a gap."""
    loose = np.isnan(ca[:, 0]) | np.r_[breaks(ca), False] | np.r_[False, breaks(ca)]
    weights = np.where(np.isnan(ca[:, 0]), 0, 0.25 ** np.convolve(loose, [0.3, 0.6, 1, 0.6, 0.3], "same"))
    trace = fill(ca, np.random.default_rng(seed))
    return trace, weights, minimise(trace, terms._replace(anchors=_anchors(ca, 3 * weights)), 150)


def close_chain(codes: NDArray[np.uint8], backbone: Floats, secondary: str) -> Floats:
    ca, log_states = backbone[:, CA], torsion_chances(codes, backbone, secondary)
    terms = trace_terms(log_states, cis := cis_bonds(codes, ca), 3.0, ROOMY_RADIUS)
    trace, weights, _ = min((close_trace(ca, terms, seed) for seed in range(TRIES)), key=lambda found: found[2])
    built = follow(trace, 0.7 + 2 * weights, log_states, cis)
    # The trace may have had to leave the template to close a gap, and the backbone should not be dragged back.
    shifted = np.pad(backbone + (trace - ca)[:, None], ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
    shifted[:, CA] = trace
    return Backbone(codes, cis, 0.5).settle(built, 100, anchors=_anchors(shifted, 0.1 + weights[:, None]))[0]


def complete(sequence: str, backbone: Floats, secondary: str) -> Floats:
    """(residues, SLOTS, 3) from (residues, 4, 3), both NaN where there is no atom. `secondary` is H, E and C."""
    codes = encode(sequence)
    # Even an unbroken template may have torsions that the query's residues cannot take.
    if np.isnan(backbone).any() or not (torsion_energies(codes, torsions(backbone))[1:-1] < OUTLIER).all():
        backbone = close_chain(codes, backbone, secondary)
    atoms, cis = pack(codes, backbone), cis_bonds(codes, backbone[:, CA])
    topology, bridges = Topology(codes, ~np.isnan(atoms[..., 0])), disulphides(codes, atoms, 3.0)
    x, sulphurs = atoms[topology.present], topology.numbers[np.reshape(bridges, (-1, 2)).astype(int), GAMMA]
    terms = add_springs(topology.terms(x, cis, residue_classes(codes), repulsion=6.0), sulphurs, 2.04, BOND / 4)
    terms.radii[sulphurs] = 1.0
    held = np.zeros(len(x))
    held[topology.numbers[:, CA]] = 0.7
    terms = with_hydrogen_bonds(terms._replace(anchors=_anchors(x, held)), codes, x, topology.numbers, 2.6)
    minimise(x, terms, 100)
    # Where something is still strained, the bonds win.
    terms.spring_values[terms.spring_values[:, 1] == BOND, 1] *= 4
    minimise(x, terms._replace(repulsion=12.0), 60)
    atoms[topology.present] = x
    return atoms
