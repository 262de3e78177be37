"""Where shards and training run: in this process, on its threads, or on Ray."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from threadpoolctl import threadpool_limits

from recsandbox.data.log import Log
from recsandbox.experiments.config.schema import ExecutionSettings
from recsandbox.experiments.simulation.ray_executor import Cluster
from recsandbox.experiments.simulation.shards import Job, ShardTables
from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.support import progress


class Executor:
    """Runs work as a config's `execution` section says. Nothing that it does changes a result."""

    def __init__(self, settings: ExecutionSettings) -> None:
        self.settings = settings
        self._cluster: Cluster | None = None

    def start_training(
        self, spec: RecommenderSpec, log: Log, seed: int, replicate: int
    ) -> Callable[[], Any] | None:
        """Start on the cluster, and return what waits for the model; None if it must be trained here."""
        if not (spec.is_serializable and (cluster := self._connected())):
            return None
        shared = cluster.share(spec.model_copy(update={"use": spec.target})), cluster.share(log)
        task = cluster.submit(RecommenderSpec.trained, *shared, seed, replicate)
        return lambda: cluster.result(task)

    def browse(
        self,
        job: Job,
        shards: list[range],
        store: Callable[[range, ShardTables], None],
        only_here: bool,
    ) -> Iterator[range]:
        """Run and store the shards, yielding each as it is done."""

        def finish(shard: range) -> range:
            store(shard, job.browse(shard))
            return shard

        can = job.policy.capabilities
        if not (only_here or can.shares_learning) and (cluster := self._connected()):
            for shard, tables in cluster.browse(job, shards):
                store(shard, tables)
                yield shard
        elif job.brain.thread_safe and can.thread_safe and len(shards) > 1:
            pool = ThreadPoolExecutor(self.settings.threads or min(os.cpu_count() or 1, 8))
            try:
                with threadpool_limits(1, "blas"):
                    yield from pool.map(finish, shards)
            finally:
                pool.shutdown(cancel_futures=True)
        else:
            yield from map(finish, shards)

    def close(self) -> None:
        """Leave the cluster, if it joined one."""
        if self._cluster:
            self._cluster.close()

    def _connected(self) -> Cluster | None:
        if self.settings.ray and not self._cluster:
            with progress.stage("Connecting to Ray"):
                self._cluster = Cluster(self.settings.ray.reveal())
        return self._cluster
