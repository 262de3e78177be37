"""Paired comparisons of recommenders, each with the evidence of two witnesses."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from recsandbox.experiments.evaluation.estimates import Estimate, corrected
from recsandbox.experiments.evaluation.metrics import direction

Scores = Mapping[str, Estimate]
"""One metric, by recommender."""

COLUMNS = (
    "better", "worse", "value", "low", "high", "p_holm", "settled", "metric", "evidence",
    "held_out", "held_out_low", "held_out_high", "held_out_p_holm",
)  # fmt: skip


class Evidence(StrEnum):
    """What the two witnesses say of a pair."""

    CONFIRMED = "confirmed"
    """The agents prefer one, and held-out behaviour agrees."""
    SIMULATED = "simulated"
    """The agents prefer one, and held-out behaviour cannot tell or cannot measure it."""
    CONTRADICTED = "contradicted"
    """Each witness prefers another."""
    HELD_OUT = "held-out"
    """Only held-out behaviour prefers one."""
    NONE = "none"


@dataclass
class Pair:
    """Two recommenders. Differences are how far the better one is ahead."""

    better: str
    worse: str
    lead: Estimate
    real_lead: Estimate | None
    """By held-out behaviour, where it can measure the metric."""
    evidence: Evidence

    @property
    def settled(self) -> bool:
        """Whether the agents' preference stands."""
        return self.evidence in (Evidence.CONFIRMED, Evidence.SIMULATED)

    @property
    def real_order(self) -> tuple[str, str]:
        """The one that held-out behaviour favours, and then the other."""
        agrees = self.real_lead is None or self.real_lead.value >= 0
        return (self.better, self.worse) if agrees else (self.worse, self.better)


@dataclass
class Comparison:
    """Every pair of recommenders on one metric."""

    metric: str
    simulated: Scores
    real: Scores = field(default_factory=dict)
    """By held-out behaviour, for the recommenders that it can measure."""
    suspects: Scores = field(default_factory=dict)
    """Those that may have seen test, which therefore confirms none of their leads."""
    offline: bool = False
    """Whether the metric itself is `real`. The agents then testify by their nearest one."""
    agents_testify: bool = True
    """False if the log was too thin for them to learn from."""
    methods: Mapping[str, str] = field(default_factory=dict)
    """A key for each recommender, which two share if they differ at most in their seed."""

    @property
    def scores(self) -> Scores:
        """Each recommender's value of the metric."""
        return self.real if self.offline else self.simulated

    @property
    def order(self) -> list[str]:
        """The recommenders, best first."""
        return ranked({name: score * direction(self.metric) for name, score in self.scores.items()})

    @cached_property
    def pairs(self) -> list[Pair]:
        """Every pair, the better score first, corrected together."""
        names = list(combinations(self.order, 2))
        simulated, real = (self._leads(scores, names) for scores in (self.simulated, self.real))
        leads = real if self.offline else simulated
        return [
            Pair(
                *pair,
                leads[pair],
                real.get(pair),
                self.evidence(pair[0], simulated[pair], real.get(pair)),
            )
            for pair in names
        ]

    @property
    def winner(self) -> str | None:
        """The recommender that is settled to beat every other, if there is one."""
        best = self.order[0]
        own = [pair.settled for pair in self.pairs if pair.better == best]
        return best if own and all(own) else None

    def rows(self) -> Iterator[tuple[object, ...]]:
        """A row for each pair, with the values of `COLUMNS`."""
        for pair in self.pairs:
            lead, real = (
                (gap.value, gap.low, gap.high, gap.p_value) if gap else (np.nan,) * 4
                for gap in (pair.lead, pair.real_lead)
            )
            yield (
                pair.better,
                pair.worse,
                *lead,
                pair.settled,
                self.metric,
                pair.evidence.value,
                *real,
            )

    def are_reseeded(self, first: str, second: str) -> bool:
        """Whether they are one method, trained from two seeds."""
        return self.methods.get(first, first) == self.methods.get(second, second)

    def lead(self, scores: Scores, first: str, second: str) -> Estimate:
        """How far one is ahead of another by these scores, with no correction."""
        gap = (scores[first] - scores[second]) * direction(self.metric)
        return gap.between_seeds() if self.are_reseeded(first, second) else gap

    def _leads(
        self, scores: Scores, pairs: Sequence[tuple[str, str]]
    ) -> dict[tuple[str, str], Estimate]:
        return corrected(
            {(a, b): self.lead(scores, a, b) for a, b in pairs if a in scores and b in scores}
        )

    def evidence(self, better: str, simulated: Estimate, real: Estimate | None) -> Evidence:
        """What the two witnesses' differences say of a pair in which `better` is ahead."""
        agents, people = simulated.sign * self.agents_testify, real.sign if real else 0
        if not people:
            return Evidence.SIMULATED if agents and not self.offline else Evidence.NONE
        if not agents:
            return Evidence.HELD_OUT
        if agents != people:
            return Evidence.CONTRADICTED
        return Evidence.SIMULATED if better in self.suspects else Evidence.CONFIRMED


def table(comparisons: Collection[Comparison]) -> pd.DataFrame:
    """What comparisons.csv holds."""
    return pd.DataFrame([row for each in comparisons for row in each.rows()], columns=list(COLUMNS))


def ranked(scores: Scores) -> list[str]:
    """The names, highest score first."""
    return sorted(scores, key=lambda name: -np.nan_to_num(scores[name].value, nan=-np.inf))
