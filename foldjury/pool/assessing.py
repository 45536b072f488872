"""Judge a pool's models by the evidence that judges Foldjury's own."""

import numpy as np
import torch

from foldjury.consensus.agreement import Floats
from foldjury.consensus.evidence import EvidenceNetwork, Testimony
from foldjury.errors import InputError, UnavailableError
from foldjury.features.profile import one_hot
from foldjury.pool.reading import MAX_RESIDUES, ModelPool
from foldjury.quality.evidence import Witness
from foldjury.quality.forecast import Forecast
from foldjury.resources import Resources
from foldjury.settings import load_settings
from foldjury.structure.alphabet import encode

LONGEST = MAX_RESIDUES // 2


def _forecast(sequence: str, resources: Resources) -> tuple[Forecast, list[str]]:
    absent = resources.language()
    notes = [f"Without predicted contacts: {absent}"] if isinstance(absent, UnavailableError) else []
    return Forecast.of(resources.describe(sequence, one_hot(encode(sequence)))), notes


def assess_pool(
    pool: ModelPool, votes: Floats, similarity: Floats, resources: Resources | None, threads: int, *, trim: bool
) -> tuple[Floats, list[float], Floats, list[str]]:
    """Predicted TM-scores, chances of a right fold, errors in Å, and notes. `trim` drops what no model has."""
    kept = ~np.isnan(pool.ca[..., 0]).all(0) if trim else np.ones(len(pool.target), bool)
    sequence = "".join(np.array(list(pool.target))[kept])
    if len(sequence) > LONGEST:
        raise InputError(f"models of over {LONGEST:,} residues can be ranked with --classic only")
    torch.set_num_threads(threads)
    # Unless the caller keeps it, ESM-2 is let go before the pool's large tables are made.
    forecast, notes = _forecast(sequence, resources or Resources(load_settings()))
    resources = resources or Resources(load_settings())
    witness = Witness(forecast, resources)
    testimony = Testimony.of_strangers(np.ascontiguousarray(pool.ca[:, kept]), votes, similarity, witness, threads)
    network = EvidenceNetwork.restore(resources.tensors("pool"))
    outputs, errors = network.predict(testimony), np.zeros(pool.ca.shape[:2], np.float32)
    errors[:, kept] = network.confidence(testimony, outputs[:, 0])[1]
    return outputs[:, 0], outputs[:, 1].tolist(), errors, notes
