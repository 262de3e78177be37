"""All that a simulation needs, apart from its recommender."""

from dataclasses import dataclass

from recsandbox.agents.brains.base import Brain
from recsandbox.agents.population import Population
from recsandbox.agents.returns.model import ReturnModel
from recsandbox.environments.browsing import Hook
from recsandbox.environments.session import Display
from recsandbox.environments.settings import SessionSettings, TimelineSettings


@dataclass(eq=False)
class Job:
    """Who browses, how, and on which days. With no `returns`, everyone visits daily."""

    population: Population
    brain: Brain
    session: SessionSettings
    display: Display | None = None
    hook: Hook | None = None
    timeline: TimelineSettings | None = None
    returns: ReturnModel | None = None

    @property
    def days(self) -> int:
        """How many days it runs."""
        return self.timeline.days if self.timeline else self.session.rounds

    @property
    def retrainings(self) -> range:
        """The days at whose start the recommender is retrained."""
        every = self.timeline and self.timeline.retrain_every
        return range(1 + every, self.days + 1, every) if every else range(0)
