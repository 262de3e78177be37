"""How fatigue and position change an agent's attention. Fatigue is charged by the item."""

from typing import Any, NamedTuple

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


class Curves(NamedTuple):
    """The examination that a log with positions teaches, as shifts in the log-odds of watching."""

    by_position: np.ndarray
    by_page: np.ndarray
    """It has one value if the log's sessions have no pages."""
    rates: np.ndarray
    """For each position: its watch rate as a share of the first's, and that share's 95% interval."""
    is_unconfounded: np.ndarray
    """Whether it rests on propensities or randomised rows, and not on what the logger put where."""

    def covers_fatigue(self, slots: int) -> bool:
        """Whether it says how attention falls from one page of this size to the next."""
        return len(self.by_page) > 1 or len(self.by_position) > slots

    def shifts(self, pages: np.ndarray, slots: int) -> np.ndarray:
        """Agents × slots: the shifts on these page numbers. Past the log's last place, its value stands."""
        length = max(len(self.by_position), slots)
        page, position = np.divmod((pages[:, None] - 1) * slots + np.arange(slots), length)
        if length > slots and len(self.by_page) == 1:  # one long list, which never starts anew
            position = np.where(page, length, position)
        return self.by_position.take(position, mode="clip") + self.by_page.take(page, mode="clip")
