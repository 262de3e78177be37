"""Who each agent is: three traits, and tastes and rating habits in words."""

from functools import cached_property

import numpy as np

from recsandbox.agents.settings import Trait
from recsandbox.data.log import mean_by
from recsandbox.data.split import Knowledge

TIER_CUTS = {"activity": (60, 90), "conformity": (25, 80), "diversity": (33, 66)}
"""Agent4Rec's percentiles."""
TIER_WORDS = {
    "activity": ("an occasional user", "a regular user", "an avid user"),
    "conformity": (
        "rates much as others do",
        "sometimes disagrees with others",
        "often disagrees with others",
    ),
    "diversity": ("keeps to a few genres", "tries several genres", "ranges over many genres"),
}


class Profiles:
    """A profile for every user, from what the agents know and nothing else."""

    def __init__(self, knowledge: Knowledge, traits: tuple[Trait, ...]) -> None:
        self.log, self.scale, self.acted_on = knowledge.log, knowledge.scale, traits
        log = self.log
        self.genre_counts = log.matrix @ log.catalogue.genres
        self.traits: dict[str, np.ndarray] = {"activity": log.activity.astype(float)}
        self.absent: dict[str, str] = {}
        """Why a trait cannot be had."""
        if self.scale:
            deviation = (log.rating - log.item_means[log.item]) ** 2
            self.traits["conformity"] = mean_by(log.user, deviation, log.shape[0])
        else:
            self.absent["conformity"] = "the log has no ratings that differ"
        if self.genre_counts.any():
            self.traits["diversity"] = main_genres(self.genre_counts)
        else:
            self.absent["diversity"] = "the items have no genres"
        self.tiers = {name: _tiers(name, values) for name, values in self.traits.items()}

    def tier_offset(self, trait: Trait) -> np.ndarray:
        """-1, 0 or 1 for each user's tier; 0 for all if agents do not act on the trait."""
        if trait in self.tiers and trait in self.acted_on:
            return self.tiers[trait] - 2.0
        return np.zeros(self.log.shape[0])

    def character(self, user: int) -> str:
        """A user's traits in words."""
        words = [
            TIER_WORDS[trait][tiers[user] - 1]
            for trait, tiers in self.tiers.items()
            if trait in self.acted_on
        ]
        return "; ".join(words).capitalize() + "." if words else ""

    def leanings(self, user: int) -> tuple[list[str], list[str]]:
        """The genres that a user seeks out, and those that they seldom choose, strongest first."""
        names, counts = self.log.catalogue.genre_names, self.genre_counts[user]
        expected = counts.sum() * self._genre_shares
        order = np.argsort((expected - counts) / np.sqrt(expected + 1), kind="stable")
        sought = [names[at] for at in order[:3] if counts[at] > expected[at]]
        return sought, [names[at] for at in order[::-1][:2] if counts[at] < expected[at] / 2]

    def tastes(self, user: int) -> str:
        """A user's genres in words."""
        names, counts = self.log.catalogue.genre_names, self.genre_counts[user]
        if not counts.any():
            return f"Has chosen {self.log.activity[user]} {self.log.catalogue.noun}s."
        sought, avoided = self.leanings(user)
        text = f"Mostly chooses {names[int(counts.argmax())]}."
        text += f" Likelier than others to choose {', '.join(sought)}." if sought else ""
        return text + (f" Seldom chooses {' or '.join(avoided)}." if avoided else "")

    def habits(self, user: int) -> str:
        """A user's mean rating and spread of ratings in words."""
        ratings = self.log.rating[self.log.rows_of(user)]
        ratings = ratings[~np.isnan(ratings)]
        if self.scale is None or not len(ratings):
            return ""
        shares = np.bincount(self.scale.level_of(ratings)) / len(ratings)
        given = zip(self.scale.levels, shares, strict=False)
        spread = ", ".join(f"{level:g}: {share:.0%}" for level, share in given if share >= 0.005)
        return f"Average rating {ratings.mean():.1f} ({spread})."

    @cached_property
    def _genre_shares(self) -> np.ndarray:
        return self.genre_counts.sum(axis=0) / max(self.genre_counts.sum(), 1)


def main_genres(counts: np.ndarray) -> np.ndarray:
    """How many of each row's top genres fit within 80% of its genre counts; at least one."""
    running = np.sort(counts, axis=1)[:, ::-1].cumsum(axis=1)
    within = (running <= 0.8 * running[:, -1:]) & (running > 0)
    return np.maximum(within.sum(axis=1), 1).astype(float)


def _tiers(trait: str, values: np.ndarray) -> np.ndarray:
    cuts = np.nanpercentile(values, TIER_CUTS[trait])
    if np.nanmin(values) == np.nanmax(values):
        return np.full(len(values), 2)
    return np.where(np.isnan(values), 2, 1 + cuts.searchsorted(values))
