"""A Mesa agent: a light handle on one row of the model's arrays."""

from typing import Any

import mesa

from recsandbox.environments.recorder import BROWSING


class UserAgent(mesa.Agent):
    model: Any

    def __init__(self, model: mesa.Model, row: int) -> None:
        super().__init__(model)
        self.row = row

    @property
    def agent_id(self) -> int:
        return int(self.model.agent_ids[self.row])

    @property
    def user_id(self) -> Any:
        return self.model.brain.mind.knowledge.log.user_ids[self.model.users[self.row]]

    @property
    def browsing(self) -> bool:
        return bool(self.model.ended[self.row] == BROWSING)

    @property
    def pages(self) -> int:
        return int(self.model.pages[self.row])

    @property
    def satisfaction(self) -> float:
        """With the last page, from 0 to 1."""
        return float(self.model.emotions[self.row, 0])

    @property
    def memories(self) -> list[str]:
        memory, titles = self.model.memory, self.model.brain.mind.knowledge.log.catalogue.titles
        return [memory.sentence(self.row, place, titles) for place in memory.held(self.row)]
