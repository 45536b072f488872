"""Fit the distribution of LGscore2's Z among unrelated chains. The constants go in foldjury/compare/lgscore2.py."""

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from foldjury.compare.alignment import coarse_score
from foldjury.compare.lgscore import SIMILAR
from foldjury.compare.lgscore2 import COARSE_DOUBT, aligned_z, length_terms, lgscore2
from foldjury.models.cases import folding_cases
from foldjury.models.searches import Searches
from foldjury.models.workspace import Workspace

PAIRS = 8000
# Random pairs include true relatives, so of the highest scores the fit is told only that they are high.
CENSORED = 0.04


def fit_lgscore2(workspace: Workspace) -> None:
    library, random = workspace.library, workspace.random
    chains = np.array(workspace.representatives("server", range(30, 801)))
    # As many of each length, on a log scale, as the library allows.
    classes = np.log(library.lengths[chains]).round(1)
    chances = 1 / np.sqrt((classes[:, None] == classes).sum(1))
    pairs = [random.choice(chains, 2, replace=False, p=chances / chances.sum()) for _ in range(PAIRS)]
    z = torch.tensor([aligned_z(library.ca(a), library.ca(b)) for a, b in pairs], dtype=torch.float64).clamp(min=0)
    terms = torch.tensor(np.array([length_terms(*library.lengths[pair]) for pair in pairs]))
    constants = torch.stack(
        [torch.linalg.lstsq(terms, z[:, None]).solution[:, 0], torch.zeros(terms.shape[1])]
    ).requires_grad_()
    ceiling = torch.full_like(z, torch.inf)

    def objective() -> torch.Tensor:
        location, log_scale = constants @ terms.T
        tail = ((location - z.minimum(ceiling)) / log_scale.exp()).clamp(-50, 50).exp()
        loss = torch.where(z < ceiling, log_scale - tail.log() + tail, -torch.log(-torch.expm1(-tail))).mean()
        constants.grad = torch.autograd.grad(loss, constants)[0]
        return loss

    for _ in range(4):
        torch.optim.LBFGS([constants], max_iter=100, line_search_fn="strong_wolfe").step(objective)
        location, log_scale = constants.detach() @ terms.T
        ceiling = location + log_scale.exp() * ((z - location) / log_scale.exp()).quantile(1 - CENSORED)
    for name, row in zip(("LOCATION", "LOG_SCALE"), constants.detach().numpy().round(3), strict=True):
        workspace.report(f"{name} = np.array({row.tolist()})")


def fit_coarse_limit(workspace: Workspace) -> None:
    """On pairs of hits to one query, which is where the shortcut is used."""
    searches, rows = Searches(workspace), []
    for case, servers in list(folding_cases(workspace).items())[:450:3]:
        hits = [hit.backbone[:, 1] for result in searches.results(case, servers)[1] for hit in result.hits]
        for x, y in ((hits[a], hits[b]) for a, b in workspace.random.integers(len(hits), size=(25, 2)) if a != b):
            rows.append([lgscore2(x, y) > SIMILAR, np.log(coarse_score(x, y)), *length_terms(len(x), len(y))])
    table = np.array(rows)
    slope, *others = (
        LogisticRegression(C=1e4, fit_intercept=False, max_iter=1000).fit(table[:, 1:], table[:, 0]).coef_[0]
    )
    limit = -np.array(others) / slope
    margin = table[:, 1] - table[:, 2:] @ limit
    sure = np.abs(margin) > COARSE_DOUBT
    workspace.report(
        f"COARSE_LIMIT = np.array({limit.round(3).tolist()}); "
        f"of {len(rows)} pairs, {table[:, 0].mean():.1%} are similar, "
        f"{1 - sure.mean():.1%} close calls, and {np.mean(sure & ((margin > 0) != table[:, 0])):.1%} called wrongly"
    )
