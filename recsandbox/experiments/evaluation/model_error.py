"""How far the response model's own error moves the simulated metrics, with no second simulation."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from recsandbox.agents.response.model import ResponseModel
from recsandbox.data.linalg import unit_rows
from recsandbox.support import draws

KEYS = ["agent_id", "round"]
BUCKETS = 1024


def model_errors(
    model: ResponseModel,
    shown: pd.DataFrame,
    sessions: pd.DataFrame,
    values: Mapping[str, pd.Series],
    page_size: int,
    liked_above: float,
) -> dict[str, np.ndarray]:
    """For each metric, an `Estimate.model`. `values` holds it for the `sessions` whose items were `shown`.

    Whether an agent watches more than its chances imply is pure luck. So a metric's slope on that
    luck is the whole effect of one more watch, longer sessions included, and likewise for a like.
    """
    users, items, watched = (shown[column].to_numpy() for column in ("user", "item", "watched"))
    watch, like = model.chances(users, items, model.place_shift(shown, page_size))
    session = pd.MultiIndex.from_frame(sessions[KEYS]).get_indexer(
        pd.MultiIndex.from_frame(shown[KEYS])
    )
    lucks = watched - watch, watched * ((shown["rating"].to_numpy() > liked_above) - like)
    variances = watch * (1 - watch), watched * like * (1 - like)
    table = pd.DataFrame(values)
    centred, pulls, whims = (table - table.mean()).fillna(0).to_numpy(), [], []
    for luck, variance in zip(lucks, variances, strict=True):
        totals = np.bincount(session, luck, len(sessions))
        # Where chances are near 0 or 1, a few sessions may show far less luck than there is.
        slopes = totals @ centred / max(totals @ totals, variance.sum(), 1e-9)
        slopes = slopes[:, None] / np.maximum(table.count().to_numpy()[:, None], 1)
        pulls.append(slopes * variance)
        whims.append(slopes * np.sqrt(variance))
    # A ranker's own knowledge moves all of its pairs together, and a rival's as far as they share pairs.
    lists = unit_rows(_by_pair(users, items, pulls[0]))
    skill = lists * abs(pulls[0].sum(axis=1, keepdims=True)) * model.watching.unseen_skill
    errors = [
        model.errors(users, items, *pulls),
        skill,
        *(_by_pair(users, items, each) for each in whims),
    ]
    return dict(zip(values, np.hstack(errors), strict=True))


def _by_pair(users: np.ndarray, items: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Independent errors of pairs, hashed with random signs into a few sums of the same total variance.

    What a real user would do with one item is unknown however many agents draw it.
    """
    bucket, sign = np.divmod(draws.mix(draws.mix(0, users), items) % (2 * BUCKETS), 2)
    return np.array([np.bincount(bucket, each * (2 * sign - 1), BUCKETS) for each in errors])
