"""Running trials shard by shard into a run folder, keeping whatever an earlier attempt finished."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from recsandbox.agents.brains import brain_class
from recsandbox.agents.population import Population
from recsandbox.data.log import Log
from recsandbox.environments import conversation
from recsandbox.environments.browsing import Hook
from recsandbox.environments.job import Job
from recsandbox.environments.model import Simulation
from recsandbox.environments.platform import Keep, Platform
from recsandbox.environments.recorder import FAILED
from recsandbox.environments.session import Display
from recsandbox.environments.settings import TimelineSettings
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.evaluation import metrics
from recsandbox.experiments.results.replicate import Replicate
from recsandbox.experiments.results.run_folder import RunFolder
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation import held_out
from recsandbox.experiments.simulation.resources import RunResources
from recsandbox.recommenders.policy import Policy, Request
from recsandbox.support import plugins, progress
from recsandbox.support.errors import ConfigError, DataError, RecsandboxError
from recsandbox.support.places import Place
from recsandbox.support.storage import code_digest, digest

OFFLINE_USERS = 10_000
"""Offline metrics cover the agents' users, and a sample of this many in any case."""
HELD_OUT = "held-out"


@dataclass(eq=False)
class Plan:
    """How a trial is to be run."""

    make: Callable[[int], Policy]
    """Gives the policy for each training seed."""
    code: str = ""
    """Stored shards stand while this fingerprint is the same."""
    seeds: int = 1
    display: Display | None = None
    offline: bool = False
    """Whether to score the policy against held-out rows too."""
    refit: Callable[[int, Log], Policy] | None = None
    """Gives the policy for a training seed and a grown log. Without it, nothing is retrained."""
    keep: Keep | None = None
    """Which impressions are logged as watched. With it, the last policy is the one scored offline."""


class Simulator:
    """Runs a run's trials, and collects them in `trials`."""

    def __init__(self, resources: RunResources, folder: RunFolder) -> None:
        self.resources, self.folder, resources.ledger = resources, folder, folder.ledger
        self.trials: list[Trial] = []
        self.failures: list[str] = []
        """Why each recommender that failed did so."""

    def run(self, trial: Trial, plan: Plan) -> Trial:
        """Fill in the trial's replicates, one for each training seed."""
        if any(
            (each.recommender, each.setting) == (trial.recommender, trial.setting)
            for each in self.trials
        ):
            raise ConfigError(
                f"The study tries {trial.recommender} twice as '{trial.condition}'. "
                "Name each condition by lab.vary."
            )
        trial.responses = self.resources.responses(trial.config)
        trial.population = self.resources.population(trial.config)
        trial.replicates = [self._replicate(trial, plan, seed) for seed in range(plan.seeds)]
        if not trial.replicates[0].columns("sessions"):
            raise ConfigError("No agent visited on any day. Raise timeline.days or agents.count.")
        self.trials.append(trial)
        if brain_class(trial.config.agents.brain).uses_llm:
            self._check_failures(trial)
        return trial

    def shards_folder(self, trial: Trial, code: str, seed: int) -> Place:
        """Where one training seed's shards are stored."""
        versions = code, self.folder.own_code, code_digest(".")
        return self.folder.shards / digest(trial.recommender, trial.setting, seed, versions)

    def browse(
        self, job: Job, platform: Platform, config: Config, folder: Place, stage: str
    ) -> Replicate:
        """Run a job into a folder, under the config's Mesa model if the job has its timeline."""
        agents, kind = job.population, model_class(job.timeline)
        together = platform.policy.capabilities.shares_learning
        stored = Replicate(
            folder,
            agents.shards(agents.count if together else config.execution.batch_size),
            job.days,
        )
        if job.timeline and (fault := platform.known.calendar.dates.fault):
            raise DataError(fault)
        with progress.stage(stage, self.resources.seconds), _naming_faults_of(kind):
            # An LLM's calls wait on the network and not on cores, and its caps are kept in this process.
            self.resources.executor.simulate(
                kind, job, platform, stored, bool(self.resources.clients) or job.brain.is_costly
            )
        return stored

    def _replicate(self, trial: Trial, plan: Plan, seed: int) -> Replicate:
        config, folder = trial.config, self.shards_folder(trial, plan.code, seed)
        agents = self.resources.population(config)
        replicate = stored_in(folder, agents, config, config.days)
        if not replicate or (plan.offline and not _is_scored(replicate, agents, config)):
            replicate = self._simulate(trial, plan, seed, folder)
        replicate.held_out = stored_in(folder / HELD_OUT, agents.without_clones(), config)
        return replicate

    def _simulate(self, trial: Trial, plan: Plan, seed: int, folder: Place) -> Replicate:
        config, agents, policy = (
            trial.config,
            self.resources.population(trial.config),
            plan.make(seed),
        )
        label = trial.recommender + f" ({trial.condition})" * (trial.condition != "origin")
        label += f", seed {seed + 1} of {plan.seeds}" * (plan.seeds > 1)
        timeline, brain = config.timeline, self.resources.brain(config)
        if timeline and not plan.refit:
            timeline = timeline.model_copy(update={"retrain_every": 0})
        returns = trial.returns.model if trial.returns else None
        job = Job(agents, brain, config.session, plan.display, hook_of(config), timeline, returns)
        platform = Platform(
            policy, brain.mind.knowledge, plan.refit and partial(plan.refit, seed), plan.keep
        )
        if not plan.offline:
            return self.browse(job, platform, config, folder, f"Browsing {label}")
        users = np.union1d(agents.users, agents.order[:OFFLINE_USERS]).astype(np.int32)
        request = Request.outside_sessions(users, metrics.K, trial.split.past)
        with progress.stage(f"Scoring {label} offline", self.resources.seconds):
            fresh = None if plan.keep else held_out.fresh_copy(policy)
            top = self.resources.executor.top_lists(policy, request)
        replicate = self.browse(job, platform, config, folder, f"Browsing {label}")
        if fresh:  # last, so that no held-out row can reach the agents' pages
            people = held_out.HeldOutResponses(brain.mind, trial.future)
            one_day = timeline and TimelineSettings(days=1)
            session = config.session.model_copy(update={"rounds": 1})
            job = Job(agents.without_clones(), people, session, timeline=one_day)
            self.browse(
                job,
                Platform(fresh, platform.known),
                config,
                folder / HELD_OUT,
                f"Checking {label} against held-out behaviour",
            )
        replicate.write_top(users, platform.policy.serve(request).items if plan.keep else top)
        return replicate

    def _check_failures(self, trial: Trial) -> None:
        failed = trial.frame("sessions")["ended"] == FAILED
        if failed.mean() > trial.config.llm.max_failure_share:
            for replicate in trial.replicates:
                replicate.folder.remove()
            what = f"{failed.sum()} of {len(failed)} sessions with {trial.recommender} failed"
            raise self.resources.llm(trial.config).too_many_failures(what)


def hook_of(config: Config) -> Hook | None:
    """When agents critique. A listener's rivals get its extra page too, so that budgets are equal."""
    if config.session.critiques == "always":
        return conversation.critique_every_page
    listens = any(spec.listens for spec in config.recommenders)
    return (
        conversation.critique_on_leaving
        if listens and config.session.critiques == "leaving"
        else None
    )


def model_class(timeline: TimelineSettings | None) -> type[Simulation]:
    """The Mesa model that `timeline.model` names."""
    found = plugins.find((timeline and timeline.model) or Simulation, "timeline.model", {})
    if not (isinstance(found, type) and issubclass(found, Simulation)):
        raise ConfigError(f"timeline.model: {found!r} is no model. Subclass recsandbox.Simulation.")
    return found


def stored_in(folder: Place, agents: Population, config: Config, days: int = 1) -> Replicate | None:
    """The results in a folder, if they are whole."""
    sizes = config.execution.batch_size, agents.count
    candidates = (Replicate(folder, agents.shards(size), days) for size in sizes)
    return next((stored for stored in candidates if stored.is_whole), None)


@contextmanager
def _naming_faults_of(kind: type[Simulation]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if kind is Simulation or isinstance(error, RecsandboxError | OSError):
            raise
        raise RecsandboxError(
            f"The model {kind.__name__} failed with {plugins.describe_user_error(error)}"
        ) from error


def _is_scored(replicate: Replicate, agents: Population, config: Config) -> bool:
    folder = replicate.folder / HELD_OUT  # absent if held-out rows cannot answer the policy
    return replicate.has_top and (
        not folder.exists() or bool(stored_in(folder, agents.without_clones(), config))
    )
