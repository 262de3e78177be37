"""A chat model's critique of a list."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from recsandbox.agents.brains.prompting import PromptBuilder
from recsandbox.data.critique import Critique
from recsandbox.llm.request import Question
from recsandbox.llm.schemas import critique_of, wish_reply


class ListCritic:
    """Asks a chat model to critique lists for `people`, who are given in words with their `memories`."""

    def __init__(
        self,
        prompter: PromptBuilder,
        people: Sequence[str],
        memories: Sequence[list[str]] | None = None,
    ) -> None:
        self.prompter, self.people, self.memories = prompter, people, memories

    def critique(self, who: np.ndarray, items: np.ndarray) -> Sequence[Critique | None]:
        """A critique of each row of `items` by the person in `who`, or None where the model failed."""
        genres = tuple(self.prompter.log.catalogue.genre_names)
        questions = (
            self.question(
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

    def question(
        self, kind: str, reply: Any, person: int, items: list[int], **values: Any
    ) -> Question:
        """The call that puts these items to one person, from the template `kind`."""
        texts = [self.prompter.item(item, in_full=False) for item in items if item >= 0]
        return self.prompter.question(
            kind,
            reply,
            (self.prompter.mind.luck,),
            person=self.people[person],
            items=texts,
            **values,
        )
