"""GRSU's two kinds of feedback: a score for each item, and a critique of a list.

No critic is ever given the target: it has only what the person has said or done.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from recsandbox.data.catalogue import Catalogue
from recsandbox.data.critique import WANTED, Critique, contrast
from recsandbox.llm.request import Question
from recsandbox.llm.schemas import chances_of, critique_of, wish_reply, yes_or_no_reply

if TYPE_CHECKING:
    from recsandbox.agents.brains.prompting import PromptBuilder


class Critic(Protocol):
    """Speaks for several people. `who` says whose each row of items is."""

    def score(self, who: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The probability of "yes" for each item; NaN where the critic could not say."""

    def critique(self, who: np.ndarray, items: np.ndarray) -> Sequence[Critique | None]: ...


class FittedCritic:
    def __init__(self, catalogue: Catalogue, chances: np.ndarray) -> None:
        self.catalogue, self.chances, self.wanted = (
            catalogue,
            chances,
            np.argsort(-chances, axis=1, kind="stable")[:, :WANTED],
        )

    def score(self, who: np.ndarray, items: np.ndarray) -> np.ndarray:
        return np.where(items >= 0, self.chances[who[:, None], items], np.nan)

    def critique(self, who: np.ndarray, items: np.ndarray) -> Sequence[Critique | None]:
        return contrast(self.catalogue, self.wanted[who], items)


class LLMCritic:
    def __init__(
        self,
        prompter: "PromptBuilder",
        people: Sequence[str],
        memories: Sequence[list[str]] | None = None,
    ) -> None:
        self.prompter, self.people, self.memories = prompter, people, memories
        self._chances: dict[tuple[int, int], float] = {}

    def score(self, who: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Each item is asked about once, so that it has one score in every list."""
        batches = []
        for person, row in zip(who.tolist(), items.tolist(), strict=True):
            new = [item for item in row if item >= 0 and (person, item) not in self._chances]
            self._chances.update({(person, item): np.nan for item in new})
            batches += [(person, new[start : start + 10]) for start in range(0, len(new), 10)]
        questions = (
            replace(
                self._question("score", yes_or_no_reply(len(new)), person, new),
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

    def critique(self, who: np.ndarray, items: np.ndarray) -> Sequence[Critique | None]:
        genres = tuple(self.prompter.log.catalogue.genre_names)
        questions = (
            self._question(
                "critique",
                wish_reply(genres),
                person,
                row,
                genres=genres,
                memories=self.memories and self.memories[person],
            )
            for person, row in zip(who.tolist(), items.tolist(), strict=True)
        )
        return [reply and critique_of(reply) for reply in self.prompter.client.ask(questions)]

    def _question(
        self, kind: str, reply: Any, person: int, items: list[int], **values: Any
    ) -> Question:
        texts = [self.prompter.item(item, in_full=False) for item in items if item >= 0]
        return self.prompter.question(
            kind,
            reply,
            (self.prompter.mind.luck,),
            person=self.people[person],
            items=texts,
            **values,
        )
