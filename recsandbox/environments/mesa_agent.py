"""A Mesa agent: a light handle on one row of the model's arrays."""

from typing import Any

import mesa

from recsandbox.environments.recorder import BROWSING
from recsandbox.environments.session import Sessions


class UserAgent(mesa.Agent):
    def __init__(self, model: mesa.Model, sessions: Sessions, row: int) -> None:
        super().__init__(model)
        self.sessions, self.row = sessions, row

    @property
    def agent_id(self) -> int:
        return int(self.sessions.agent_ids[self.row])

    @property
    def user_id(self) -> Any:
        return self.sessions.brain.mind.knowledge.log.user_ids[self.sessions.users[self.row]]

    @property
    def browsing(self) -> bool:
        return bool(self.sessions.ended[self.row] == BROWSING)

    @property
    def pages(self) -> int:
        return int(self.sessions.pages[self.row])

    @property
    def satisfaction(self) -> float:
        """With the last page, from 0 to 1."""
        return float(self.sessions.emotions[self.row, 0])

    @property
    def memories(self) -> list[str]:
        memory, titles = (
            self.sessions.memory,
            self.sessions.brain.mind.knowledge.log.catalogue.titles,
        )
        return [memory.sentence(self.row, place, titles) for place in memory.held(self.row)]
