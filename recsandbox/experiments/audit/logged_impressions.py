"""The second witness where there are impressions: off-policy estimates of each recommender's lists."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from recsandbox.agents.response.model import ResponseModel
from recsandbox.data.impressions import Impressions
from recsandbox.data.split import Knows, Split
from recsandbox.experiments.evaluation import off_policy
from recsandbox.experiments.evaluation.estimates import FEWEST_USERS, Estimate, pooled
from recsandbox.experiments.evaluation.off_policy import Feedback
from recsandbox.experiments.results.replicate import Replicate
from recsandbox.experiments.results.trial import Trial
from recsandbox.support.errors import DataError

FEWEST_REWARDS = 5
"""An estimate testifies if its effective sample has `FEWEST_USERS` rows, and would hold this many rewards."""
MOST_PAIRS = 300_000
"""The model scores the lists of a sample of users with about this many items."""
SAMPLE, RANDOM_ROWS = "the random sample", "test's randomised rows"
LOGGED, ESTIMATED = "test, with logged propensities", "test, with estimated propensities"


@dataclass(eq=False)
class Source:
    """Real impressions that can testify, with a propensity for each."""

    name: str
    rows: Impressions
    propensity: np.ndarray
    split: Split

    def rewards(self, outcome: str) -> np.ndarray:
        """Whether each impression was `watched`, or `liked`."""
        scale = self.split.scale
        return (
            self.rows.rating > scale.liked_above
            if scale and outcome == "liked"
            else self.rows.watched
        ) * 1.0

    @property
    def outcomes(self) -> list[str]:
        """What it records."""
        return [
            "watched",
            *["liked"] * bool(self.split.scale and not np.isnan(self.rows.rating).all()),
        ]


def sources(split: Split, knows: Knows) -> list[Source]:
    """The sources that the data has, the most trustworthy first."""
    test, found = split.future_impressions(knows), []
    for name, rows in (
        (SAMPLE, split.sampled),
        (RANDOM_ROWS, test.take(test.random)),
        (LOGGED, test),
    ):
        known = ~np.isnan(rows.propensity)
        if len(rows) and known.mean() >= 0.9:
            found.append(
                Source(name, rows.take(known), rows.propensity[known].astype(float), split)
            )
        elif len(rows) and name != LOGGED:
            found.append(Source(name, rows, np.ones(len(rows)), split))
        elif len(rows):  # an item's share of the impressions, whoever the user
            found.append(
                Source(ESTIMATED, rows, np.bincount(rows.item)[rows.item] / len(rows), split)
            )
    return found


@dataclass(eq=False)
class Lists:
    """A recommender's pages for some users, with each item weighted by how often its slot is reached."""

    weights: sparse.csr_matrix
    """Users × items."""
    users: np.ndarray
    model: ResponseModel | None

    @classmethod
    def of(cls, trial: Trial, stored: Replicate, reach: np.ndarray) -> "Lists":
        """The lists of a trial's held-out pass. `reach` is pages × slots."""
        shown = stored.frame("impressions")
        weight = reach[shown["page"] - 1, shown["slot"] - 1]
        weights = sparse.csr_matrix((weight, (shown["user"], shown["item"])), trial.future.shape)
        weights.eliminate_zeros()
        return cls(weights, np.unique(stored.frame("sessions")["user"]), trial.responses)

    @property
    def length(self) -> float:
        """How many items a session reaches."""
        return float(self.weights.sum() / len(self.users))

    def feedback(self, source: Source, outcome: str = "watched") -> tuple[Feedback, Impressions]:
        """The source's impressions of these lists' items."""
        target = np.asarray(self.weights[source.rows.user, source.rows.item]).ravel()
        own = target > 0
        rows = source.rows.take(own)
        reward, size = source.rewards(outcome)[own], self.weights.shape[0]
        return Feedback(rows.user, size, reward, source.propensity[own], target[own]), rows

    def estimates(self, source: Source, outcome: str = "watched") -> dict[str, Estimate]:
        """The share of shown items with this outcome, by each estimator that applies. The last is the best."""
        logged, rows = self.feedback(source, outcome)
        found = {"replay": off_policy.replay(logged), "SNIPS": off_policy.snips(logged)}
        # A model is no check on rows that it was fitted to.
        if self.model and source.name != SAMPLE:
            watch, like = self.model.chances(rows.user, rows.item, self.model.situation_shift(rows))
            predicted = watch * like if outcome == "liked" else watch
            found["doubly robust"] = off_policy.doubly_robust(
                logged, predicted, self._direct[outcome]
            )
        return found

    def can_testify(self, source: Source, outcome: str = "watched") -> bool:
        """Whether the source has enough impressions of these lists' items."""
        size = self.feedback(source)[0].effective_size
        return size >= FEWEST_USERS and size * source.rewards(outcome).mean() >= FEWEST_REWARDS

    def scores(self, source: Source) -> dict[str, Estimate]:
        """The metrics that the source can measure, by its best estimator."""
        found: dict[str, Estimate] = {}
        for outcome, name in zip(source.outcomes, ("view", "like"), strict=False):
            if self.can_testify(source, outcome):
                *_, rate = self.estimates(source, outcome).values()
                found |= {f"p_{name}": rate, f"n_{name}": rate * self.length}
        return found

    @cached_property
    def unsupported(self) -> Estimate:
        """The share of the pages that lies outside what the known impressions support."""
        assert self.model
        return self._mean(~self.model.is_supported(self._pairs.row, self._pairs.col))

    @cached_property
    def _pairs(self) -> sparse.coo_matrix:
        pairs = self.weights.tocoo()
        kept = np.isin(pairs.row, self.users[:: 1 + pairs.nnz // MOST_PAIRS])
        return sparse.coo_matrix(
            (pairs.data[kept], (pairs.row[kept], pairs.col[kept])), pairs.shape
        )

    @cached_property
    def _direct(self) -> dict[str, Estimate]:
        assert self.model
        watch, like = self.model.chances(self._pairs.row, self._pairs.col)
        return {"watched": self._mean(watch), "liked": self._mean(watch * like)}

    def _mean(self, values: np.ndarray) -> Estimate:
        return Estimate.weighted(values, self._pairs.data, self._pairs.row, self.weights.shape[0])


@dataclass(eq=False)
class Testimony:
    """Some trials' lists under each training seed, and the source that can measure the most of them."""

    lists: Mapping[Trial, list[Lists]]
    source: Source | None

    @classmethod
    def of(cls, trials: Sequence[Trial], reach: np.ndarray) -> "Testimony":
        """For these trials, whose sessions get as far as each slot with the chances in `reach`."""
        lists = {
            trial: [
                Lists.of(trial, each.held_out, reach) for each in trial.replicates if each.held_out
            ]
            for trial in trials
        }

        def measured(source: Source) -> tuple[int, bool]:
            count = sum(own[0].can_testify(source) for own in lists.values() if own)
            return (count if count >= min(len(lists), 2) else 0), source.name != ESTIMATED

        split = trials[0].split
        _refuse_an_unweighted_pilot(split.sampled, [each for own in lists.values() for each in own])
        found = sources(split, trials[0].config.agents.knows)
        return cls(lists, max(found, key=measured, default=None))

    @property
    def sampled(self) -> int:
        """The size of the random sample if that is the source, and else 0."""
        return len(self.source.rows) if self.source and self.source.name == SAMPLE else 0

    def without_model(self) -> "Testimony":
        """The same by SNIPS. In a group with few impressions, a model would only echo the agents."""
        lists = {
            trial: [replace(each, model=None) for each in own] for trial, own in self.lists.items()
        }
        return Testimony(lists, self.source)

    def scores(self, trial: Trial) -> dict[str, Estimate]:
        """A trial's metrics by real impressions, as far as they can measure them."""
        own = self.lists[trial]
        return pooled([each.scores(self.source) for each in own]) if own and self.source else {}


def _refuse_an_unweighted_pilot(sample: Impressions, lists: Sequence[Lists]) -> None:
    """A sample with no propensities counts as uniform, which one that keeps to the lists cannot be."""
    if len(sample) < FEWEST_USERS or not lists or not np.isnan(sample.propensity).all():
        return
    listed = sum((each.weights for each in lists[1:]), lists[0].weights) > 0
    users, items = np.unique(sample.user), np.unique(sample.item)
    by_chance = listed[users][:, items].nnz / len(users) / len(items)
    if listed[sample.user, sample.item].mean() > 0.9 and by_chance < 0.5:
        raise DataError(
            "data.random_sample holds pairs from these recommenders' lists, as a pilot does, but no "
            "propensities. Add the `propensity` column of pilot.csv to it."
        )
