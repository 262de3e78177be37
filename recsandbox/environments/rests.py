"""What each agent may not be shown again yet: skipped items rest, and consumed ones stay away."""

import numpy as np

from recsandbox.support.jit import kernel

FOR_EVER = np.iinfo(np.int32).max


class Rests:
    """A row of items for each of `agents`, each with the day from which it may be shown again."""

    def __init__(self, agents: int, days: int, repeats: bool) -> None:
        self.days, self.repeats = days, repeats
        self.items, self.until = np.zeros((2, agents, 0), np.int32)

    def on(self, rows: np.ndarray, days: np.ndarray | int) -> np.ndarray:
        """The items that these rows may not be shown on these days, padded with -1."""
        return np.where(days < self.until[rows].T, self.items[rows].T, np.int32(-1)).T

    def consumed(self, rows: np.ndarray) -> np.ndarray:
        """Those that they may never be shown again."""
        return self.on(rows, FOR_EVER - 1)

    def add(
        self, rows: np.ndarray, days: np.ndarray, shown: np.ndarray, watched: np.ndarray
    ) -> None:
        """Note what these rows were `shown` on these days, and which of it they watched."""
        needed = (self.until[rows] > days[:, None]).sum(axis=1) + (shown >= 0).sum(axis=1)
        if (more := needed.max(initial=0) - self.items.shape[1]) > 0:
            self.items, self.until = (
                np.pad(each, ((0, 0), (0, more))) for each in (self.items, self.until)
            )
        until = np.where(watched & (not self.repeats), FOR_EVER, days[:, None] + self.days)
        _add(self.items, self.until, rows, days, shown, until)


@kernel
def _add(
    items: np.ndarray,
    until: np.ndarray,
    rows: np.ndarray,
    days: np.ndarray,
    shown: np.ndarray,
    ends: np.ndarray,
) -> None:
    for at, row in enumerate(rows):
        may_be_shown = np.zeros(1024, np.bool_)  # a hash, which spares most of the searches
        may_be_shown[shown[at] & 1023] = True
        for place in range(items.shape[1]):
            if (
                may_be_shown[items[row, place] & 1023]
                and until[row, place] < FOR_EVER
                and items[row, place] in shown[at]
            ):
                until[row, place] = 0  # it was shown early, for want of anything else
        place = 0
        for slot in range(shown.shape[1]):
            if shown[at, slot] >= 0:
                while until[row, place] > days[at]:
                    place += 1
                items[row, place], until[row, place] = shown[at, slot], ends[at, slot]
