"""Behaviour over time, against held-out logs and planted truths.

    python -m benchmarks.days MEASURE DATA [develop]

MEASURE     DATA              what it measures
drift       ML-1M             how well an agent follows its user's later rows
next-item   ML-1M             `sequential`, and both witnesses on its frozen self
groceries   Complete Journey  visits and repeats over eight held-out weeks
news        Globo             returns within five days, and new articles
world                         a planted effect of satisfaction, and a clickbait ranker
ppo         any log           PPO against `popular`, with the `rl` extra
horizon                       a far-sighted PPO against a greedy one, in a generated world

With `develop`, the last fifth of a real log is thrown away first, so that no reported row is seen.
"""
