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
from recsandbox.agents.checked import CheckedBrain
from recsandbox.data.log import Log
from recsandbox.data.split import Split
from recsandbox.environments.browsing import Display
from recsandbox.environments.history import FAILED
from recsandbox.experiments import metrics
from recsandbox.experiments.config import Config
from recsandbox.experiments.folder import RunFolder
from recsandbox.experiments.shards import Crowd, Job
from recsandbox.experiments.statistics import Estimate
from recsandbox.experiments.trial import Replicate, Trial
from recsandbox.experiments.workshop import Workshop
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
        self.config, self.cell, self.condition = config, "", "origin"
        self.workshop = Workshop(config)
        self.seconds = self.workshop.seconds
        self.trials: list[Trial] = []
        """Every trial that the run folder's tables will hold."""
        self.tables: dict[str, pd.DataFrame] = {}
        """A study's own tables. Each is saved as a CSV file of its name."""
        self.failures: list[str] = []

    def vary(self, condition: str, changes: Mapping[str, Any] | None = None) -> "Lab":
        """This lab under another condition, with other values at some dotted config keys."""
        other = copy.copy(self)
        other.config, other.condition = self.config.varied(changes or {}), condition
        if not all(
            key.startswith(("session.", "recommenders", "training")) for key in changes or {}
        ):
            other.release()
        return other

    def cell_of(self, label: str, config: Config) -> "Lab":
        """The lab of one cell of a sweep."""
        other = copy.copy(self)
        other.config, other.cell, other.tables = config, label, {}
        other.release()
        return other

    def release(self) -> None:
        """Drop what was made from the config, to be made again when it is needed."""
        for made in ("split", "mind", "brain", "crowd"):
            vars(self).pop(made, None)

    @cached_property
    def split(self) -> Split:
        return self.workshop.split(self.config)

    @cached_property
    def mind(self) -> Mind:
        config = self.config
        knowledge = self.split.knowledge(config.agents.knows)
        return Mind(knowledge, config.agents, config.assumptions, config.seed, config.llm, self.llm)

    def llm(self) -> "Client":
        folder = getattr(self, "folder", None)
        return self.workshop.llm(self.config, folder.ledger if folder else ":memory:")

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
            kind = self.brain_class
            brain = kind(mind) if plugins.is_ours(kind) else CheckedBrain(kind, mind)
            _ = brain.item_vectors
        return brain

    @cached_property
    def crowd(self) -> Crowd:
        ids, count = self.split.train.user_ids, self.config.agents.count
        return Crowd.of(len(ids) if count == "all" else count, draws.id_keys(ids), self.config.seed)

    def fit(self, spec: RecommenderSpec, replicate: int = 0, grown: Log | None = None) -> Feed:
        """The recommender, trained on train or on `grown`, which is train and more."""
        log, seed = self.split.train if grown is None else grown, self.config.seed
        train = partial(spec.trained, log, seed, replicate, self.llm)
        with progress.stage(f"Training {spec.name}", self.seconds):
            model = self.workshop.trained(
                spec, log, seed, replicate, train, keep=bool(self.cell) and grown is None
            )
        return spec.feed(model, self.split.train, seed)

    def train_ahead(self) -> None:
        for spec in self.config.recommenders:
            for seed in range(self._seeds(spec)):
                if not self._parts(spec.name, spec.fingerprint(), seed).exists():
                    self.workshop.train_ahead(spec, self.split.train, self.config.seed, seed)

    def _seeds(self, spec: RecommenderSpec) -> int:
        return self.config.training_seeds if spec.takes_seed else 1

    def _parts(self, name: str, code: str, seed: int) -> Path:
        versions = code, self.folder.own_code, code_digest(".")
        return self.folder.parts / digest(name, self.cell, self.condition, seed, versions)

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
        self.train_ahead()
        for spec in self.config.recommenders:
            try:
                trials.append(self.simulate(spec))
            except RecommenderError as error:
                self.failures.append(str(error) + "." * (str(error)[-1] not in ".?"))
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
        seeds = self._seeds(spec)
        trial = self.trial(
            spec.name, make or partial(self.fit, spec), spec.fingerprint(), seeds, display, offline
        )
        trial.seeded = spec.takes_seed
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
            (trial.recommender, trial.cell, trial.condition) == (name, self.cell, self.condition)
            for trial in self.trials
        ):
            raise ConfigError(
                f"The study tries {name} twice as '{self.condition}'. Name each condition by "
                "lab.vary."
            )
        label = name if self.condition == "origin" else f"{name} ({self.condition})"
        replicates = [
            self._replicate(
                self._parts(name, code, seed), label, partial(make, seed), display, offline
            )
            for seed in range(seeds)
        ]
        self.trials.append(Trial(name, self.condition, self.split, replicates, self.cell))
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
            for shard in self.workshop.browse(job, left, replicate.store):
                progress.report(shard.stop, self.crowd.count, "agents")
        return replicate

    def _top(self, feed: Feed) -> pa.Table:
        users = np.union1d(self.crowd.users, self.crowd.order[:OFFLINE_USERS]).astype(np.int32)
        top = SetAside(feed, self.split.valid).rank(Request.outside_sessions(users, metrics.K))
        return pa.table({"user": users} | {str(rank): items for rank, items in enumerate(top.T)})
