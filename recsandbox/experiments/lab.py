"""What a study works with: the data, the agents, and one verb that sets them browsing."""

import copy
import math
import shutil
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from recsandbox.agents.brain import Brain, Mind
from recsandbox.data.loading import load
from recsandbox.data.log import Log
from recsandbox.data.split import Split
from recsandbox.environments.browsing import Display
from recsandbox.environments.history import FAILED
from recsandbox.experiments import metrics, shards
from recsandbox.experiments.config import Config
from recsandbox.experiments.folder import RunFolder
from recsandbox.experiments.shards import Crowd, Job
from recsandbox.experiments.statistics import Estimate
from recsandbox.experiments.trial import STORED, Replicate, Trial
from recsandbox.recommenders.feed import Feed, Request
from recsandbox.recommenders.layers import Fixed, SetAside
from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.support import draws, plugins, progress
from recsandbox.support.errors import ConfigError, RecommenderError
from recsandbox.support.storage import code_digest, digest

if TYPE_CHECKING:
    from recsandbox.llm.client import Client

BRAINS = {
    "fitted": "recsandbox.agents.fitted:FittedBrain",
    "llm": "recsandbox.agents.generative:LLMBrain",
    "hybrid": "recsandbox.agents.generative:HybridBrain",
}
OFFLINE_USERS = 10_000
"""Offline metrics cover the agents' users, and a sample of this many in any case."""


class Lab:
    folder: RunFolder

    def __init__(self, config: Config) -> None:
        self.config, self.condition = config, "origin"
        self.seconds: dict[str, float] = {}
        self.trials: list[Trial] = []
        """Every trial that the run folder's tables will hold."""
        self.tables: dict[str, pd.DataFrame] = {}
        """A study's own tables. Each is saved as a CSV file of its name."""
        self.failures: list[str] = []
        self.clients: dict[str, Client] = {}
        self._splits: dict[str, Split] = {}

    def vary(self, condition: str, changes: Mapping[str, Any] | None = None) -> "Lab":
        """This lab under another condition, with other values at some dotted config keys."""
        other = copy.copy(self)
        other.config, other.condition = self.config.varied(changes or {}), condition
        if not all(
            key.startswith(("session.", "recommenders", "training")) for key in changes or {}
        ):
            for made in ("mind", "brain", "crowd"):
                vars(other).pop(made, None)
        return other

    @property
    def _data_key(self) -> str:
        data = self.config.data
        return digest(
            [id(v) if isinstance(v, pd.DataFrame) else v for _, v in data], self.config.seed
        )

    @property
    def split(self) -> Split:
        key = self._data_key
        if key not in self._splits:
            with progress.stage("Reading the data", self.seconds):
                self._splits[key] = load(self.config.data, self.config.seed)
        return self._splits[key]

    @cached_property
    def mind(self) -> Mind:
        config = self.config
        knowledge = self.split.knowledge(config.agents.knows)
        return Mind(knowledge, config.agents, config.assumptions, config.seed, config.llm, self.llm)

    def llm(self) -> "Client":
        """One client for the whole run, so that its caps and its concurrency are the run's."""
        from recsandbox.llm.client import Client

        if not self.clients:
            folder = getattr(self, "folder", None)
            self.clients["llm"] = Client(self.config.llm, folder.ledger if folder else ":memory:")
        return self.clients["llm"]

    @property
    def brain_class(self) -> type[Brain]:
        found = plugins.find(self.config.agents.brain, "brains", BRAINS)
        if not (isinstance(found, type) and issubclass(found, Brain)):
            raise ConfigError(f"agents.brain: {found!r} is not a brain. Subclass recsandbox.Brain.")
        return found

    @property
    def brain_name(self) -> str:
        return str(self.config.described()["agents"]["brain"]).rpartition(":")[2].strip("<>")

    @cached_property
    def brain(self) -> Brain:
        mind = self.mind
        with progress.stage("Building the agents", self.seconds):
            brain = self.brain_class(mind)
            _ = brain.item_vectors
        return brain

    @cached_property
    def crowd(self) -> Crowd:
        ids, count = self.split.train.user_ids, self.config.agents.count
        return Crowd.of(len(ids) if count == "all" else count, draws.id_keys(ids), self.config.seed)

    def fit(self, spec: RecommenderSpec, replicate: int = 0, grown: Log | None = None) -> Feed:
        """The recommender, trained on train or on `grown`, which is train and more."""
        with progress.stage(f"Training {spec.name}", self.seconds):
            return spec.fit(self.split.train, self.config.seed, replicate, grown, self.llm)

    def mean(self, values: ArrayLike, users: ArrayLike) -> Estimate:
        """The mean of `values` with its interval, where `users` holds each one's user row."""
        return Estimate.of(values, np.asarray(users, dtype=int), self.split.train.shape[0])

    def present(self, name: str, lists: np.ndarray, page_size: int) -> pd.DataFrame:
        """The impressions from showing each of `crowd.users` their whole row of `lists`."""
        pages = max(math.ceil(lists.shape[1] / page_size), 1)
        session = {"page_size": page_size, "max_pages": pages, "early_exit": False, "rounds": 1}
        lab = self.vary(self.condition, {f"session.{key}": value for key, value in session.items()})
        feed = Fixed(name, self.split.train, self.crowd.users, lists)
        shown = lab.trial(name, lambda _: feed).frame("impressions")
        if shown.empty:
            raise ConfigError(
                f"No agent has any item for '{name}'. Raise agents.count, or the share of test."
            )
        return shown

    def try_all(self) -> list[Trial]:
        """A trial of each of the config's recommenders. One that fails costs the others nothing."""
        trials = []
        for spec in self.config.recommenders:
            try:
                trials.append(self.simulate(spec))
            except RecommenderError as error:
                self.failures.append(str(error).rstrip(".") + ".")
                cause = error
        if not trials:
            raise RecommenderError(" ".join(self.failures)) from cause.__cause__
        return trials

    def simulate(
        self,
        spec: RecommenderSpec,
        make: Callable[[int], Feed] | None = None,
        display: Display | None = None,
        offline: bool = True,
    ) -> Trial:
        """Let the agents browse a recommender. Whatever an earlier attempt finished is kept.

        `make` gives the feed for each training seed, if it is not just `spec` fitted on train.
        """
        seeds = self.config.training_seeds if spec.takes_seed else 1
        trial = self.trial(
            spec.name, make or partial(self.fit, spec), spec.fingerprint(), seeds, display, offline
        )
        trial.trained_once = spec.takes_seed and seeds == 1
        return trial

    def trial(
        self,
        name: str,
        make: Callable[[int], Feed],
        code: str = "",
        seeds: int = 1,
        display: Display | None = None,
        offline: bool = False,
    ) -> Trial:
        """As `simulate`, for any feed. Stored results are kept while `code` is the same."""
        if any(
            (trial.recommender, trial.condition) == (name, self.condition) for trial in self.trials
        ):
            raise ConfigError(
                f"The study tries {name} twice as '{self.condition}'. Name each condition by "
                "lab.vary."
            )
        key = digest(name, self.condition, code, self.folder.own_code, code_digest("."))
        label = name if self.condition == "origin" else f"{name} ({self.condition})"
        replicates = [
            self._replicate(
                self.folder.parts / f"{key}-{seed}", label, partial(make, seed), display, offline
            )
            for seed in range(seeds)
        ]
        self.trials.append(Trial(name, self.condition, self.split, replicates))
        if self.brain_class.uses_llm:
            self._check_failures(self.trials[-1])
        return self.trials[-1]

    def _check_failures(self, trial: Trial) -> None:
        ended = pd.concat(replicate.frame("sessions")["ended"] for replicate in trial.replicates)
        if (ended == FAILED).mean() > self.config.llm.max_failure_share:
            for replicate in trial.replicates:
                shutil.rmtree(replicate.folder)
            what = f"{(ended == FAILED).sum()} of {len(ended)} sessions with {trial.recommender} failed"
            raise self.llm().too_many_failures(what)

    def _replicate(
        self,
        folder: Path,
        label: str,
        make: Callable[[], Feed],
        display: Display | None,
        offline: bool,
    ) -> Replicate:
        in_shards = Replicate(folder, self.crowd.shards(self.config.execution.batch_size))
        together = Replicate(folder, self.crowd.shards(self.crowd.count))
        for stored in (in_shards, together):
            if all(stored.path("sessions", shard).exists() for shard in stored.shards):
                return stored
        feed = make()
        replicate = together if feed.shares_learning else in_shards
        job = Job(self.crowd, self.brain, self.config.session, feed, display)
        if offline:
            with progress.stage(f"Scoring {label} offline", self.seconds):
                replicate.write("top", self._top(feed))
        with progress.stage(f"Browsing {label}", self.seconds):
            left = [s for s in replicate.shards if not replicate.path("sessions", s).exists()]
            for shard, tables in shards.browse_all(job, left):
                for name in STORED:
                    replicate.write(name, tables[name], shard)
                progress.report(shard.stop, self.crowd.count, "agents")
        return replicate

    def _top(self, feed: Feed) -> pa.Table:
        users = np.union1d(self.crowd.users, self.crowd.order[:OFFLINE_USERS]).astype(np.int32)
        top = SetAside(feed, self.split.valid).rank(Request.outside_sessions(users, metrics.K))
        return pa.table({"user": users} | {str(rank): items for rank, items in enumerate(top.T)})
