"""Training and shards on Ray. All that a worker needs travels with its task, and results travel back."""

import logging
import os
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from recsandbox.environments.job import Job
from recsandbox.environments.recorder import Tables
from recsandbox.experiments.simulation.shards import simulate_alone
from recsandbox.recommenders.policy import Policy
from recsandbox.support import plugins
from recsandbox.support.errors import ConfigError, RecsandboxError, one_line

RETRIES = 5


class Cluster:
    """A connection to the Ray cluster at `address`."""

    def __init__(self, address: str) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        try:
            import ray
        except ImportError:
            raise ConfigError(
                "execution.ray needs Ray. In recsandbox's folder, run: pip install '.[ray]'"
            ) from None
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

    def browse(
        self, job: Job, policy: Policy, shards: list[range]
    ) -> Iterator[tuple[range, list[Tables]]]:
        """Yield each shard with each day's tables. Few run at a time, so that results do not pile up."""
        shared, waiting = self.share((job, policy)), iter(shards)
        running: dict[Any, range] = {}
        while True:
            room = 2 * max(int(self.ray.cluster_resources().get("CPU", 0)), 1) - len(running)
            running |= {
                self.submit(_browse, shared, shard): shard
                for shard in islice(waiting, max(room, 0))
            }
            if not running:
                return
            (task,), _ = self.ray.wait(list(running))
            yield running.pop(task), self.result(task)

    def close(self) -> None:
        """Disconnect, unless the user made the connection."""
        if self._ours:
            self.ray.shutdown()


def _browse(shared: tuple[Job, Policy], shard: range) -> list[Tables]:
    return simulate_alone(*shared, shard)


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except RecsandboxError as error:
        return error  # returned, so that its one line is not wrapped in a worker's traceback
