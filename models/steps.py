"""What each step of `foldjury train` runs."""

from collections.abc import Callable

from foldjury.models.consensus import train_consensus
from foldjury.models.distogram import train_distogram
from foldjury.models.embed import embed_training_queries, train_probe
from foldjury.models.judges import train_judges
from foldjury.models.lgscore2 import fit_lgscore2
from foldjury.models.pairs import mine_pairs
from foldjury.models.split import split
from foldjury.models.statistics import fit_burial, fit_potentials
from foldjury.models.towers import fit_codebooks, train_towers
from foldjury.models.workspace import Workspace

STEPS: dict[str, list[Callable[[Workspace], None]]] = {
    "split": [split],
    "lgscore2": [fit_lgscore2],
    "probe": [train_probe],
    "distogram": [embed_training_queries, train_distogram],
    "towers": [embed_training_queries, mine_pairs, train_towers, fit_codebooks],
    "statistics": [fit_potentials, fit_burial],
    "judges": [train_judges],
    "consensus": [train_consensus],
}
