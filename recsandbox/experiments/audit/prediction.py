"""Choices and ratings on the pages that recommenders really serve."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import stats

from recsandbox.data.log import mean_by
from recsandbox.data.scale import Scale
from recsandbox.experiments.audit import impression_replay
from recsandbox.experiments.audit.ratings import overuse
from recsandbox.experiments.audit.scorecard import Doubt, Interval, Scorecard
from recsandbox.experiments.evaluation.estimates import FEWEST_USERS, Estimate
from recsandbox.experiments.report import charts
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Section
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab

BINS = 10


def served(lab: Lab, trials: Sequence[Trial], at_any_cost: bool = False) -> pd.DataFrame:
    """The trials' impressions, judged. Each pair of a user and an item counts once.

    People answered only what they were shown. So on an impression log the agents are shown the
    held-out impressions instead, unless that takes calls to a model.
    """
    if lab.responses and (at_any_cost or not lab.is_costly):
        return _completed(impression_replay.replayed(lab))
    shown = pd.concat(map(_unswayed, trials), ignore_index=True)
    if lab.responses:
        return _completed(impression_replay.matched(shown, lab.split, lab.config, lab.responses))
    return judged(lab, shown.drop_duplicates(["user", "item"])) if len(shown) else shown


def _unswayed(trial: Trial) -> pd.DataFrame:
    """A trial's sample, less the pages that follow a watch which may never really have happened."""
    shown = trial.sample
    if not trial.adapts:
        return shown
    first_watch = shown["page"].where(shown["watched"]).groupby(shown["agent_id"]).transform("min")
    return shown[~(shown["page"] > first_watch)]


def judged(lab: Lab, shown: pd.DataFrame) -> pd.DataFrame:
    """Impressions with what the user really did, as `chosen` and `real`, less the consumed items."""
    known, unseen = lab.mind.knowledge.consumed, lab.split.future(lab.config.agents.knows)
    shown = shown[known.find(shown["user"].to_numpy(), shown["item"].to_numpy()) < 0]
    rows = unseen.find(shown["user"].to_numpy(), shown["item"].to_numpy())
    return _completed(shown.assign(chosen=rows >= 0, real=np.append(unseen.rating, np.nan)[rows]))


def _completed(shown: pd.DataFrame) -> pd.DataFrame:
    """Where a brain states no chance or expected rating, what it did stands in."""
    return shown.assign(
        stated=shown["p_watch"].notna(),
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
    """The root mean squared error of `guesses` against the real ratings."""
    return lab.mean((guesses - shown["real"]) ** 2, shown["user"]).root()


def measures(lab: Lab, shown: pd.DataFrame) -> dict[str, dict[str, Estimate]]:
    """AUC, calibration error and RMSE: the agents', and those of popularity and mean rating alone."""
    known, items = lab.mind.knowledge.log, shown["item"].to_numpy()
    guessers = {
        "agents": (shown["p_watch"], shown["expected_rating"]),
        "item alone": (item_chances(lab)[items], None),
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


def item_chances(lab: Lab) -> np.ndarray:
    """Each item's chance of being watched, by its popularity or by its watch rate where it was shown."""
    known, share, rows = (
        lab.mind.knowledge.log,
        lab.mind.knowledge.known_share,
        lab.mind.impressions,
    )
    if not lab.responses:
        return np.minimum(known.popularity / known.shape[0] / share * (1 - share), 1)
    rate = rows.watched.mean()
    return rate + mean_by(rows.item, rows.watched - rate, known.shape[1], prior=10)


def check(lab: Lab, shown: pd.DataFrame, card: Scorecard) -> None:
    """Add the checks on what the agents stated, and on what they really did."""
    if shown.empty:
        return
    ours, baseline = measures(lab, shown).values()
    auc, choosers = ours["AUC"], shown["user"][shown["chosen"]].nunique()
    card.at_least(
        "Do they tell what their users chose from the rest?",
        "AUC",
        Interval(auc.value, auc.low, auc.high, choosers),
        0.6,
        Doubt.CHOICES,
    )
    card.at_most(
        "Do they watch when their users do, and as often?",
        "relative calibration error",
        watching_error(lab, shown),
        0.3,
        Doubt.LEVELS,
    )
    if scale := lab.split.scale:
        excess = ours["rating RMSE"] - baseline["rating RMSE"]
        card.at_most(
            "Do they rate closer than the item's mean does?",
            "RMSE, less the mean's",
            excess,
            0,
            Doubt.RATINGS,
        )
        rated, size = shown.dropna(subset=["real", "would_rate"]), lab.split.train.shape[0]
        slope = Estimate.slope(rated["real"], rated["would_rate"], rated["user"].to_numpy(), size)
        card.at_least(
            "Do the ratings that they give follow their users'?",
            "slope",
            slope,
            0.05,
            Doubt.RATINGS,
        )
        card.at_most(
            "Are their ratings spread as people's are?",
            "total variation",
            _rating_distance(lab, rated, scale),
            0.05,
            Doubt.RATINGS,
        )


def watching_error(lab: Lab, shown: pd.DataFrame) -> Interval:
    """How far the agents' watches are from people's, as a share of people's.

    Gaps are summed over thirds of the stated chance, so watching at the right rate but at random
    shows, and so does silence where rates are low.
    """
    chances = shown["p_watch"].where(shown["stated"], 0).to_numpy()
    # Each third holds as many expected watches, so that none rests on a handful.
    order = np.sort(chances)
    cuts = order[order.cumsum().searchsorted(order.sum() * np.array([1, 2]) / 3)]
    groups, gaps = (
        cuts.searchsorted(chances),
        shown["watched"].to_numpy(float) - shown["chosen"].to_numpy(),
    )
    # Where hardly anyone really chose these items, the agents' own watches are the steadier base.
    choosers, watchers = (shown["user"][shown[did]].nunique() for did in ("chosen", "watched"))
    base = "watched" if choosers < FEWEST_USERS and watchers > 2 * choosers else "chosen"
    real = lab.mean(shown[base], shown["user"])

    def error(rows: np.ndarray) -> np.ndarray:
        return gaps * np.sign(np.bincount(groups[rows], gaps[rows], 3))[groups]

    found = _sum_of_gaps(
        shown["user"], error, lambda values: lab.mean(values, shown["user"]) / real
    )
    return found._replace(users=watchers if base == "watched" else choosers)


def _rating_distance(lab: Lab, rated: pd.DataFrame, scale: Scale) -> Interval:
    return _sum_of_gaps(
        rated["user"],
        lambda rows: overuse(rated, rated[rows], scale),
        lambda values: lab.mean(values, rated["user"]),
    )


def _sum_of_gaps(
    users: pd.Series,
    signed: Callable[[np.ndarray], np.ndarray],
    mean: Callable[[np.ndarray], Estimate],
) -> Interval:
    """A sum of absolute gaps. `signed` gives every row's part in it, with signs read off some rows.

    Noise inflates such a sum. So the lower end takes each user's signs from the other half of the
    users, or a small sample would fail by chance.
    """
    even = users.to_numpy() % 2 == 0
    whole, crossed = (
        mean(signed(np.ones(len(even), bool))),
        mean(np.where(even, signed(~even), signed(even))),
    )
    return Interval(
        whole.value, float(np.clip(crossed.low, 0, whole.value)), whole.high, whole.users
    )


def section(lab: Lab, shown: pd.DataFrame) -> Section:
    """Those measures by activity and by popularity, with a calibration curve."""
    tiers = lab.mind.profiles.tiers["activity"][shown["user"]]
    thirds = np.ceil(
        3 * pd.Series(lab.mind.knowledge.log.popularity[shown["item"]]).rank(pct=True)
    ).to_numpy()
    groups = {"all": tiers > 0} | {f"activity tier {tier}": tiers == tier for tier in (1, 2, 3)}
    groups |= {
        f"{name} items": thirds == at for at, name in enumerate(("rarer", "middling", "popular"), 1)
    }
    sheet = EstimateTable("impressions", "judge", "measure")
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
        "On the held-out impressions. The baseline uses each item's watch rate and mean rating alone."
        if lab.responses
        else "On served pages, without the items that agents know. The baseline uses popularity "
        "and mean rating alone."
    )
    return Section(
        title="Choices and ratings",
        tables=[sheet.table("Choices and ratings", caption)],
        charts=[charts.calibration(stated, real)],
    )
