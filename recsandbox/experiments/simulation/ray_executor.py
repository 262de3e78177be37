"""Training and shards on Ray. All that a worker needs travels with its task."""

import logging
import os
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from recsandbox.environments.checkpoint import Checkpoints, InMemory
from recsandbox.environments.job import Job
from recsandbox.environments.platform import Platform
from recsandbox.experiments.results.replicate import Replicate
from recsandbox.experiments.simulation.periods import Period, periods
from recsandbox.recommenders.policy import Policy
from recsandbox.support import extras, plugins, progress
from recsandbox.support.errors import ConfigError, RecsandboxError, one_line

RETRIES = 5


class Cluster:
    """A connection to the Ray cluster at `address`."""

    def __init__(self, address: str) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        with extras.needed("ray", "execution.ray"):
            import ray
        self.ray, self._ours = ray, not ray.is_initialized()
        if self._ours:
            local: Any = (
                {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
                if address == "local"
                else {}
            )
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **local)
            except (ConnectionError, ValueError, RuntimeError) as error:
                raise ConfigError(
                    f"execution.ray: no cluster answers ({one_line(error)}). Check the address."
                ) from None
        self._remote = ray.remote(max_retries=RETRIES)(_call)
        self._period: Any = ray.remote(max_retries=RETRIES, num_returns=2)(_browse)

    def share(self, value: Any) -> Any:
        """Put a value where workers can get it. They cannot import a user's files, so those go by value."""
        for module in plugins.user_modules.values():
            self.ray.cloudpickle.register_pickle_by_value(module)
        try:
            return self.ray.put(value)
        except TypeError as error:
            raise ConfigError(
                f"A recommender or brain cannot travel to Ray's workers ({one_line(error)}). "
                "Remove execution.ray, or keep open files and locks out of it."
            ) from None

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Start a call on a worker, and return its task."""
        return self._remote.remote(function, *arguments)

    def result(self, task: Any) -> Any:
        """Wait for a task's value, or raise its error."""
        try:
            value = self.ray.get(task)
        except self.ray.exceptions.RayError as error:
            raise RecsandboxError(
                f"Ray could not finish a task ({one_line(error)}). Run again to resume."
            ) from error
        if isinstance(value, RecsandboxError):
            raise value
        return value

    def browse(self, job: Job, platform: Platform, stored: Replicate, is_shared: bool) -> None:
        """Simulate a job's days, a period at a time, and retrain here in between.

        If `stored` is shared, workers write their own shards. If not, the tables travel back.
        """
        shared_job, agents = self.share(job), dict.fromkeys(stored.shards, b"")
        for days in periods(job):
            if days.start > 1:
                platform.retrain()
            policy = self.share(platform.policy)

            def start(shard: range, policy: Any = policy, days: range = days) -> Any:
                where = stored if is_shared else stored.in_memory(days, shard)
                agents[shard], task = self._period.remote(
                    shared_job, policy, shard, days, where, agents[shard]
                )
                return task

            left = [s for s in stored.shards if job.retrainings or not stored.holds(job.days, s)]
            for done, (shard, (feedback, tables)) in enumerate(self._each(start, left), 1):
                platform.feedback |= feedback
                for (day, _), each in tables.items():
                    stored.store(day, shard, each)
                if not stored.holds(days[-1], shard):
                    raise ConfigError(
                        "execution.store: what the workers wrote there cannot be seen from this machine. "
                        "Name a place that every node shares, or remove the key."
                    )
                progress.report(
                    done, len(left), "shards" + f" up to day {days[-1]}" * (job.days > 1)
                )

    def _each(
        self, start: Callable[[range], Any], shards: list[range]
    ) -> Iterator[tuple[range, Any]]:
        """Each shard with its task's result. Few run at a time, so that results do not pile up."""
        waiting, running = iter(shards), dict[Any, range]()
        while True:
            room = 2 * max(int(self.ray.cluster_resources().get("CPU", 0)), 1) - len(running)
            running |= {start(shard): shard for shard in islice(waiting, max(room, 0))}
            if not running:
                return
            (task,), _ = self.ray.wait(list(running))
            yield running.pop(task), self.result(task)

    def close(self) -> None:
        """Disconnect, unless the user made the connection."""
        if self._ours:
            self.ray.shutdown()


def _browse(
    job: Job, policy: Policy, shard: range, days: range, stored: Checkpoints, agents: bytes
) -> tuple[bytes, Any]:
    """The agents, which stay on the cluster; and the feedback, with any tables that are to travel."""
    period = Period(job, policy, shard, days, stored, agents)
    if isinstance(left := _call(period.run), Exception):
        return b"", left
    return left, (period.platform.feedback, stored if isinstance(stored, InMemory) else {})


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except RecsandboxError as error:
        return error  # returned, so that its one line is not wrapped in a worker's traceback
