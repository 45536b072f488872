"""What each step of `foldjury train` runs."""

from collections.abc import Callable

from foldjury.models.consensus import cross_validate_evidence, train_evidence, train_hit_networks, train_pool
from foldjury.models.distogram import train_distogram
from foldjury.models.embed import embed_training_queries, train_probe
from foldjury.models.experiments import run_experiments
from foldjury.models.folding import train_restraints, train_weigher
from foldjury.models.judges import train_judges
from foldjury.models.lgscore2 import fit_coarse_limit, fit_lgscore2
from foldjury.models.natural import train_natural
from foldjury.models.pairs import mine_pairs
from foldjury.models.secondary import train_combiners, train_members
from foldjury.models.split import split
from foldjury.models.statistics import fit_burial, fit_potentials
from foldjury.models.stereochemistry import fit_ramachandran
from foldjury.models.towers import fit_codebooks, train_towers
from foldjury.models.workspace import Workspace

STEPS: dict[str, list[Callable[[Workspace], None]]] = {
    "split": [split],
    "lgscore2": [fit_lgscore2, fit_coarse_limit],
    "stereochemistry": [fit_ramachandran],
    "probe": [train_probe],
    "distogram": [embed_training_queries, train_distogram],
    "towers": [embed_training_queries, mine_pairs, train_towers, fit_codebooks],
    "statistics": [fit_potentials, fit_burial],
    "judges": [train_judges],
    "folding": [train_weigher, train_restraints],
    "secondary": [train_members, train_combiners],
    "natural": [train_natural],
    "consensus": [train_hit_networks, train_evidence, train_pool],
    "validation": [cross_validate_evidence],
    "experiments": [run_experiments],
}
