"""A sample of agents browses the baseline recommender, which shows what a usual visit is like."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from recsandbox.agents.population import Population
from recsandbox.agents.returns.anchoring import Anchored
from recsandbox.environments.job import Job
from recsandbox.environments.platform import Platform
from recsandbox.environments.settings import TimelineSettings
from recsandbox.experiments.config.identity import identity_of
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.simulation.simulator import Simulator, hook_of, stored_in
from recsandbox.recommenders.policy import Policy
from recsandbox.support import plugins, progress
from recsandbox.support.storage import code_digest, digest

AGENTS, AGENTS_OF_OTHER_BRAINS = 2000, 100


def anchored(
    simulator: Simulator, config: Config, make: Callable[[], Policy], code: str
) -> Anchored:
    """The config's return model, tied to the policy from `make`, whose fingerprint is `code`."""
    brain, everyone = simulator.resources.brain(config), simulator.resources.population(config)
    is_cheap = plugins.is_ours(type(brain)) and brain.thread_safe
    count = AGENTS if is_cheap else min(everyone.count, AGENTS_OF_OTHER_BRAINS)
    agents = Population(count, np.sort(everyone.order[:count]), everyone.order)
    with progress.stage("Learning when users return", simulator.resources.seconds):
        fitted = brain.mind.returns
    key = digest(
        "baseline",
        identity_of(config),
        brain.mind.knowledge.log.digest,
        code,
        simulator.folder.own_code,
        code_digest("."),
    )
    folder = simulator.folder.shards / key
    if not (stored := stored_in(folder, agents, config, config.days)):
        timeline = TimelineSettings(days=config.days, retrain_every=0)
        unmoved = replace(fitted, effects=0 * fitted.effects)
        job = Job(agents, brain, config.session, None, hook_of(config), timeline, unmoved)
        platform = Platform(make(), brain.mind.knowledge)
        stored = simulator.browse(
            job, platform, config, folder, "Measuring a usual visit to the baseline"
        )
    sessions = (
        stored.frame("sessions").sort_values("agent_id", kind="stable").select_dtypes("number")
    )
    return Anchored(fitted, {name: sessions[name].to_numpy() for name in sessions}, config.days)
