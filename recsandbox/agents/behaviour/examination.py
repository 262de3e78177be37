"""How fatigue and position change an agent's attention. Fatigue is charged by the item."""

from typing import Any

import numpy as np

from recsandbox.support.jit import kernel

USUAL_PAGE, USUAL_SESSION = 4, 20
"""In items. The assumptions are stated for Agent4Rec's sessions, of five pages of four."""


@kernel
def fatigue(per_page: float, items: Any) -> Any:
    """Fatigue from 0 to 1, after a session's first `items` items. Arrays broadcast."""
    return 1 - (1 - per_page) ** (items / USUAL_PAGE)


@kernel
def shifts(
    pages: np.ndarray,
    slots: int,
    fatigue_per_page: float,
    fatigue_effect: float,
    position_effect: float,
) -> np.ndarray:
    """Agents × slots: attention from -1 to 1, on these page numbers. A usual session averages zero."""
    last = pages.max() if len(pages) else 0
    tired = fatigue(fatigue_per_page, np.arange(max(last * slots, USUAL_SESSION)))
    freshness = fatigue_effect * (tired[:USUAL_SESSION].mean() - tired)
    steps = min(slots, USUAL_PAGE) - 1
    found = np.empty((len(pages), slots))
    for at, page in enumerate(pages):
        for slot in range(slots):
            position = position_effect * (steps - 2 * min(slot, steps)) / max(steps, 1)
            found[at, slot] = min(max(freshness[(page - 1) * slots + slot] + position, -1), 1)
    return found
