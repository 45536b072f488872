"""Whether a sequence reads as a protein's, or as shuffled or repetitive letters."""

import numpy as np
from numpy.typing import NDArray

from foldjury.features.profile import entropy
from foldjury.features.query import QueryFeatures
from foldjury.perceptron import Perceptron, logistic
from foldjury.resources import Resources

NAME = "natural"


def natural_inputs(features: QueryFeatures) -> NDArray[np.float32]:
    """The mean and the spread, over the residues, of what ESM-2 and the tower make of them."""
    assert features.attention is not None
    attention, profile, n = features.attention.astype(np.float32), features.profile, len(features.codes)
    own = np.log(profile[np.arange(n), np.minimum(features.codes, 19)] + 1e-9)
    columns = [*features.structure, *features.embedding, features.dssp, features.burial, own, entropy(profile)]
    table = np.column_stack([*columns, attention.mean(2).T, attention.std(2).T, attention.diagonal(0, 1, 2).T])
    return np.r_[table.mean(0), table.std(0), np.log(n)].astype(np.float32)


def natural_chance(features: QueryFeatures, resources: Resources) -> float:
    """One where nothing can be said: without ESM-2, or beyond one of its windows."""
    if features.attention is None:
        return 1.0
    return logistic(Perceptron.restore(resources.tensors(NAME), NAME).predict(natural_inputs(features))).item()
