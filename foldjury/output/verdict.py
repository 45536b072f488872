"""How far to trust a result, and why a model stands where it does, in plain words."""

from typing import Any

from foldjury.compare.lgscore import SIMILAR

RELIABLE = 0.5
# From each chance of the right fold.
WORDS = (
    (0.85, "The fold is very likely right"),
    (RELIABLE, "The fold is probably right"),
    (0.2, "No model is reliable, though the first may have the right fold"),
    (0.0, "No model is reliable: treat them all as guesses"),
)


def _trust(first: dict[str, Any]) -> tuple[bool, str]:
    if "p_correct" not in first:
        reliable = first["score"] > SIMILAR
        return (
            reliable,
            f"{WORDS[1 if reliable else 3][1]} (predicted LGscore2 {first['score']:.1f}; above 3 is significant).",
        )
    chance, words = first["p_correct"], next(text for least, text in WORDS if first["p_correct"] >= least)
    percent = min(max(round(100 * chance), 1), 99)
    return chance >= RELIABLE, f"{words} (chance {percent}%; expected TM-score {first['predicted_tm']:.2f})."


def verdict(summary: dict[str, Any]) -> dict[str, Any]:
    if not summary["models"]:
        return {"verdict": "No model could be built.", "reliable": False}
    (reliable, text), domains = _trust(summary["models"][0]), summary["domains"]
    if summary["judged"] != [summary["start"], summary["end"]]:
        text += " This is for residues {}-{}; the ends are unlikely to fold, and were not searched.".format(
            *summary["judged"]
        )
    if domains:
        good = [f"{domain['start']}-{domain['end']}" for domain in domains if domain["reliable"]]
        count = f"{len(good)} of the {len(domains)} domains {'has' if len(good) == 1 else 'have'} a reliable model"
        count += f" (residues {', '.join(good)})." if good else "."
        count = f"Each of the {len(good)} domains has a reliable model." if len(good) == len(domains) else count
        text = (
            f"{count} For the chain as a whole, {text[0].lower()}{text[1:]}"
            if good and not reliable
            else f"{text} {count}"
        )
        text += "" if summary["domains_placed"] else " How the domains lie against each other is unknown."
    return {"verdict": text, "reliable": reliable}


def explain(record: dict[str, Any], servers: int, *, folded: bool) -> str:
    if not folded:
        origin = f"Hit {record['server_rank']} of {record['server']}"
    elif record["template"]:
        origin = f"Folded from the predicted distances and the hits, chiefly {record['template'].replace(',', ', ')}"
    else:
        origin = "Folded from the predicted distances alone"
    if not (agreeing := record["agreeing_servers"].split(",")) or not agreeing[0]:
        return f"{origin}. No server has another model like it."
    return f"{origin}. Models like it come from {len(agreeing)} of {servers} servers: {', '.join(agreeing)}."
