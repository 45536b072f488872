"""The benchmark's tables and its plot."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldjury.benchmark.running import CORRECT_MAXSUB, CORRECT_TM, Answer, Outcome
from foldjury.compare.lgscore import SIMILAR
from foldjury.consensus.networks import NETWORKS
from foldjury.secondary.combiners import as_states
from foldjury.secondary.measures import sov, upper_limits

WRONG_ALLOWED = (1, 5, 10)


def sign_test(wins: int, losses: int) -> float:
    """Two-sided P."""
    return min(1.0, 2 * sum(math.comb(wins + losses, k) for k in range(min(wins, losses) + 1)) / 2 ** (wins + losses))


def correct_before_wrong(answers: Sequence[Answer]) -> NDArray[np.int64]:
    """[n]: the correct first models that are more confident than wrong one n + 1. The last entry counts them all."""
    ordered = sorted(answers, key=lambda answer: (-answer.confidence, answer.first.tm_score))
    correct = np.array([answer.first.tm_score >= CORRECT_TM for answer in ordered])
    return np.r_[np.cumsum(correct)[~correct], correct.sum()]


def calibration_error(chances: NDArray[np.floating], right: NDArray[np.bool_], bins: int = 5) -> float:
    """The expected one, in bins of equal width."""
    return np.abs(np.bincount((chances * bins).clip(max=bins - 1).astype(int), chances - right)).sum() / len(right)


def _by_tier(outcomes: Sequence[Outcome]) -> Iterator[tuple[str, dict[str, list[Answer]]]]:
    for tier in sorted({outcome.tier for outcome in outcomes}):
        rows = [outcome.servers | outcome.networks for outcome in outcomes if outcome.tier == tier]
        yield tier, {method: [row[method] for row in rows] for method in rows[0]}


def summary(outcomes: Sequence[Outcome]) -> Iterator[dict[str, Any]]:
    """A row for each tier and method. The sign test is on the first model's TM-score, against the best server's."""
    servers = list(outcomes[0].servers)
    for tier, methods in _by_tier(outcomes):
        tm = {method: np.array([answer.first.tm_score for answer in answers]) for method, answers in methods.items()}
        best = max(servers, key=lambda server: tm[server].mean())
        servers_right = sum(tm[server] >= CORRECT_TM for server in servers)
        for method, answers in methods.items():
            before, gain = correct_before_wrong(answers), tm[method] - tm[best]
            wins, losses, right = int((gain > 1e-3).sum()), int((gain < -1e-3).sum()), tm[method] >= CORRECT_TM
            chances = np.array([max(answer.confidence, 0) for answer in answers])
            calibrated = method in NETWORKS and "p_correct" in NETWORKS[method].outputs
            yield {
                "tier": tier,
                "method": method,
                "targets": len(answers),
                "mean_tm": round(tm[method].mean(), 3),
                "best_tm": round(np.mean([answer.best_tm for answer in answers]), 3),
                "correct_tm": right.sum(),
                "correct_maxsub": sum(answer.first.maxsub >= CORRECT_MAXSUB for answer in answers),
                "correct_lgscore2": sum(answer.first.lgscore2 > SIMILAR for answer in answers),
                **{f"before_wrong_{n}": before[min(n, len(before)) - 1] for n in WRONG_ALLOWED},
                "only_one_right": (right & (servers_right == 1)).sum() if method in servers else "",
                "seconds": round(np.mean([answer.seconds for answer in answers]), 2),
                "versus": best,
                "wins": wins,
                "losses": losses,
                "sign_p": float(f"{sign_test(wins, losses):.2g}"),
                "calibration_error": round(calibration_error(chances, right), 3) if calibrated else "",
            }


def by_target(outcomes: Sequence[Outcome]) -> Iterator[dict[str, Any]]:
    for outcome in outcomes:
        for method, answer in (outcome.servers | outcome.networks).items():
            values = answer.first._asdict() | {name: getattr(answer, name) for name in answer._fields[1:]}
            yield {"target": outcome.name, "tier": outcome.tier, "method": method} | {
                k: round(v, 4) for k, v in values.items()
            }


def secondary_summary(
    proteins: Sequence[dict[str, str]], members: Sequence[str], default: str
) -> Iterator[dict[str, Any]]:
    """Each protein has each method's states, and the "true" ones. The sign test is on Q3: is `default` better?"""
    kept = [(p, np.array(list(p["true"])) != "?") for p in proteins if p.get("true", "").strip("?")]
    states = [{name: as_states(text.replace("?", "C"))[known] for name, text in p.items()} for p, known in kept]
    if not states:
        return
    sizes = [len(each["true"]) for each in states]
    q3 = {name: np.array([np.mean(s[name] == s["true"]) for s in states]) for name in states[0] if name != "true"}
    limits = np.array([upper_limits(s["true"], np.stack([s[name] for name in members])) for s in states]).T
    for name, shares in (
        q3 | dict(zip(("best member for each protein", "best member for each residue"), limits, strict=True))
    ).items():
        wins, losses, real = int((q3[default] > shares).sum()), int((q3[default] < shares).sum()), name in q3
        yield {
            "method": name,
            "q3": round(100 * np.average(shares, weights=sizes), 2),
            "mean_q3": round(100 * shares.mean(), 2),
            "mean_sov": round(100 * np.mean([sov(s["true"], s[name]) for s in states]), 2) if real else "",
            **{"versus": default, "losses": wins, "wins": losses},
            "sign_p": float(f"{sign_test(wins, losses):.2g}") if real else "",
        }


def plot(outcomes: Sequence[Outcome], path: Path, shown: Sequence[str] | None = None) -> None:
    """Correct against incorrect first models, in order of confidence."""
    from matplotlib.figure import Figure

    tiers = dict(_by_tier(outcomes))
    figure = Figure((5.5 * len(tiers), 4.5), layout="constrained")
    for axes, (tier, methods) in zip(figure.subplots(1, len(tiers), squeeze=False)[0], tiers.items(), strict=True):
        for method, answers in ((name, methods[name]) for name in shown or methods):
            style = {"linewidth": 2.5} if method in outcomes[0].networks else {"linewidth": 1, "linestyle": "--"}
            axes.plot(correct_before_wrong(answers), drawstyle="steps-post", label=method, **style)
        axes.set(xlabel="Incorrect first models", ylabel=f"Correct (TM-score ≥ {CORRECT_TM})", ylim=0, xlim=0)
        axes.set_title(tier, parse_math=False)
        axes.locator_params(integer=True)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=110)
