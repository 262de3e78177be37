"""A config's agents and data, for work outside a run: learning in Gymnasium, and making and
checking a model."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium

from recsandbox.agents.population import Population, held_out_users
from recsandbox.data.loading import load
from recsandbox.data.settings import DataSettings
from recsandbox.environments.gym.envs import BrowseEnv, BrowseVectorEnv
from recsandbox.environments.gym.episodes import Episodes
from recsandbox.environments.gym.interfaces import INTERFACES
from recsandbox.environments.job import Job
from recsandbox.environments.rewards.basic import Reward, reward_of
from recsandbox.experiments.config.loading import Source, read_config
from recsandbox.experiments.results.run_folder import RunFolder
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies import study_of
from recsandbox.recommenders import conformance
from recsandbox.recommenders.spec import BUILT_IN, RecommenderSpec
from recsandbox.support import plugins
from recsandbox.support.errors import ConfigError, suggest


def make_env(
    config: Source | None = None,
    reward: str | Reward | None = None,
    action: str = "page",
    render_mode: None = None,
) -> BrowseEnv:
    """A Gymnasium environment over a config's data, agents, session and timeline; by default the sample's.

    `reward` is a name, a `Stack`, or a function of a `Page` and a `Reaction`. An `action` is a `page`
    of items, a `vector` that items are ranked by, or `scores` for candidates. It has no `render_mode`.
    """
    env = BrowseEnv(_episodes(1, config, reward, action))
    env.spec = replace(
        gymnasium.spec("recsandbox/Browse-v0"),
        kwargs={"config": config, "reward": reward, "action": action},
    )
    return env


def make_vector_env(
    num_envs: int,
    config: Source | None = None,
    reward: str | Reward | None = None,
    action: str = "page",
    render_mode: None = None,
) -> BrowseVectorEnv:
    """As `make_env`, for `num_envs` agents in one batch, which is far faster."""
    return BrowseVectorEnv(_episodes(num_envs, config, reward, action))


def make_model(name: str, **options: Any) -> Any:
    """An unfitted built-in recommender, such as `als`, for a plug-in of your own to build on.

    It takes the options of a config's entry, and has `fit(log)` and `score(user_ids)`.
    """
    if name not in BUILT_IN:
        raise ConfigError(f"There is no built-in recommender '{name}'. {suggest(name, BUILT_IN)}")
    spec = RecommenderSpec.parse({"use": name} | options)
    if wrapper := next((key for key in ("diversify", "explore", "listen") if key in options), None):
        raise ConfigError(f"`{wrapper}` changes pages, not scores. Put it on your plug-in's entry.")
    return spec.build(seed=0)


def check(target: Any, data: Any = "sample", **arguments: Any) -> None:
    """Raise RecsandboxError if the recommender `target`, made with `arguments`, breaks the interface.

    `target` is as `use` in a config, and `data` as `data.path`.
    """
    spec = RecommenderSpec.parse({"use": plugins.resolve_path(target, Path.cwd())} | arguments)
    conformance.check(spec, load(DataSettings.parse({"path": data}, "data")).train)


def _episodes(
    count: int, source: Source | None, reward: str | Reward | None, action: str
) -> Episodes:
    if action not in INTERFACES:
        raise ConfigError(f"The action '{action}' is unknown. {suggest(action, INTERFACES)}")
    config = read_config(source or {}, {"session.rounds": 1})
    if config.timeline and config.timeline.model:
        raise ConfigError(
            "An environment cannot follow timeline.model, since its episodes share no day. Remove it."
        )
    study_of(config)  # refuses a misspelt section
    with tempfile.TemporaryDirectory() as scratch:
        lab = Lab.open(config, RunFolder(Path(scratch)))
        lab.resources.ledger = ":memory:"  # the environment outlives this folder
        chosen, train, seed = reward_of(reward, lab.mind), lab.split.train, config.seed
        held_out = held_out_users(train.user_ids, seed, config.agents.hold_out)
        if held_out.all():
            raise ConfigError("agents.hold_out leaves no user to train on. Lower it.")
        agents = Population.of(config.agents.count, train.user_ids, seed, ~held_out)
        returns = lab.returns.model if lab.returns else None
    job = Job(
        agents,
        lab.resources.brain(config),
        config.session,
        timeline=config.timeline,
        returns=returns,
    )
    interface = INTERFACES[action](train, config.session, config.days, seed)
    return Episodes(count, job, held_out.nonzero()[0], interface, chosen)
