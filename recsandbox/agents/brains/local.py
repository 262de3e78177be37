"""The brain on a local language model, such as one that `recsandbox train` has tuned."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from recsandbox.agents.actions import AgentBatch
from recsandbox.agents.brains.fitted import FittedBrain
from recsandbox.agents.language.prompts import UserPrompts
from recsandbox.agents.language.user_model import UserModel
from recsandbox.data.critique import Critique
from recsandbox.llm.local.model import LocalModel
from recsandbox.memory.store import Memory
from recsandbox.support.errors import ConfigError


class LocalBrain(FittedBrain):
    """The model chooses, rates and critiques. Attention, emotions and leaving are the fitted brain's."""

    is_fitted = thread_safe = False
    is_costly = True

    @cached_property
    def user_model(self) -> UserModel:
        """The config's model."""
        if not self.mind.wording.is_local:
            raise ConfigError(
                "agents.brain: local needs a local llm.model, such as the folder that `recsandbox train` wrote."
            )
        return UserModel(
            LocalModel(self.mind.wording.model), UserPrompts(self.mind, self.item_vectors)
        )

    def critique(
        self, visitors: AgentBatch, items: np.ndarray, memory: Memory
    ) -> Sequence[Critique | None]:
        """Ask the model what each agent wants changed about its row of `items`."""
        return self.user_model.critique(
            [self.user_model.prompts.person(user) for user in visitors.user], items
        )

    def _prepare(self) -> np.ndarray:
        # Only a tuned model has learned on an even mix. Another's odds are taken as it gives them.
        self._real_odds = self.user_model.shifts * self.user_model.model.is_tuned
        return self._real_odds

    def _predict(
        self, who: AgentBatch, items: np.ndarray, memory: Memory
    ) -> tuple[np.ndarray, np.ndarray]:
        rows, slots = np.nonzero(items >= 0)
        people = [self.user_model.prompts.person(user) for user in who.user]
        chosen, rated = self.user_model.judge(
            [people[row] for row in rows], items[rows, slots].tolist()
        )
        watching, rating = (
            np.zeros((items.size, 1), np.float32),
            np.zeros((items.size, rated.shape[1]), np.float32),
        )
        pairs = rows * items.shape[1] + slots
        watching[pairs, 0], rating[pairs] = chosen + self._real_odds[who.user[rows]], rated
        return watching, rating
