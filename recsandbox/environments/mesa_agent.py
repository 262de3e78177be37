"""A Mesa agent: a light handle on one row of the model's arrays."""

from typing import Any

import mesa

from recsandbox.environments.session import Sessions


class UserAgent(mesa.Agent):
    """A view of one row of `sessions`, for Mesa's own tools."""

    def __init__(self, model: mesa.Model, sessions: Sessions, row: int) -> None:
        super().__init__(model)
        self.sessions, self.row = sessions, row

    @property
    def agent_id(self) -> int:
        """Its id in the run's tables."""
        return int(self.sessions.agent_ids[self.row])

    @property
    def user_id(self) -> Any:
        """The id of the real user that it stands for."""
        return self.sessions.brain.mind.knowledge.log.user_ids[self.sessions.users[self.row]]

    @property
    def visits(self) -> int:
        """How many sessions it has had."""
        return int(self.sessions.round[self.row])

    @property
    def last_day(self) -> int:
        """The day of its last session, or 0."""
        return int(self.sessions.day[self.row])

    @property
    def pages(self) -> int:
        """The pages that it has seen in its last session."""
        return int(self.sessions.pages[self.row])

    @property
    def satisfaction(self) -> float:
        """Its satisfaction with the last page, from 0 to 1."""
        return float(self.sessions.emotions[self.row, 0])

    @property
    def memories(self) -> list[str]:
        """Its records as sentences, oldest first."""
        memory, titles = (
            self.sessions.memory,
            self.sessions.brain.mind.knowledge.log.catalogue.titles,
        )
        return [memory.sentence(self.row, place, titles) for place in memory.held(self.row)]
