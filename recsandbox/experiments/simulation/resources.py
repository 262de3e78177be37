"""What all the labs of one run share: data, models in training, the LLM client and the cluster."""

import inspect
import json
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from threadpoolctl import threadpool_limits

from recsandbox.data.loading import load
from recsandbox.data.log import Log
from recsandbox.data.split import Split
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.simulation.ray_executor import Cluster
from recsandbox.experiments.simulation.shards import Job, ShardTables
from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.support import progress
from recsandbox.support.secrets import revealed
from recsandbox.support.settings import Settings
from recsandbox.support.storage import digest

if TYPE_CHECKING:
    from recsandbox.llm.client import Client


class RunResources:
    def __init__(self, config: Config) -> None:
        self.execution = config.execution
        self.seconds: dict[str, float] = {}
        self.clients: dict[str, Client] = {}
        self.dry_run: Client | None = None
        """Answers in place of every model, when a run is only rehearsed."""
        self._splits: dict[str, Split] = {}
        self._training: dict[str, Any] = {}
        self._models: dict[str, Any] = {}
        self._cluster: Cluster | None = None

    def split(self, config: Config) -> Split:
        key = digest(
            [id(v) if isinstance(v, pd.DataFrame) else v for _, v in config.data], config.seed
        )
        if key not in self._splits:
            with progress.stage("Reading the data", self.seconds):
                self._splits[key] = load(config.data, config.seed)
        return self._splits[key]

    def llm(self, config: Config, ledger: Path | str) -> "Client":
        """One client for each model, and one budget, so that the caps are the whole run's."""
        from recsandbox.llm.client import Client

        if self.dry_run:
            return self.dry_run
        key = digest(
            _exactly(
                {
                    name: value
                    for name, value in config.llm
                    if name not in ("prompts", "mask_titles")
                }
            )
        )
        if key not in self.clients:
            budget = next((client.budget for client in self.clients.values()), ledger)
            self.clients[key] = Client(config.llm, budget)
        return self.clients[key]

    @property
    def cluster(self) -> Cluster | None:
        if self.execution.ray and not self._cluster:
            with progress.stage("Connecting to Ray", self.seconds):
                self._cluster = Cluster(self.execution.ray.reveal())
        return self._cluster

    def train_ahead(self, spec: RecommenderSpec, log: Log, seed: int, replicate: int) -> None:
        """On a cluster, start the training now, beside every other."""
        key = _model_key(spec, log, seed, replicate)
        if spec.is_serializable and key not in self._training and (cluster := self.cluster):
            shared = cluster.share(spec.model_copy(update={"use": spec.target})), cluster.share(log)
            self._training[key] = cluster.submit(RecommenderSpec.trained, *shared, seed, replicate)

    def trained(
        self,
        spec: RecommenderSpec,
        log: Log,
        seed: int,
        replicate: int,
        train: Callable[[], Any],
        keep: bool,
    ) -> Any:
        """A fitted model. With `keep`, one that does not learn from pages is shared by later cells."""
        key = _model_key(spec, log, seed, replicate)
        if key in self._models:
            return self._models[key]
        model = (
            self._cluster.result(self._training[key])
            if self._cluster and key in self._training
            else train()
        )
        if keep and inspect.isclass(spec.target) and not hasattr(model, "observe"):
            self._models[key] = model
        return model

    def browse(
        self, job: Job, shards: list[range], store: Callable[[range, ShardTables], None]
    ) -> Iterator[range]:
        """Run and store the shards, yielding each as it is done."""

        def finish(shard: range) -> range:
            store(shard, job.browse(shard))
            return shard

        # An LLM's calls wait on the network and not on cores, and its caps are kept in this process.
        if not self.clients and not job.policy.shares_learning and (cluster := self.cluster):
            for shard, tables in cluster.browse(job, shards):
                store(shard, tables)
                yield shard
        elif job.thread_safe and len(shards) > 1:
            pool = ThreadPoolExecutor(self.execution.threads or min(os.cpu_count() or 1, 8))
            try:
                with threadpool_limits(1, "blas"):
                    yield from pool.map(finish, shards)
            finally:
                pool.shutdown(cancel_futures=True)
        else:
            yield from map(finish, shards)

    def close(self) -> None:
        for client in self.clients.values():
            client.close()
        if self._cluster:
            self._cluster.close()


def _model_key(spec: RecommenderSpec, log: Log, seed: int, replicate: int) -> str:
    return digest(id(spec.target), _exactly(spec.arguments), log.digest, seed, replicate)


def _exactly(settings: dict[str, Any]) -> str:
    """Two objects may print alike, so each goes by its identity."""
    return json.dumps(
        revealed(settings),
        default=lambda value: dict(value) if isinstance(value, Settings) else id(value),
    )
