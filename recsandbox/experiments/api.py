"""A config's agents and data, for work outside a run: learning in Gymnasium, and checking a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from recsandbox.agents.population import Population, held_out_users
from recsandbox.data.loading import load
from recsandbox.data.settings import DataSettings
from recsandbox.environments.gym.episodes import Episodes
from recsandbox.environments.rewards.basic import Reward, reward_of
from recsandbox.experiments.config.loading import Source, read_config
from recsandbox.experiments.simulation.resources import RunResources
from recsandbox.experiments.studies import study_of
from recsandbox.recommenders import conformance
from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.support import plugins
from recsandbox.support.errors import ConfigError

if TYPE_CHECKING:
    from recsandbox.environments.gym.envs import BrowseEnv, BrowseVectorEnv


def make_env(config: Source | None = None, reward: str | Reward | None = None) -> "BrowseEnv":
    """A Gymnasium environment over a config's data, agents and session; by default the sample's.

    `reward` is a name, a `Stack`, or a function of a `Page` and a `Reaction`.
    """
    from gymnasium.envs.registration import EnvSpec

    from recsandbox.environments.gym.envs import BrowseEnv

    env = BrowseEnv(_episodes(1, config, reward))
    env.spec = EnvSpec(
        "recsandbox/Browse-v0", "recsandbox:make_env", kwargs={"config": config, "reward": reward}
    )
    return env


def make_vector_env(
    num_envs: int, config: Source | None = None, reward: str | Reward | None = None
) -> "BrowseVectorEnv":
    """As `make_env`, for `num_envs` agents in one batch, which is far faster."""
    from recsandbox.environments.gym.envs import BrowseVectorEnv

    return BrowseVectorEnv(_episodes(num_envs, config, reward))


def check(target: Any, data: Any = "sample", **arguments: Any) -> None:
    """Raise RecsandboxError if the recommender `target`, made with `arguments`, breaks the interface.

    `target` is as `use` in a config, and `data` as `data.path`.
    """
    spec = RecommenderSpec.parse({"use": plugins.resolve_path(target, Path.cwd())} | arguments)
    conformance.check(spec, load(DataSettings.parse({"path": data}, "data")).train)


def _episodes(count: int, source: Source | None, reward: str | Reward | None) -> Episodes:
    config = read_config(source or {})
    study_of(config)  # refuses a misspelt section
    resources = RunResources(config)
    chosen = reward_of(reward, resources.context(config))
    ids, agents, seed = resources.split(config).train.user_ids, config.agents, config.seed
    held_out = held_out_users(ids, seed, agents.hold_out)
    if held_out.all():
        raise ConfigError("agents.hold_out leaves no user to train on. Lower it.")
    users = Population.of(agents.count, ids, seed, ~held_out).users
    return Episodes(
        count, resources.brain(config), config.session, users, held_out.nonzero()[0], chosen
    )
