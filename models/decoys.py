"""Models such as other predictors might send, made from a training target's structure and hits. For training only."""

import numpy as np

from foldjury.compare.measures import rmsd, similarity
from foldjury.compare.superposition import transform
from foldjury.modelling.building import close_trace, torsion_chances
from foldjury.modelling.energy import Floats
from foldjury.modelling.threaded import Model
from foldjury.modelling.tracing import trace_terms
from foldjury.quality.forecast import Forecast
from foldjury.structure.alphabet import STATES


class Decoys:
    """Good and bad ones get the same blemishes, so that no blemish tells them apart."""

    def __init__(self, native: Floats, models: list[Model], forecast: Forecast, random: np.random.Generator) -> None:
        self.native, self.models, self.random, n = native, models, random, len(native)
        states = "".join(STATES[state] for state in forecast.states.argmax(1))
        chances = torsion_chances(forecast.codes, np.full((n, 4, 3), np.nan, np.float32), states)
        self.terms = trace_terms(chances, np.zeros(n, bool), 2.0)

    def closed(self, ca: Floats) -> Floats:
        return close_trace(ca, self.terms)[0] if np.isnan(ca).any() else ca

    def bent(self, ca: Floats, error: float) -> Floats:
        """Smoothly, by about `error` Å, and in some places more than in others."""
        n, step = len(ca), self.random.choice([4, 8, 20])
        knots = self.random.normal(size=(3, n // step + 2)) * self.random.lognormal(0, 0.5, n // step + 2)
        bend = np.stack([np.interp(np.arange(n) / step, np.arange(len(row)), row) for row in knots], 1)
        moved = (ca + bend * error / np.sqrt(np.square(bend).sum(1).mean())).astype(np.float32)
        return close_trace(moved, self.terms)[0] if self.random.random() < 0.6 else moved

    def blemished(self, ca: Floats) -> Floats:
        draw = self.random.random()
        if draw < 0.2:
            return (ca + self.random.normal(0, self.random.uniform(0.1, 1.1), ca.shape)).astype(np.float32)
        return self.bent(ca, self.random.uniform(0.3, 2)) if draw < 0.6 else ca

    def near_native(self) -> Floats:
        return self.blemished(self.native)

    def own(self, folded: bool) -> Floats:
        """One of the target's folded models, or one of its hits, with the gaps closed or not."""
        models = [model for model in self.models if model.folded == folded] or self.models
        ca = models[self.random.integers(len(models))].backbone[:, 1]
        return ca if self.random.random() < 0.15 else self.blemished(self.closed(ca))

    def between(self) -> Floats:
        """Right in some stretches, and like one of the target's own models in the rest."""
        other, n = self.closed(self.own(self.random.random() < 0.5)), len(self.native)
        moved = transform(similarity(other, self.native, n, 1).matrix, other)
        knots = self.random.normal(self.random.uniform(0, 1), 0.6, n // 25 + 2)
        share = np.interp(np.arange(n) / 25, np.arange(len(knots)), knots).clip(0, 1)[:, None]
        mixed = close_trace((share * self.native + (1 - share) * moved).astype(np.float32), self.terms)[0]
        return self.bent(mixed, min(rmsd(mixed, self.native) / 3, 3))

    def any(self, shares: list[float] | np.ndarray) -> Floats:
        """By the shares of: near the native, between, a folded model, and a hit."""
        kind = self.random.choice(4, p=np.divide(shares, np.sum(shares)))
        return self.near_native() if kind == 0 else self.between() if kind == 1 else self.own(kind == 2)
