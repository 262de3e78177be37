"""Leaving by a rule that was learned from the log's sessions. `affect` has the assumed one."""

from typing import NamedTuple

import numpy as np

from recsandbox.support.draws import mix, uniform
from recsandbox.support.jit import kernel


class ExitRule(NamedTuple):
    """The log-odds of leaving after an item, as the sum of three parts. Each holds its last value."""

    by_depth: np.ndarray
    """For each number of items that came before it in the session."""
    by_skips: np.ndarray
    """For each number of items skipped in a row, with this one."""
    by_user: np.ndarray
    rates: np.ndarray
    """For each such number of skips: the chance of leaving in the log's sessions, and its 95% interval."""


@kernel
def leave(
    key: int,
    agents: np.ndarray,
    users: np.ndarray,
    rounds: np.ndarray,
    pages: np.ndarray,
    skips: np.ndarray,
    early_exit: bool,
    watched: np.ndarray,
    rule: ExitRule,
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each agent leaves, and how many slots it reaches. The rest are taken out of `watched`."""
    slots = watched.shape[1]
    leaves, reached = np.zeros(len(agents), np.bool_), np.full(len(agents), slots)
    for at, user in enumerate(users):
        luck, run = mix(mix(key, agents[at]), rounds[at]), skips[at]
        for slot in range(slots):
            depth, run = (pages[at] - 1) * slots + slot, 0 if watched[at, slot] else run + 1
            odds = rule.by_depth[min(depth, len(rule.by_depth) - 1)] + rule.by_user[user]
            odds += rule.by_skips[min(run, len(rule.by_skips) - 1)]
            leaves[at] |= uniform(luck, depth) < 1 / (1 + np.exp(-odds))
            if leaves[at] and early_exit:
                reached[at], watched[at, slot + 1 :] = slot + 1, False
                break
    return leaves, reached
