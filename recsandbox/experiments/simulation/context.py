"""`Lab`, the object that a study works with."""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from recsandbox.agents.brains import brain_class
from recsandbox.agents.brains.base import AgentContext
from recsandbox.agents.population import Population
from recsandbox.agents.response.model import ResponseModel
from recsandbox.agents.returns.anchoring import Anchored
from recsandbox.data import summary
from recsandbox.data.log import Log
from recsandbox.data.split import Split
from recsandbox.environments.platform import Keep, day_of
from recsandbox.environments.session import Display
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.results.run_folder import RunFolder
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation import baseline, held_out
from recsandbox.experiments.simulation.resources import RunResources, method_key
from recsandbox.experiments.simulation.simulator import Plan, Simulator
from recsandbox.recommenders.adapters.precomputed import PrecomputedLists
from recsandbox.recommenders.policy import Policy
from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.recommenders.validation import recommender_error
from recsandbox.support import progress
from recsandbox.support.errors import ConfigError, RecommenderError
from recsandbox.support.storage import digest

if TYPE_CHECKING:
    from recsandbox.llm.client import Client


@dataclass(eq=False, repr=False)
class Lab:
    """One config of a run, under one named condition: its data, its agents, and ways to try a recommender.

    It holds nothing but its config. All labs of a run share one `simulator`, which does the work.
    """

    config: Config
    """The settings, as attributes such as `config.session.page_size`."""
    simulator: Simulator
    condition: str = "origin"
    cell: str = ""
    """The label of its cell, in a sweep."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """A study's own tables. Each is saved as a CSV file of its name."""

    @classmethod
    def open(cls, config: Config, folder: RunFolder) -> "Lab":
        """A lab with resources of its own, which stores its shards in `folder`."""
        return cls(config, Simulator(RunResources(config), folder))

    def vary(self, condition: str, changes: Mapping[str, Any] | None = None) -> "Lab":
        """This lab under another condition, with other values at some dotted config keys."""
        return replace(self, config=self.config.varied(changes or {}), condition=condition)

    @property
    def resources(self) -> RunResources:
        """What the run's labs share."""
        return self.simulator.resources

    @cached_property
    def split(self) -> Split:
        """The data, as `train`, `valid` and `test`."""
        return self.resources.split(self.config)

    @property
    def mind(self) -> AgentContext:
        """All that the agents may know."""
        return self.resources.context(self.config)

    @property
    def responses(self) -> ResponseModel | None:
        """The model of responses to what is shown, if the data has impressions."""
        return self.resources.responses(self.config)

    @property
    def too_thin(self) -> str | None:
        """Why the agents could learn next to nothing, if that is so. A response model knows its own doubt."""
        return None if self.mind.sees_impressions else summary.too_thin(self.mind.knowledge.log)

    @property
    def population(self) -> Population:
        """The agents: their `count`, and the rows of the `users` that they stand for."""
        return self.resources.population(self.config)

    @property
    def returns(self) -> Anchored | None:
        """What decides when agents visit, on a timeline whose visits are not daily."""
        if not self._has_returns:
            return None
        spec = self.config.baseline
        make = partial(
            baseline.anchored,
            self.simulator,
            self.config,
            partial(self._untouched, spec),
            self._code(spec),
        )
        return self.resources.returns(self.config, make)

    @property
    def uses_llm(self) -> bool:
        """Whether the brain calls a chat model."""
        return brain_class(self.config.agents.brain).uses_llm

    @property
    def is_costly(self) -> bool:
        """Whether the brain's pages take a language model."""
        return self.uses_llm or brain_class(self.config.agents.brain).is_costly

    def llm(self) -> "Client":
        """The client for the config's chat model."""
        return self.resources.llm(self.config)

    def stage(self, label: str) -> AbstractContextManager[None]:
        """Show that some work is under way, and note its seconds in the manifest."""
        return progress.stage(label, self.resources.seconds)

    def work_folder(self, name: str) -> Path:
        """A folder for a study's unfinished work. A resume finds it again, and a finished run deletes it."""
        return self.simulator.folder.parts.resolve() / digest(
            name, self.cell, self.simulator.folder.own_code
        )

    def mean(self, values: ArrayLike, users: ArrayLike) -> Estimate:
        """The mean of `values` with its interval, where `users` holds each one's user row."""
        return Estimate.of(values, np.asarray(users, dtype=int), self.split.train.shape[0])

    def seeds(self, spec: RecommenderSpec) -> int:
        """How many times a recommender is trained."""
        return self.config.training_seeds if spec.takes_seed else 1

    def fit(self, spec: RecommenderSpec, replicate: int = 0, grown: Log | None = None) -> Policy:
        """The recommender under one training seed, trained on train or on `grown`, which is train and more."""
        log = self.split.train if grown is None else grown
        model = self.resources.model(
            self.config, spec, replicate, log, keep=bool(self.cell) and grown is None
        )
        policy = spec.policy(model, self.split.train, self.config.seed)
        if grown is None:  # for whatever is asked of it before any day begins
            policy.start_day(day_of(self.mind.knowledge, 1)._replace(number=0))
        return policy

    def train_ahead(self) -> None:
        """Start training, on other cores or a cluster, each recommender that has no stored shards."""
        for spec in self.config.recommenders:
            for seed in range(self.seeds(spec)):
                if not self.simulator.shards_folder(
                    self._new(spec.name), self._code(spec), seed
                ).exists():
                    self.resources.train_ahead(self.config, spec, seed)

    def try_all(self) -> list[Trial]:
        """A trial of each of the config's recommenders. One that fails costs the others nothing."""
        trials, failures = [], self.simulator.failures
        self.train_ahead()
        for spec in self.config.recommenders:
            try:
                trials.append(self.simulate(spec))
            except RecommenderError as error:
                failures.append(str(error) + "." * (str(error)[-1] not in ".?"))
                cause = error
        if not trials:
            raise RecommenderError(" ".join(failures)) from cause.__cause__
        return trials

    def simulate(
        self,
        spec: RecommenderSpec,
        make: Callable[[int], Policy] | None = None,
        display: Display | None = None,
        offline: bool = True,
        keep: Keep | None = None,
    ) -> Trial:
        """Let the agents browse `spec`, which is one of `config.recommenders`, and return the
        trial with its `metrics`.

        `make` replaces its training: it takes a training seed's number, and gives the policy.
        `display` changes the ratings that pages show, and `offline` scores the lists against test too.
        On a timeline, `keep` picks the impressions that retraining takes as watched.
        """
        trial = replace(
            self._new(spec.name),
            seeded=spec.takes_seed,
            method=method_key(spec),
            sees_only_train=spec.sees_only_train,
            adapts=spec.adapts,
            returns=self.returns,
        )
        refit = None if make or not spec.is_trained else partial(self.fit, spec)
        plan = Plan(
            make or partial(self.fit, spec),
            self._code(spec),
            self.seeds(spec),
            display,
            offline,
            refit,
            keep,
        )
        self.simulator.run(trial, plan)
        # A comparison scores an empty list, but a study of one has nothing to go on.
        if not offline:
            self.require_impressions()
        return trial

    def require_impressions(self) -> None:
        """Refuse to go on if no trial so far has shown anything to anyone."""
        trials = self.simulator.trials
        if not any(trial.replicates[0].columns("impressions") for trial in trials):
            what = "has nothing to show that its users have not consumed. Give it other items."
            raise recommender_error(trials[-1].recommender, what)

    def try_lists(self, name: str, lists: np.ndarray, offline: bool = False) -> Trial:
        """A trial in which each of `population.users` is shown their row of `lists`."""
        policy = PrecomputedLists(name, self.split.train, self.population.users, lists)
        trial = self.vary(self.condition, {"timeline": None})._new(name)
        return self.simulator.run(trial, Plan(lambda _: policy, offline=offline))

    def present(self, name: str, lists: np.ndarray, page_size: int) -> pd.DataFrame:
        """The impressions from showing each of `population.users` their whole row of `lists`."""
        pages = max(math.ceil(lists.shape[1] / page_size), 1)
        session = {"page_size": page_size, "max_pages": pages, "early_exit": False, "rounds": 1}
        lab = self.vary(self.condition, {f"session.{key}": value for key, value in session.items()})
        shown = lab.try_lists(name, lists).frame("impressions")
        if shown.empty:
            raise ConfigError(
                f"No agent has any item for '{name}'. Raise agents.count, or the share of test."
            )
        return shown

    def _untouched(self, spec: RecommenderSpec) -> Policy:
        """A recommender to be tried with no effect on its own trial, or else `popular`."""
        return held_out.fresh_copy(self.fit(spec)) or self.fit(RecommenderSpec.parse("popular"))

    def _new(self, name: str) -> Trial:
        return Trial(name, self.condition, self.split, self.config, [], self.cell)

    def _code(self, spec: RecommenderSpec) -> str:
        specs = [spec, self.config.baseline] if self._has_returns else [spec]
        return "".join(
            each.fingerprint() + self.simulator.folder.attempt * each.is_users_code
            for each in specs
        )

    @property
    def _has_returns(self) -> bool:
        return bool(self.config.timeline and not self.config.timeline.daily)
