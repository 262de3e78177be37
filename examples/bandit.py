"""A Thompson-sampling bandit that learns in the Gymnasium environment which items get watched."""

import numpy as np

import recsandbox


def play(env, learn, steps=300):
    """The mean reward of a page over the last third of the steps."""
    rng, items = np.random.default_rng(0), len(env.log.items)
    arms = env.log.popularity >= 20  # too many arms would leave no time to try each
    watches, skips, rewards = np.ones(items), np.full(items, 20.0), []
    env.reset(seed=0)
    for _ in range(steps):
        beliefs = rng.beta(watches, skips) * arms * env.action_mask()
        seen, reward, *_ = env.step(np.argpartition(-beliefs, 4)[:, :4])
        shown = seen["shown"] >= 0
        if learn:
            np.add.at(watches, seen["shown"][shown], seen["watched"][shown])
            np.add.at(skips, seen["shown"][shown], 1 - seen["watched"][shown])
        rewards.extend(reward[seen["page"] > 0])
    return np.mean(rewards[-len(rewards) // 3 :])


if __name__ == "__main__":
    env = recsandbox.make_vector_env(64, {"data": {"path": "sample"}}, reward="watches")
    print(f"watches a page: bandit {play(env, learn=True):.3f} random {play(env, learn=False):.3f}")
