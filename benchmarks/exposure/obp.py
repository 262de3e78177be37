"""Our estimators against those of Open Bandit Pipeline (Saito et al. 2021), on the same inputs."""

import json
import subprocess

import numpy as np

from recsandbox.experiments.evaluation import off_policy
from recsandbox.experiments.evaluation.estimates import Estimate

THEIRS = """
import json, sys
import numpy as np
from obp.ope import ReplayMethod, SelfNormalizedDoublyRobust, SelfNormalizedInverseProbabilityWeighting
given = dict(np.load(sys.argv[1]))
estimators = ReplayMethod, SelfNormalizedInverseProbabilityWeighting, SelfNormalizedDoublyRobust
print(json.dumps([float(each().estimate_policy_value(**given)) for each in estimators]))
"""


def logged(seed, is_greedy, rounds=2000, actions=10):
    """Random bandit feedback, in Open Bandit Pipeline's terms."""
    rng = np.random.default_rng(seed)
    logger, policy = rng.dirichlet(np.ones(actions), (2, rounds))
    policy = np.eye(actions)[policy.argmax(axis=1)] if is_greedy else policy
    chances, action = rng.random((rounds, actions)), rng.multinomial(1, logger).argmax(axis=1)
    taken = np.arange(rounds), action
    return {
        "reward": rng.binomial(1, chances[taken]),
        "action": action,
        "position": np.zeros(rounds, int),
        "pscore": logger[taken],
        "action_dist": policy[..., None],
        "estimated_rewards_by_reg_model": (chances / 2 + rng.random(chances.shape) / 4)[..., None],
    }


def ours(given):
    users = np.arange(len(given["action"]))
    policy, model = given["action_dist"][..., 0], given["estimated_rewards_by_reg_model"][..., 0]
    taken = users, given["action"]
    feedback = off_policy.Feedback(
        users, len(users), given["reward"], given["pscore"], policy[taken]
    )
    direct = Estimate.of((policy * model).sum(axis=1), users, len(users))
    found = (
        off_policy.replay(feedback),
        off_policy.snips(feedback),
        off_policy.doubly_robust(feedback, model[taken], direct),
    )
    return np.array([each.value for each in found])


def agreement(python, _, scratch):
    """Their replay is defined for a greedy policy only."""
    for seed, is_greedy in enumerate([True, True, False, False]):
        np.savez(scratch / "logged.npz", **(given := logged(seed, is_greedy)))
        said = subprocess.run(
            [python, "-c", THEIRS, scratch / "logged.npz"], stdout=subprocess.PIPE, check=True
        )
        theirs, kept = np.array(json.loads(said.stdout)), slice(not is_greedy, None)
        print(theirs[kept].tolist(), "differ by at most", abs(ours(given) - theirs)[kept].max())
