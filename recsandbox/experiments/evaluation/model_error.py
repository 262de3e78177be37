"""How far the response model's own error moves the simulated metrics, with no second simulation."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from recsandbox.agents.response.model import ResponseModel

KEYS = ["agent_id", "round"]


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
    inputs = np.column_stack(
        [np.ones(len(sessions)), *(np.bincount(session, luck, len(sessions)) for luck in lucks)]
    )
    slopes = np.zeros((2, len(values), 1))
    for at, value in enumerate(values.values()):
        known = value.notna().to_numpy()
        slopes[:, at, 0] = np.linalg.lstsq(inputs[known], value[known])[0][1:] / max(known.sum(), 1)
    pulls = slopes[0] * watch * (1 - watch), slopes[1] * watched * like * (1 - like)
    return dict(zip(values, model.errors(users, items, *pulls), strict=True))
