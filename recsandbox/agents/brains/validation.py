"""A user's own brain, with every answer checked, so that a slip cannot become a verdict."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from recsandbox.agents.actions import AgentBatch, Interview, Page, Reaction
from recsandbox.agents.brains.base import AgentContext, Brain
from recsandbox.data.critique import Critique
from recsandbox.memory.store import Memory
from recsandbox.support.errors import RecsandboxError
from recsandbox.support.plugins import describe_user_error


class CheckedBrain(Brain):
    """Makes a user's brain of class `kind`, and checks all that it returns."""

    def __init__(self, kind: type[Brain], mind: AgentContext) -> None:
        super().__init__(mind)
        self.name, self.uses_llm = kind.__name__, kind.uses_llm
        self.is_costly = kind.is_costly or kind.uses_llm
        ratings = mind.knowledge.log.rating
        self._rating_range = np.fmin.reduce(ratings), np.fmax.reduce(ratings)
        with self._calling("__init__(self, mind)"):
            self.inner = kind(mind)
            self.item_vectors = self.inner.item_vectors

    def react(self, page: Page, memory: Memory, max_pages: int) -> Reaction:
        """The inner reaction, if its shapes and ranges are right."""
        with self._calling("react"):
            did = self.inner.react(page, memory, max_pages)
        if not isinstance(did, Reaction):
            raise self._error(
                "returned no Reaction. Start from Reaction.blank(page), and return it."
            )
        slots, agents = page.items.shape, (len(page.items),)
        kinds = dict.fromkeys(("aligned", "watched"), (slots, bool)) | dict.fromkeys(
            ("leaves", "failed"), (agents, bool)
        )
        if did.examined is not None:
            kinds["examined"] = slots, bool
        numbers = dict.fromkeys(("rating", "p_watch", "expected_rating"), (slots, float)) | {
            "emotions": ((*agents, 3), float)
        }
        for name, (shape, kind) in (kinds | numbers).items():
            values = np.asarray(getattr(did, name))
            if values.shape != shape:
                raise self._error(f"gave `{name}` the shape {values.shape}. Make it {shape}.")
            if kind is bool and not np.isin(values, (0, 1)).all():
                raise self._error(
                    f"gave `{name}` values other than True and False. Draw them from your chances."
                )
            setattr(did, name, values.astype(kind))
        did.watched &= page.items >= 0
        if did.examined is not None:
            did.examined |= did.watched
        self._within("emotions", did.emotions[~did.failed], 0, 1)
        self._within("p_watch", did.p_watch[~np.isnan(did.p_watch)], 0, 1)
        if self.mind.knowledge.scale:
            self._within(
                "the rating of a watched item", did.rating[did.watched], *self._rating_range
            )
        return did

    def interview(self, visitors: AgentBatch, memory: Memory, last: np.ndarray) -> Interview:
        """The inner interview, if its scores are from 1 to 10."""
        with self._calling("interview"):
            said = self.inner.interview(visitors, memory, last)
            scores = np.asarray(said.satisfaction, dtype=float).reshape(len(last))
        self._within("satisfaction", scores[~np.isnan(scores)], 1, 10)
        return said

    def critique(
        self, visitors: AgentBatch, items: np.ndarray, memory: Memory
    ) -> Sequence[Critique | None]:
        """The inner critiques."""
        with self._calling("critique"):
            return self.inner.critique(visitors, items, memory)

    def _within(self, what: str, values: np.ndarray, low: float, high: float) -> None:
        if len(wrong := values[~((values >= low) & (values <= high))]):
            raise self._error(f"gave {wrong[0]:g} for {what}. Keep it from {low:g} to {high:g}.")

    def _error(self, what: str) -> RecsandboxError:
        return RecsandboxError(f"The brain {self.name} {what}")

    @contextmanager
    def _calling(self, doing: str) -> Iterator[None]:
        try:
            yield
        except RecsandboxError:
            raise
        except Exception as error:
            raise self._error(f"failed in {doing} with {describe_user_error(error)}") from error
