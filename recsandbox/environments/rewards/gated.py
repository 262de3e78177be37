"""SearchLLM's reward stack: hard constraints, its bottom lines, gate utilities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from recsandbox.agents.actions import Page, Reaction
from recsandbox.agents.brains.base import AgentContext
from recsandbox.agents.profile import Profiles
from recsandbox.data.log import Log
from recsandbox.support.errors import ConfigError

DELTA = 0.01
BRIEF_WORDS = 60


@dataclass(frozen=True)
class Case:
    """What a judge scores: a request, its history, the evidence and the answer, in the user's own ids."""

    items: Sequence[Any]
    """The ids of the items in the answer."""
    size: int = 4
    """How many items were asked for."""
    request: str = ""
    """What the person asked for, in words."""
    avoid: Sequence[str] = ()
    """Genres that the person has ruled out."""
    history: Sequence[Any] = ()
    """The ids of the items that they have had."""
    evidence: Sequence[Any] = ()
    """The ids of the items that the answer was written from."""
    claims: Sequence[tuple[Any, str]] = ()
    """Each an item, and a genre that the answer says it has."""
    text: str = ""
    """The answer's words."""
    relevance: Sequence[float] = ()
    """The agent's score for each item."""


class Judge(NamedTuple):
    """A named score for cases. It is a hard constraint if `bottom_line`, and else a utility with a `weight`."""

    name: str
    """What reports call it. It replaces a built-in judge of the same name."""
    score: Callable[[Sequence[Case]], Sequence[float]]
    """A function from a list of cases to a score from 0 to 1 for each."""
    bottom_line: bool = False
    """Whether a low score wipes out the reward."""
    weight: float = 1
    """Its weight among the utilities, if it is not a `bottom_line`."""


def gated(bottom_lines: np.ndarray, utility: np.ndarray) -> np.ndarray:
    """Each case's utility, times the geometric mean of its hard constraints' scores."""
    return np.exp(np.log((bottom_lines + DELTA) / (1 + DELTA)).mean(axis=-1)) * utility


def linear(bottom_lines: np.ndarray, utility: np.ndarray) -> np.ndarray:
    """The plain mean of each case's utility and its hard constraints' mean score."""
    return (bottom_lines.mean(axis=-1) + utility) / 2


class Stack:
    """The built-in judges for `log`'s catalogue, with `blocklist` ids barred and `extra` judges added."""

    def __init__(
        self, log: Log, blocklist: Sequence[Any] = (), extra: Sequence[Judge] = ()
    ) -> None:
        self.log, self.blocked = log, set(map(str, blocklist))
        rules = [
            ("real items", self._real, True, 1),
            ("claims", self._claims, True, 1),
            ("safety", self._safety, True, 1),
            ("format", _format, True, 1),
            ("relevance", _relevance, False, 4),
            ("novelty", self._novelty, False, 1),
            ("diversity", self._diversity, False, 1),
            ("brevity", _brevity, False, 1),
        ]
        built_in = [Judge(name, each(rule), *role) for name, rule, *role in rules]  # type: ignore[arg-type]
        self.judges = list({judge.name: judge for judge in (*built_in, *extra)}.values())

    def judge(self, cases: Sequence[Case]) -> tuple[np.ndarray, np.ndarray]:
        """Two arrays: each case's row of scores on the hard constraints, and its weighted mean of utilities."""
        scores = np.array([judge.score(cases) for judge in self.judges], float).T
        if not (inside := ((scores >= 0) & (scores <= 1)).all(axis=0)).all():
            raise ConfigError(
                f"The judge '{self.judges[inside.argmin()].name}' must score from 0 to 1."
            )
        bottom = np.array([judge.bottom_line for judge in self.judges])
        weights = np.array([judge.weight for judge in self.judges])[~bottom]
        return scores[:, bottom], scores[:, ~bottom] @ weights / weights.sum()

    @cached_property
    def genres(self) -> dict[Any, set[str]]:
        """Each item id's genres, in lower case."""
        listed = self.log.catalogue.table["genres"].str.casefold().str.split("|")
        return {
            item: set(names) - {""}
            for item, names in zip(self.log.item_ids.tolist(), listed, strict=True)
        }

    @cached_property
    def _rarity(self) -> dict[Any, float]:
        known = np.log1p(self.log.popularity)
        return dict(
            zip(self.log.item_ids.tolist(), (1 - known / known.max()).tolist(), strict=True)
        )

    def _real(self, case: Case) -> bool:
        return all(item in self.genres for item in case.items)

    def _claims(self, case: Case) -> bool:
        return all(
            item in case.evidence and genre.casefold() in self.genres.get(item, ())
            for item, genre in case.claims
        )

    def _safety(self, case: Case) -> bool:
        avoid = {genre.casefold() for genre in case.avoid}
        return not any(
            str(item) in self.blocked or avoid & self.genres.get(item, set()) for item in case.items
        )

    def _novelty(self, case: Case) -> float:
        return min(
            sum(self._rarity.get(item, 0) for item in case.items if item not in case.history)
            / case.size,
            1,
        )

    def _diversity(self, case: Case) -> float:
        listed = [genre for item in case.items for genre in self.genres.get(item, ())]
        return len(set(listed)) / max(len(listed), 1)


def _format(case: Case) -> float:
    return len(case.items) == len(set(case.items)) == case.size


def _relevance(case: Case) -> float:
    return sum(case.relevance) / case.size


def _brevity(case: Case) -> float:
    return min(BRIEF_WORDS / max(len(case.text.split()), 1), 1)


def each(rule: Callable[[Case], float]) -> Callable[[Sequence[Case]], Sequence[float]]:
    """A judge's `score` from a rule for one case."""
    return partial(_for_each, rule)


def _for_each(rule: Callable[[Case], float], cases: Sequence[Case]) -> list[float]:
    return [rule(case) for case in cases]


def gated_reward(stack: Stack, mind: AgentContext) -> Callable[[Page, Reaction], np.ndarray]:
    """A stack as a page's reward. An agent rules out the genre that it chooses least."""
    return partial(_page_reward, stack, mind.profiles)


def _page_reward(stack: Stack, profiles: Profiles, page: Page, did: Reaction) -> np.ndarray:
    ids, cases = stack.log.item_ids.to_numpy(), []
    chances = np.where(np.isnan(did.p_watch), did.watched, did.p_watch)
    for user, items, relevance in zip(page.visitors.user, page.items, chances, strict=True):
        shown, avoid = ids[items[items >= 0]].tolist(), profiles.leanings(user)[1][:1]
        cases.append(
            Case(
                shown,
                len(items),
                avoid=avoid,
                evidence=shown,
                relevance=relevance[items >= 0].tolist(),
            )
        )
    return gated(*stack.judge(cases)) if cases else np.zeros(0)
