"""Choices and ratings on the pages that recommenders really serve."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from recsandbox.experiments.audit.scorecard import Scorecard
from recsandbox.experiments.lab import Lab
from recsandbox.experiments.report import charts
from recsandbox.experiments.report.findings import Section
from recsandbox.experiments.sheet import Sheet
from recsandbox.experiments.statistics import Estimate
from recsandbox.experiments.studies.ratings import distance
from recsandbox.experiments.trial import Trial

MOST_AGENTS = 8000
BINS = 10


def served(lab: Lab, trials: Sequence[Trial]) -> pd.DataFrame:
    """The trials' impressions, judged. Each pair of a user and an item counts once."""
    shown = pd.concat(
        [trial.frame("impressions", MOST_AGENTS) for trial in trials], ignore_index=True
    )
    return judged(lab, shown.drop_duplicates(["user", "item"])) if len(shown) else shown


def judged(lab: Lab, shown: pd.DataFrame) -> pd.DataFrame:
    """With what the person really did. What the agent knew is left out: it proves nothing."""
    known, unseen = lab.mind.knowledge.log, lab.split.held_out
    shown = shown[known.find(shown["user"].to_numpy(), shown["item"].to_numpy()) < 0]
    rows = unseen.find(shown["user"].to_numpy(), shown["item"].to_numpy())
    return shown.assign(
        chosen=rows >= 0,
        real=np.append(unseen.rating, np.nan)[rows],
        p_watch=shown["p_watch"].fillna(shown["watched"].astype("float32")),
        expected_rating=shown["expected_rating"].fillna(shown["would_rate"].astype("float32")),
    )


def auc(lab: Lab, shown: pd.DataFrame, scores: np.ndarray | pd.Series) -> Estimate:
    """The chance that a chosen item scores above another, with DeLong's interval over users."""
    scores, chosen = np.asarray(scores, dtype=float), shown["chosen"].to_numpy()
    if chosen.all() or not chosen.any():
        return lab.mean(scores * np.nan, shown["user"])
    beaten = stats.rankdata(scores)
    for side in (chosen, ~chosen):
        beaten[side] = (beaten[side] - stats.rankdata(scores[side])) / (~side).sum()
    placement = np.where(chosen, beaten, 1 - beaten)
    area, share = placement[chosen].mean(), np.where(chosen, chosen.mean(), 1 - chosen.mean())
    return lab.mean(area + (placement - area) / share, shown["user"])


def calibration_error(lab: Lab, shown: pd.DataFrame, chances: np.ndarray | pd.Series) -> Estimate:
    """The mean gap between the stated chance and the real rate, over ten bins of chance."""
    gaps = np.asarray(chances - shown["chosen"], dtype=float)
    bins = np.minimum(np.asarray(chances) * BINS, BINS - 1).astype(int)
    return lab.mean(gaps * np.sign(np.bincount(bins, gaps, BINS))[bins], shown["user"])


def rmse(lab: Lab, shown: pd.DataFrame, guesses: np.ndarray | pd.Series) -> Estimate:
    return lab.mean((guesses - shown["real"]) ** 2, shown["user"]).root()


def measures(lab: Lab, shown: pd.DataFrame) -> dict[str, dict[str, Estimate]]:
    """For the agents, and for a baseline that knows only each item's popularity and mean rating."""
    known, items = lab.mind.knowledge.log, shown["item"].to_numpy()
    odds = known.popularity[items] / known.shape[0] / lab.mind.knowledge.known_share
    chance = np.minimum(odds * (1 - lab.mind.knowledge.known_share), 1)
    guessers = {
        "agents": (shown["p_watch"], shown["expected_rating"]),
        "item alone": (chance, None),
    }
    found = {}
    for who, (chances, ratings) in guessers.items():
        found[who] = {
            "AUC": auc(lab, shown, chances),
            "calibration error": calibration_error(lab, shown, chances),
        }
        if lab.split.scale:
            means = known.naive_ratings[items]
            found[who]["rating RMSE"] = rmse(lab, shown, means if ratings is None else ratings)
    return found


def check(lab: Lab, shown: pd.DataFrame, card: Scorecard) -> None:
    if shown.empty:
        return
    ours, baseline = measures(lab, shown).values()
    card.at_least("Do they tell what their users chose from the rest?", "AUC", ours["AUC"], 0.6)
    card.at_most(
        "Do they watch as often as their users?",
        "calibration error",
        ours["calibration error"],
        0.03,
    )
    if scale := lab.split.scale:
        excess = ours["rating RMSE"] - baseline["rating RMSE"]
        card.at_most(
            "Do they rate closer than the item's mean does?", "RMSE, less the mean's", excess, 0
        )
        rated = shown.dropna(subset="real")
        # Two samples of this size from one distribution would be about this far apart.
        noise = np.sqrt(len(scale.levels) / max(len(rated), 1) / np.pi)
        card.at_most(
            "Are their ratings spread as people's are?",
            "total variation",
            distance(lab, rated, scale).value,
            0.05 + noise,
        )


def section(lab: Lab, shown: pd.DataFrame) -> Section:
    tiers = lab.mind.profiles.tiers["activity"][shown["user"]]
    thirds = np.ceil(
        3 * pd.Series(lab.mind.knowledge.log.popularity[shown["item"]]).rank(pct=True)
    ).to_numpy()
    groups = {"all": tiers > 0} | {f"activity tier {tier}": tiers == tier for tier in (1, 2, 3)}
    groups |= {
        f"{name} items": thirds == at for at, name in enumerate(("rarer", "middling", "popular"), 1)
    }
    sheet = Sheet("impressions", "judge", "measure")
    for group, rows in groups.items():
        for who, found in measures(lab, shown[rows]).items() if rows.any() else ():
            sheet.update({(group, who, name): estimate for name, estimate in found.items()})
    bins = [rows for _, rows in shown.groupby(np.floor(shown["p_watch"] * BINS)) if len(rows) >= 20]
    stated, real = (
        [float(rows["p_watch"].mean()) for rows in bins],
        [lab.mean(rows["chosen"], rows["user"]) for rows in bins],
    )
    curve = pd.DataFrame(
        [{"p_watch": p} | rate.row() for p, rate in zip(stated, real, strict=True)]
    )
    lab.tables.update(choices=sheet.frame(), calibration=curve)
    caption = (
        "On served pages, without the items that agents know. "
        "The baseline uses popularity and mean rating alone."
    )
    return Section(
        title="Choices and ratings",
        tables=[sheet.table("Choices and ratings", caption)],
        charts=[charts.calibration(stated, real)],
    )
