"""Where shards and training run: on this machine's threads and processes, or on Ray."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import loky
import numpy as np

from recsandbox.data.linalg import blocks
from recsandbox.data.log import Log
from recsandbox.environments.job import Job
from recsandbox.environments.model import Simulation
from recsandbox.environments.platform import Platform
from recsandbox.experiments.config.schema import ExecutionSettings
from recsandbox.experiments.results.replicate import Replicate
from recsandbox.experiments.simulation.processes import Processes
from recsandbox.experiments.simulation.ray_executor import Cluster
from recsandbox.recommenders.policy import Policy, Request
from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.support import progress
from recsandbox.support.errors import RecsandboxError
from recsandbox.support.threads import one_blas_thread

MOST_THREADS, MOST_PROCESSES, USERS_A_THREAD = 8, 3, 4096


class Executor:
    """Runs work as a config's `execution` section says. Nothing that it does changes a result."""

    def __init__(self, settings: ExecutionSettings) -> None:
        self.settings = settings
        self.threads = settings.threads or min(loky.cpu_count(), MOST_THREADS)
        self._cluster: Cluster | None = None
        self._processes: Processes | None = None

    def start_training(
        self, spec: RecommenderSpec, log: Log, seed: int, replicate: int
    ) -> Callable[[], Any] | None:
        """Start elsewhere, and return what waits for the model; None if it is to be trained here."""
        if not self.settings.ray and self.threads > 1 and spec.trains_slowly(log, seed, replicate):
            self._processes = self._processes or Processes(min(self.threads - 1, MOST_PROCESSES))
            return self._processes.start(partial(spec.trained, log, seed, replicate))
        if not (spec.is_serializable and (cluster := self._connected())):
            return None
        shared = cluster.share(spec.model_copy(update={"use": spec.target})), cluster.share(log)
        task = cluster.submit(RecommenderSpec.trained, *shared, seed, replicate)
        return lambda: cluster.result(task)

    def simulate(
        self,
        kind: type[Simulation],
        job: Job,
        platform: Platform,
        stored: Replicate,
        only_here: bool,
    ) -> None:
        """Run a job's days under a model of this `kind`, and store the shards that are missing."""
        can = platform.policy.capabilities
        are_apart = kind is Simulation and not (can.shares_learning or platform.keep)
        if are_apart and not only_here and (cluster := self._connected()):
            is_shared = bool(self.settings.store) or self.settings.ray.reveal() == "local"  # type: ignore[union-attr]
            cluster.browse(job, platform, stored, is_shared)
            return
        in_threads = (
            kind is Simulation
            and job.brain.thread_safe
            and can.thread_safe
            and len(stored.shards) > 1
        )
        model = kind(
            job, platform, stored.shards, stored, partial(self._each, in_threads, job.days == 1)
        )
        for day in range(1, job.days + 1):
            model.step()
            if model.day != day or model.running != (day < job.days):
                raise RecsandboxError(
                    f"{kind.__name__}.step must call super().step() once, and leave `running` alone. To end "
                    "sooner, lower timeline.days."
                )
            progress.report(model.day, job.days, "days")

    def top_lists(self, policy: Policy, request: Request) -> np.ndarray:
        """A policy's items for a request, which is shared among the threads if it may be."""
        if not policy.capabilities.thread_safe:
            return policy.serve(request).items
        parts = list(map(request.take, blocks(len(request.users), 1, cells=USERS_A_THREAD)))
        with self._mapping(in_threads=len(parts) > 1) as each:
            return np.vstack([slate.items for slate in each(policy.serve, parts)])

    def _each(
        self, in_threads: bool, reports: bool, visit: Callable[[range], None], shards: list[range]
    ) -> Iterator[None]:
        with self._mapping(in_threads) as each:
            for shard, _ in zip(shards, each(visit, shards), strict=True):
                if reports:
                    progress.report(shard.stop, shards[-1].stop, "agents")
                yield

    @contextmanager
    def _mapping(self, in_threads: bool) -> Iterator[Callable[..., Iterator[Any]]]:
        """A `map` that runs on this machine's threads, or the plain one."""
        pool = ThreadPoolExecutor(self.threads)
        try:
            with one_blas_thread() if in_threads else nullcontext():
                yield pool.map if in_threads else map
        finally:
            pool.shutdown(cancel_futures=True)

    def close(self) -> None:
        """Leave the cluster, and stop the processes that it started."""
        if self._cluster:
            self._cluster.close()
        if self._processes:
            self._processes.close()

    def _connected(self) -> Cluster | None:
        if self.settings.ray and not self._cluster:
            with progress.stage("Connecting to Ray"):
                self._cluster = Cluster(self.settings.ray.reveal())
        return self._cluster
