"""Small generated worlds, whose truth is known: for the tutorial, and for testing a method."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from recsandbox.support.errors import DataError

GENRES = ("Action", "Comedy", "Crime", "Drama", "Horror", "Documentary")
DEVICES, PLANS = ("phone", "web", "tv"), ("free", "paid")
START, DAY = 1_700_006_400, 86_400


@dataclass(eq=False)
class World:
    """Users with known tastes, and the impression log that a production ranker made of them.

    Users and items are numbered from 0. The ranker, or logger, knows part of each user's taste and
    wrongly avoids the last genre, which users would watch most.
    """

    users: int = 1000
    """How many users it has."""
    items: int = 240
    """How many items it has."""
    sessions: int = 8
    """For each user. Each shows a ranked list of `length` items, until the user leaves."""
    length: int = 12
    """The most items that a session shows."""
    explore: float = 0.2
    """The share of slots that the logger fills at random."""
    seed: int = 0
    """Another number gives another world."""
    return_effect: float | None = None
    """With a number, `sessions` counts days, on which users may or may not come. It is the rise in
    the log-odds of coming from a visit on which nothing that was watched was liked to one on which all was."""
    clickbait: float = 0
    """The share of items that are often watched and seldom liked. They have the further genre Shock."""

    def __post_init__(self) -> None:
        rng = np.random.default_rng(self.seed)
        self.genre = np.arange(self.items) % len(GENRES)
        self.is_buried = self.genre == len(GENRES) - 1
        quality, keenness = rng.normal(0, 0.5, self.items), rng.normal(0, 0.4, (self.users, 1))
        taste = rng.normal(0, 0.7, (self.users, len(GENRES)))[:, self.genre]
        whims = rng.normal(0, 0.4, (self.users, self.items))
        others = np.random.default_rng([self.seed, 3])
        self.is_bait = others.random(self.items) < self.clickbait
        # Those who are easily pleased also come more often, whatever the effect of a visit.
        generosity = others.normal(0, 0.7, (self.users, 1)) * (self.return_effect is not None)
        self.visit_odds = generosity[:, 0] + others.normal(-1, 0.5, self.users)
        lure = 2 * self.is_buried + 0.6 * self.is_bait
        self.chances = special.expit(-1.8 + keenness + quality + taste + whims + lure)
        """Users × items: the true chance of watching an item that is shown first."""
        self.like_chances = special.expit(quality + taste - 0.5 + generosity - 4 * self.is_bait)
        """Users × items: the true chance of liking an item that was watched."""
        fame = rng.normal(0, 0.5, self.items)
        self.logger_scores = quality + fame + 0.5 * taste + whims - 10 * self.is_buried

    @property
    def examination(self) -> np.ndarray:
        """For each position, its chance of watching as a share of the first's."""
        return (1.0 + np.arange(self.length)) ** -0.4

    def exit_chance(self, skips: ArrayLike) -> np.ndarray:
        """The chance of leaving after an item, by how many in a row have been skipped."""
        return special.expit(-3.2 + 0.3 * np.minimum(skips, 6))

    @property
    def catalogue(self) -> pd.DataFrame:
        """The item table."""
        ids = np.arange(self.items)
        titles = [f"Film {item}" for item in ids]
        genres = np.char.add(np.take(GENRES, self.genre), np.where(self.is_bait, "|Shock", ""))
        return pd.DataFrame({"item_id": ids, "title": titles, "genres": genres})

    @cached_property
    def user_table(self) -> pd.DataFrame:
        """Each user's device and plan, which say nothing of their tastes."""
        rng = np.random.default_rng([self.seed, 4])
        device, plan = (
            rng.choice(DEVICES, self.users, p=[0.55, 0.3, 0.15]),
            rng.choice(PLANS, self.users),
        )
        return pd.DataFrame({"user_id": range(self.users), "device": device, "plan": plan})

    @cached_property
    def log(self) -> pd.DataFrame:
        """The impressions, each with its session, position, propensity, and what the user did."""
        rng, everyone = np.random.default_rng([self.seed, 1]), np.arange(self.users)
        is_new, found = np.ones((self.users, self.items), bool), []
        odds = self.visit_odds
        for session in range(self.sessions):
            time = START + session * DAY + rng.integers(DAY, size=self.users)
            scores = self.logger_scores + rng.gumbel(0, 0.3, is_new.shape)
            allowed, stays, skips = is_new.copy(), np.ones(self.users, bool), np.zeros(self.users)
            if self.return_effect is not None:
                stays = rng.random(self.users) < special.expit(odds)
            comes, watches, likes = stays.copy(), np.zeros(self.users), np.zeros(self.users)
            for position in range(self.length):
                best, drawn = (
                    np.where(allowed, each, -np.inf).argmax(axis=1)
                    for each in (scores, rng.random(scores.shape, np.float32))
                )
                item = np.where(rng.random(self.users) < self.explore, drawn, best)
                propensity = self.explore / allowed.sum(axis=1) + (1 - self.explore) * (
                    item == best
                )
                rows = self._responses(everyone, item, self.examination[position], rng)
                place = {"timestamp": time, "session_id": session, "position": position + 1}
                found.append(rows.assign(**place, propensity=propensity)[stays])
                watched = rows["watched"].to_numpy() == 1
                watches, likes = (
                    watches + (watched & stays),
                    likes + rows["liked"].to_numpy() * stays,
                )
                allowed[everyone, item] = False
                is_new[everyone, item] &= ~(watched & stays)
                skips = np.where(watched, 0, skips + 1)
                stays &= rng.random(self.users) >= self.exit_chance(skips)
            liking = (likes - watches / 2) / np.maximum(watches, 1)
            odds = np.where(comes, self.visit_odds + (self.return_effect or 0) * liking, odds)
        return pd.concat(found).sort_values(["timestamp", "user_id", "position"], ignore_index=True)

    def answer(self, pairs: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
        """A table of user_id and item_id, such as a pilot's, with what each user does when shown the item."""
        users, items = pairs["user_id"].to_numpy(), pairs["item_id"].to_numpy()
        rng = np.random.default_rng([self.seed, 2, seed])
        did = self._responses(users, items, self.examination.mean(), rng)
        return pairs.assign(watched=did["watched"].to_numpy(), liked=did["liked"].to_numpy())

    def rankings(self, scores: np.ndarray, length: int = 60) -> pd.DataFrame:
        """Each user's best items by a users × items table of `scores`, as a rankings file has them."""
        best = np.argsort(-scores, axis=1, kind="stable")[:, :length]
        users, ranks = np.indices(best.shape).reshape(2, -1)
        return pd.DataFrame({"user_id": users, "item_id": best.ravel(), "rank": ranks + 1})

    def save(self, folder: str | Path) -> list[str]:
        """Write impressions.csv, items.csv, users.csv and some rankers' lists, and return the files' names.

        production.csv holds the logger's, and candidate.csv those of one that favours the buried genre.
        faulty.csv is the candidate with a bug: users of a tv get its worst items first.
        With clickbait, clickbait.csv is the logger with the bait first, and honest.csv has it last.
        """
        better, on_tv = (
            self.logger_scores + 12 * self.is_buried,
            self.user_table[["device"]].to_numpy() == "tv",
        )
        tables = {
            "impressions": self.log,
            "items": self.catalogue,
            "users": self.user_table,
            "production": self.rankings(self.logger_scores),
            "candidate": self.rankings(better),
            "faulty": self.rankings(np.where(on_tv, -better, better)),
        }
        for name, sign in {"clickbait": 1, "honest": -1}.items() if self.clickbait else ():
            tables[name] = self.rankings(
                self.logger_scores + sign * 5 * self.is_bait, self.items // 4
            )
        if taken := [name for name in tables if (Path(folder) / f"{name}.csv").exists()]:
            raise DataError(f"{folder} already has {taken[0]}.csv. Name another folder.")
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, table in tables.items():
            table.to_csv(Path(folder) / f"{name}.csv", index=False)
        return [f"{name}.csv" for name in tables]

    def _responses(
        self, users: np.ndarray, items: np.ndarray, examined: float, rng: np.random.Generator
    ) -> pd.DataFrame:
        watched = rng.random(len(users)) < examined * self.chances[users, items]
        liked = watched & (rng.random(len(users)) < self.like_chances[users, items])
        return pd.DataFrame(
            {"user_id": users, "item_id": items, "watched": watched * 1, "liked": liked * 1}
        )
