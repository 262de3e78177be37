"""The realism checks for browsing: agents' choices and ratings beside their users' own."""

import numpy as np
import pandas as pd

from recsandbox.experiments.audit import two_sample
from recsandbox.experiments.audit.scorecard import Scorecard
from recsandbox.experiments.results.findings import Section
from recsandbox.experiments.simulation.context import Lab


def assess(lab: Lab, shown: pd.DataFrame, card: Scorecard, policy: str = "served") -> Section:
    """Add the realism checks on the judged impressions `shown` to `card`, and return the section."""
    sessions = statistics_of(lab, shown, policy)
    statistics = [
        name for name in sessions.columns.drop(two_sample.LABELS) if sessions[name].nunique() > 1
    ]
    learns = two_sample.halves(sessions["participant"], lab.config.seed, "discriminator")
    aligned = two_sample.alignment(sessions, statistics, lab.config.seed)
    alike = two_sample.likeness(sessions[learns], sessions[~learns], statistics, lab.config.seed)
    lab.tables.update(plsa=aligned, hls=alike.frame())
    text = (
        "The human side is what the same users really chose from those pages, "
        "and how they rated it. The discriminator's data is split by user."
    )
    return Section(title="Realism", text=[text], tables=two_sample.tables(aligned, alike, card))


def statistics_of(lab: Lab, shown: pd.DataFrame, policy: str) -> pd.DataFrame:
    """A row of statistics for each user's real behaviour on `shown`, and one for their agent's."""
    shown = shown.drop_duplicates(["user", "item"])
    popularity, scale = np.log1p(lab.mind.knowledge.log.popularity[shown["item"]]), lab.split.scale
    sides = []
    for is_human, watched, rating in (
        (True, shown["chosen"], shown["real"]),
        (False, shown["watched"], shown["would_rate"]),
    ):
        rating = rating.where(watched)
        liked = (
            (rating > (scale.liked_above if scale else np.inf)).where(rating.notna()).astype(float)
        )
        each = shown.assign(
            did=watched, given=rating, liked=liked, known=np.where(watched, popularity, np.nan)
        ).groupby("user")
        statistics = {
            "share watched": each["did"].mean(),
            "popularity of watched": each["known"].mean(),
            "mean rating": each["given"].mean(),
            "spread of ratings": each["given"].std(),
            "share liked": each["liked"].mean(),
        }
        labels = {
            "participant": statistics["share watched"].index,
            "is_human": is_human,
            "policy": policy,
        }
        sides.append(
            pd.DataFrame(
                labels | {name: column.round(9).to_numpy() for name, column in statistics.items()}
            )
        )
    return pd.concat(sides, ignore_index=True)
