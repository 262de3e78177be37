"""Stable-Baselines3's PPO in the Gymnasium environment, judged on users that it never met."""

import copy
import time

import torch

import recsandbox
from benchmarks.days import world
from benchmarks.days.common import evidence

ENVIRONMENTS = 16


def trained(name, config, steps, reward=None, gamma=0.9):
    """An entry for `recommenders`, with a policy that has had about this many pages."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(1)
    env = recsandbox.make_env(config, reward, action="vector")
    envs = make_vec_env(lambda: copy.deepcopy(env), ENVIRONMENTS, seed=0)
    model = PPO(
        "MultiInputPolicy", envs, 1e-3, n_steps=256, batch_size=512, n_epochs=5, gamma=gamma, seed=0,
        policy_kwargs={"log_std_init": -1.5},
    )  # fmt: skip
    return env.as_recommender(model.learn(steps) if steps else model, name)


def against_popular(path, _, folder):
    config, started = {"data": {"path": path}, "agents": {"hold_out": 0.3}}, time.perf_counter()
    policies = [trained("untrained", config, 0), trained("ppo", config, 300_000)]
    print(f"Trained in {time.perf_counter() - started:.0f} s.")
    config |= {"recommenders": ["popular", "als", *policies]}
    result = recsandbox.run(config, folder / "run", {"agents.count": 20_000})
    print(result.metrics.query("metric == 'n_like'"), evidence(result, "n_like"), sep="\n")
    return result


def horizons(_, __, folder):
    config = world.config_of(4, 0, folder) | {"agents": {"hold_out": 0.3}}
    gammas = {"greedy": 0, "far-sighted": 0.99}
    policies = [trained(name, config, 400_000, "watches", gamma) for name, gamma in gammas.items()]
    config |= {"recommenders": [config["recommenders"][0], *policies]}
    result = recsandbox.run(config, folder / "run", {"agents.count": 6000})
    print(result.metrics.pivot(index="recommender", columns="metric", values="value"))
    print(evidence(result, "total_watches"))
