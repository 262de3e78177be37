"""What a study works with: the data, the agents, and one verb that sets them browsing."""

import copy
import math
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from recsandbox.agents.brains.base import AgentContext, Brain
from recsandbox.agents.brains.validation import CheckedBrain
from recsandbox.data.log import Log
from recsandbox.data.split import Split
from recsandbox.environments.model import Display
from recsandbox.environments.recorder import FAILED
from recsandbox.experiments.audit import witnesses
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.evaluation import metrics
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.results.run_folder import RunFolder
from recsandbox.experiments.results.trial import Replicate, Trial
from recsandbox.experiments.simulation.resources import RunResources
from recsandbox.experiments.simulation.shards import Job, Population, held_out_users
from recsandbox.recommenders.policy import Policy, Request
from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.recommenders.wrappers.base import PrecomputedLists
from recsandbox.support import plugins, progress
from recsandbox.support.errors import ConfigError, RecommenderError
from recsandbox.support.storage import code_digest, digest

if TYPE_CHECKING:
    from recsandbox.llm.client import Client

BRAINS = {
    "fitted": "recsandbox.agents.brains.fitted:FittedBrain",
    "llm": "recsandbox.agents.brains.llm:LLMBrain",
    "hybrid": "recsandbox.agents.brains.llm:HybridBrain",
}
OFFLINE_USERS = 10_000
"""Offline metrics cover the agents' users, and a sample of this many in any case."""


class Lab:
    folder: RunFolder

    def __init__(self, config: Config) -> None:
        self.config, self.cell, self.condition = config, "", "origin"
        self.resources = RunResources(config)
        self.seconds = self.resources.seconds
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
        for made in ("split", "mind", "brain", "unlisted", "crowd"):
            vars(self).pop(made, None)

    @cached_property
    def split(self) -> Split:
        return self.resources.split(self.config)

    @cached_property
    def mind(self) -> AgentContext:
        config = self.config
        knowledge = self.split.knowledge(config.agents.knows)
        return AgentContext(
            knowledge, config.agents, config.assumptions, config.seed, config.llm, self.llm
        )

    def llm(self) -> "Client":
        folder = getattr(self, "folder", None)
        return self.resources.llm(self.config, folder.ledger if folder else ":memory:")

    @property
    def brain_class(self) -> type[Brain]:
        found = plugins.find(self.config.agents.brain, "brains", BRAINS)
        if not (isinstance(found, type) and issubclass(found, Brain)):
            raise ConfigError(f"agents.brain: {found!r} is not a brain. Subclass recsandbox.Brain.")
        return found

    @property
    def brain_name(self) -> str:
        return str(getattr(brain := self.config.agents.brain, "__qualname__", brain)).rpartition(
            ":"
        )[2]

    @cached_property
    def brain(self) -> Brain:
        mind = self.mind
        with progress.stage("Building the agents", self.seconds):
            kind = self.brain_class
            brain = kind(mind) if plugins.is_ours(kind) else CheckedBrain(kind, mind)
            _ = brain.item_vectors
        return brain

    @cached_property
    def unlisted(self) -> dict[str, np.ndarray]:
        """For each rankings file that misses some users, their rows."""
        found = {}
        for spec in self.config.recommenders:
            with suppress(RecommenderError):  # its trial reports that, and spares the others
                found[spec.name] = spec.unlisted_users(self.split.train)
        return {name: users for name, users in found.items() if len(users)}

    @cached_property
    def population(self) -> Population:
        """Agents for the users that every recommender can serve, so that all meet the same ones."""
        ids, agents, seed = self.split.train.user_ids, self.config.agents, self.config.seed
        eligible = held_out_users(ids, seed, agents.hold_out or 1)
        if not eligible.any():
            raise ConfigError("agents.hold_out holds out none of these users. Raise it.")
        for users in self.unlisted.values():
            eligible[users] = False
        if not eligible.any():
            raise ConfigError(
                f"No user to simulate has a list in {' and in '.join(self.unlisted)}. "
                "List the same users in each."
            )
        return Population.of(agents.count, ids, seed, eligible)

    @property
    def extra_page(self) -> bool:
        """A listener gets one more page from an agent that is leaving, and so must its rivals."""
        config = self.config
        return config.session.critiques == "leaving" and any(
            spec.listens for spec in config.recommenders
        )

    def fit(self, spec: RecommenderSpec, replicate: int = 0, grown: Log | None = None) -> Policy:
        """The recommender, trained on train or on `grown`, which is train and more."""
        log, seed = self.split.train if grown is None else grown, self.config.seed
        train = partial(spec.trained, log, seed, replicate, self.llm)
        with progress.stage(f"Training {spec.name}", self.seconds):
            model = self.resources.trained(
                spec, log, seed, replicate, train, keep=bool(self.cell) and grown is None
            )
        return spec.policy(model, self.split.train, seed)

    def train_ahead(self) -> None:
        for spec in self.config.recommenders:
            for seed in range(self.seeds(spec)):
                if not self._parts(spec.name, self._code(spec), seed).exists():
                    self.resources.train_ahead(spec, self.split.train, self.config.seed, seed)

    def seeds(self, spec: RecommenderSpec) -> int:
        """How many times a recommender is trained."""
        return self.config.training_seeds if spec.takes_seed else 1

    def _code(self, spec: RecommenderSpec) -> str:
        return spec.fingerprint() + self.folder.attempt * spec.is_users_code

    def _parts(self, name: str, code: str, seed: int) -> Path:
        versions = code, self.folder.own_code, code_digest(".")
        return self.folder.parts / digest(name, self.cell, self.condition, seed, versions)

    def mean(self, values: ArrayLike, users: ArrayLike) -> Estimate:
        """The mean of `values` with its interval, where `users` holds each one's user row."""
        return Estimate.of(values, np.asarray(users, dtype=int), self.split.train.shape[0])

    def present(self, name: str, lists: np.ndarray, page_size: int) -> pd.DataFrame:
        """The impressions from showing each of `population.users` their whole row of `lists`."""
        pages = max(math.ceil(lists.shape[1] / page_size), 1)
        session = {"page_size": page_size, "max_pages": pages, "early_exit": False, "rounds": 1}
        lab = self.vary(self.condition, {f"session.{key}": value for key, value in session.items()})
        policy = PrecomputedLists(name, self.split.train, self.population.users, lists)
        shown = lab.trial(name, lambda _: policy).frame("impressions")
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
        make: Callable[[int], Policy] | None = None,
        display: Display | None = None,
        offline: bool = True,
    ) -> Trial:
        """Let the agents browse a recommender. Whatever an earlier attempt finished is kept.

        `make` gives the policy for each training seed, if it is not just `spec` fitted on train.
        """
        seeds = self.seeds(spec)
        trial = self.trial(
            spec.name, make or partial(self.fit, spec), self._code(spec), seeds, display, offline
        )
        trial.seeded, trial.sees_only_train = spec.takes_seed, spec.sees_only_train
        return trial

    def trial(
        self,
        name: str,
        make: Callable[[int], Policy],
        code: str = "",
        seeds: int = 1,
        display: Display | None = None,
        offline: bool = False,
    ) -> Trial:
        """As `simulate`, for any policy. Stored results are kept while `code` is the same."""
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
        self.trials.append(
            Trial(name, self.condition, self.split, self.config, replicates, self.cell)
        )
        if self.brain_class.uses_llm:
            self._check_failures(self.trials[-1])
        return self.trials[-1]

    def _check_failures(self, trial: Trial) -> None:
        ended = trial.frame("sessions")["ended"]
        if (ended == FAILED).mean() > self.config.llm.max_failure_share:
            for replicate in trial.replicates:
                shutil.rmtree(replicate.folder)
            what = f"{(ended == FAILED).sum()} of {len(ended)} sessions with {trial.recommender} failed"
            raise self.llm().too_many_failures(what)

    def _replicate(
        self,
        folder: Path,
        label: str,
        make: Callable[[], Policy],
        display: Display | None,
        offline: bool,
    ) -> Replicate:
        replicate = self._stored(folder, self.population)
        if not replicate or (
            offline and not (replicate.has("top") and self._held_out_is_whole(folder))
        ):
            policy = make()
            job = Job(
                self.population, self.brain, self.config.session, policy, display, self.extra_page
            )
            if offline:
                with progress.stage(f"Scoring {label} offline", self.seconds):
                    fresh, top = witnesses.fresh_copy(policy), self._top(policy)
            replicate = self._browse(folder, job, f"Browsing {label}")
            if offline:
                if fresh:  # last, so that no held-out row can reach the agents' pages
                    people = witnesses.HeldOutResponses(
                        self.mind, self.split.future(self.config.agents.knows)
                    )
                    job = Job(self.population.without_clones(), people, self.config.session, fresh)
                    self._browse(folder / "held-out", job, f"Scoring {label} offline")
                replicate.write("top", top)
        replicate.held_out = self._stored(folder / "held-out", self.population.without_clones())
        return replicate

    def _stored(self, folder: Path, population: Population) -> Replicate | None:
        sizes = self.config.execution.batch_size, population.count
        candidates = (Replicate(folder, population.shards(size)) for size in sizes)
        return next((stored for stored in candidates if stored.is_whole), None)

    def _held_out_is_whole(self, folder: Path) -> bool:
        """A recommender that held-out rows cannot answer has no such folder."""
        folder /= "held-out"
        return not folder.exists() or bool(self._stored(folder, self.population.without_clones()))

    def _browse(self, folder: Path, job: Job, stage: str) -> Replicate:
        size = (
            job.population.count if job.policy.shares_learning else self.config.execution.batch_size
        )
        replicate = Replicate(folder, job.population.shards(size))
        with progress.stage(stage, self.seconds):
            left = [s for s in replicate.shards if not replicate.holds(s)]
            for shard in self.resources.browse(job, left, replicate.store):
                progress.report(shard.stop, job.population.count, "agents")
        return replicate

    def _top(self, policy: Policy) -> pa.Table:
        users = np.union1d(self.population.users, self.population.order[:OFFLINE_USERS]).astype(
            np.int32
        )
        top = policy.rank(Request.outside_sessions(users, metrics.K, self.split.past))
        return pa.table({"user": users} | {str(rank): items for rank, items in enumerate(top.T)})
