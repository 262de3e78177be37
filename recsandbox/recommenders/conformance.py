"""The conformance check: a recommender put through what a run would ask of it."""

import numpy as np
import pandas as pd

from recsandbox.data.log import Log
from recsandbox.recommenders.policy import Day, Policy, Request
from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.recommenders.validation import recommender_error
from recsandbox.support import progress

USERS, PAGES, PAGE_SIZE = 40, 5, 4
NAMED = 5


def check(spec: RecommenderSpec, log: Log) -> None:
    """Raise RecommenderError at the first fault, and name the users that a rankings file misses."""
    if len(users := spec.unlisted_users(log)):
        progress.console.print(unlisted_note(spec.name, users, log))
    by_activity = np.argsort(log.activity, kind="stable").astype(np.int32)
    users = np.unique(by_activity[np.linspace(0, len(by_activity) - 1, USERS).astype(int)])
    policy = spec.fit(log, seed=0)
    first = _browse(policy, users)
    # In reverse, as a run with another batch size or after a resume would ask in another order.
    order = slice(None, None, 1 if policy.capabilities.shares_learning else -1)
    differs = (first != _browse(spec.fit(log, seed=0), users[order])[order]).any(axis=1)
    if differs.any():
        raise recommender_error(
            spec.name,
            f"is unrepeatable: user {log.user_ids[users[differs][0]]} got other pages the second "
            "time. Seed its training, and derive any draw in recommend from the user's id.",
        )


def unlisted_note(name: str, users: np.ndarray, log: Log) -> str:
    """Sentences that name the `users` whom the rankings file `name` misses."""
    named = ", ".join(map(str, log.user_ids[users[:NAMED]]))
    more = f" and {len(users) - NAMED:,} more" * (len(users) > NAMED)
    return (
        f"{name} has no list for {len(users):,} of the {log.shape[0]:,} users ({named}{more}). "
        "A run leaves them out for every recommender, so its verdict is about the others alone."
    )


def _browse(policy: Policy, users: np.ndarray) -> np.ndarray:
    shown = np.empty((len(users), 0), np.int32)
    ids = policy.log.item_ids
    policy.start_day(Day(1, policy.log.time.max(), ids, pd.Series(np.nan, ids)))
    policy.start_round(1)
    for page in range(1, PAGES + 1):
        items = policy.serve(
            Request(users, users.astype(np.int64), shown, PAGE_SIZE, policy.log.consumed)
        ).items
        shown = np.hstack([shown, items])
        rows, slots = np.nonzero(items >= 0)
        if policy.capabilities.learns and len(rows):
            feedback = {
                "user_id": policy.log.user_ids[users[rows]],
                "item_id": policy.log.item_ids[items[rows, slots]],
                "agent_id": users[rows],
                "day": 1,
                "round": 1,
                "page": page,
                "slot": slots + 1,
                "watched": slots == 0,
                "rating": np.where(slots == 0, policy.log.rating.max(), np.nan),
            }
            policy.observe(pd.DataFrame(feedback))
    return shown
