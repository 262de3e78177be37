"""The simulated user of the beam search, who scores items and critiques lists, as in GRSU.

No critic is ever given the target: it has only what the person has said or done.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from recsandbox.agents.brains.critic import ListCritic
from recsandbox.agents.brains.prompting import PromptBuilder
from recsandbox.data.catalogue import Catalogue
from recsandbox.data.critique import WANTED, Critique, contrast
from recsandbox.llm.schemas import chances_of, yes_or_no_reply


class Critic(Protocol):
    """Speaks for several people. `who` says whose each row of items is."""

    def score(self, who: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The probability of "yes" for each item; NaN where the critic could not say."""

    def critique(self, who: np.ndarray, items: np.ndarray) -> Sequence[Critique | None]:
        """What each person wants changed about their row; None where the critic could not say."""


class FittedCritic:
    """A critic from fitted `chances`, for people × items."""

    def __init__(self, catalogue: Catalogue, chances: np.ndarray) -> None:
        self.catalogue, self.chances, self.wanted = (
            catalogue,
            chances,
            np.argsort(-chances, axis=1, kind="stable")[:, :WANTED],
        )

    def score(self, who: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The fitted chance of each item."""
        return np.where(items >= 0, self.chances[who[:, None], items], np.nan)

    def critique(self, who: np.ndarray, items: np.ndarray) -> Sequence[Critique | None]:
        """How each row differs from its person's likeliest items."""
        return contrast(self.catalogue, self.wanted[who], items)


class LLMCritic(ListCritic):
    """A chat model that speaks for each of `people`, who are given in words."""

    def __init__(self, prompter: PromptBuilder, people: Sequence[str]) -> None:
        super().__init__(prompter, people)
        self._chances: dict[tuple[int, int], float] = {}

    def score(self, who: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The model's chance of "yes". Each item is asked about once, so it has one score in every list."""
        batches = []
        for person, row in zip(who.tolist(), items.tolist(), strict=True):
            new = [item for item in row if item >= 0 and (person, item) not in self._chances]
            self._chances.update({(person, item): np.nan for item in new})
            batches += [(person, new[start : start + 10]) for start in range(0, len(new), 10)]
        questions = (
            replace(
                self.question("score", yes_or_no_reply(len(new)), person, new),
                logprobs=self.prompter.mind.wording.logprobs,
            )
            for person, new in batches
        )
        for (person, new), reply in zip(batches, self.prompter.client.ask(questions), strict=True):
            if reply is not None:
                self._chances.update(
                    zip(((person, item) for item in new), chances_of(reply), strict=True)
                )
        pairs = zip(who.tolist(), items.tolist(), strict=True)
        return np.array(
            [[self._chances.get((person, item), np.nan) for item in row] for person, row in pairs]
        )
