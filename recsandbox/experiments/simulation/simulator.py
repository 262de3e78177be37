"""Running trials shard by shard into a run folder, keeping whatever an earlier attempt finished."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from recsandbox.agents.brains import brain_class
from recsandbox.agents.population import Population
from recsandbox.environments import conversation
from recsandbox.environments.model import Hook
from recsandbox.environments.recorder import FAILED
from recsandbox.environments.session import Display
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.evaluation import metrics
from recsandbox.experiments.results.run_folder import RunFolder
from recsandbox.experiments.results.trial import Replicate, Trial
from recsandbox.experiments.simulation import held_out
from recsandbox.experiments.simulation.resources import RunResources
from recsandbox.experiments.simulation.shards import Job
from recsandbox.recommenders.policy import Policy, Request
from recsandbox.support import progress
from recsandbox.support.errors import ConfigError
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
        trial.replicates = [self._replicate(trial, plan, seed) for seed in range(plan.seeds)]
        self.trials.append(trial)
        if brain_class(trial.config.agents.brain).uses_llm:
            self._check_failures(trial)
        return trial

    def shards_folder(self, trial: Trial, code: str, seed: int) -> Path:
        """Where one training seed's shards are stored."""
        versions = code, self.folder.own_code, code_digest(".")
        return self.folder.parts / digest(trial.recommender, trial.setting, seed, versions)

    def _replicate(self, trial: Trial, plan: Plan, seed: int) -> Replicate:
        config, folder = trial.config, self.shards_folder(trial, plan.code, seed)
        agents = self.resources.population(config)
        replicate = _stored(folder, agents, config)
        if not replicate or (plan.offline and not _is_scored(replicate, agents, config)):
            replicate = self._simulate(trial, plan, plan.make(seed), folder)
        replicate.held_out = _stored(folder / HELD_OUT, agents.without_clones(), config)
        return replicate

    def _simulate(self, trial: Trial, plan: Plan, policy: Policy, folder: Path) -> Replicate:
        config, agents = trial.config, self.resources.population(trial.config)
        label = trial.recommender + f" ({trial.condition})" * (trial.condition != "origin")
        job = Job(
            agents,
            self.resources.brain(config),
            config.session,
            policy,
            plan.display,
            hook_of(config),
        )
        if not plan.offline:
            return self._browse(job, config, folder, f"Browsing {label}")
        users = np.union1d(agents.users, agents.order[:OFFLINE_USERS]).astype(np.int32)
        with progress.stage(f"Scoring {label} offline", self.resources.seconds):
            fresh = held_out.fresh_copy(policy)
            top = policy.serve(Request.outside_sessions(users, metrics.K, trial.split.past)).items
        replicate = self._browse(job, config, folder, f"Browsing {label}")
        if fresh:  # last, so that no held-out row can reach the agents' pages
            people = held_out.HeldOutResponses(job.brain.mind, trial.future)
            job = Job(agents.without_clones(), people, config.session, fresh)
            self._browse(job, config, folder / HELD_OUT, f"Scoring {label} offline")
        replicate.write_top(users, top)
        return replicate

    def _browse(self, job: Job, config: Config, folder: Path, stage: str) -> Replicate:
        executor, agents = self.resources.executor, job.population
        together = job.policy.capabilities.shares_learning
        replicate = Replicate(
            folder, agents.shards(agents.count if together else config.execution.batch_size)
        )
        with progress.stage(stage, self.resources.seconds):
            left = [shard for shard in replicate.shards if not replicate.holds(shard)]
            # An LLM's calls wait on the network and not on cores, and its caps are kept in this process.
            for shard in executor.browse(job, left, replicate.store, bool(self.resources.clients)):
                progress.report(shard.stop, agents.count, "agents")
        return replicate

    def _check_failures(self, trial: Trial) -> None:
        failed = trial.frame("sessions")["ended"] == FAILED
        if failed.mean() > trial.config.llm.max_failure_share:
            for replicate in trial.replicates:
                shutil.rmtree(replicate.folder)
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


def _stored(folder: Path, agents: Population, config: Config) -> Replicate | None:
    sizes = config.execution.batch_size, agents.count
    candidates = (Replicate(folder, agents.shards(size)) for size in sizes)
    return next((stored for stored in candidates if stored.is_whole), None)


def _is_scored(replicate: Replicate, agents: Population, config: Config) -> bool:
    folder = replicate.folder / HELD_OUT  # absent if held-out rows cannot answer the policy
    return replicate.has("top") and (
        not folder.exists() or bool(_stored(folder, agents.without_clones(), config))
    )
