"""A shard that is simulated apart from the others, from one retraining to the next."""

import io
import pickle
from itertools import pairwise
from typing import Any

from recsandbox.environments.checkpoint import Checkpoints
from recsandbox.environments.job import Job
from recsandbox.environments.model import Simulation
from recsandbox.environments.platform import Platform
from recsandbox.recommenders.policy import Policy


def periods(job: Job) -> list[range]:
    """The job's days, cut at each retraining."""
    return [range(*ends) for ends in pairwise([1, *job.retrainings, job.days + 1])]


class Period(Simulation):
    """One shard over some `days` under one policy, from the `agents` that the period before left."""

    _first_training = 1

    def __init__(
        self,
        job: Job,
        policy: Policy,
        shard: range,
        days: range,
        checkpoints: Checkpoints,
        agents: bytes = b"",
    ) -> None:
        platform = Platform(policy, job.brain.mind.knowledge, refit=lambda _: policy)
        super().__init__(job, platform, [shard], checkpoints)
        self.day, self._days = days.start - 1, days
        # What every shard shares is named in place of being copied.
        brain = job.brain
        self._shared = [brain, brain.item_vectors, job.display, job.returns]
        if agents:

            class Reader(pickle.Unpickler):
                persistent_load = self._shared.__getitem__

            self._schedules = Reader(io.BytesIO(agents)).load()

    def run(self) -> bytes:
        """Simulate the days, and return the agents as they then are, for another process to go on with."""
        for _ in self._days:
            self.step()
        if not self.running:
            return b""
        places = {id(each): at for at, each in enumerate(self._shared)}

        class Writer(pickle.Pickler):
            def persistent_id(self, each: Any) -> int | None:
                return places.get(id(each))

        Writer(agents := io.BytesIO()).dump(self._schedules)
        return agents.getvalue()
