"""Exploration: some slots are filled at random."""

import numpy as np

from recsandbox.recommenders.policy import Policy, Request, Slate
from recsandbox.recommenders.wrappers.base import PolicyWrapper
from recsandbox.support import draws
from recsandbox.support.draws import mix, uniform
from recsandbox.support.jit import kernel


class Explore(PolicyWrapper):
    """Fills each slot at random with the given chance, so that every item has a propensity."""

    def __init__(self, inner: Policy, chance: float, seed: int) -> None:
        super().__init__(inner)
        self.chance, self.key, self.round = chance, draws.stream(seed, "explore"), 0

    def start_round(self, number: int) -> None:
        """Note the round, which its draws depend on."""
        self.round = number
        super().start_round(number)

    def serve(self, request: Request) -> Slate:
        """The inner slate with random slots. Each propensity is conditional on the slots before it."""
        ranked, _, words = self.inner.serve(request)
        luck = draws.mix(draws.mix(draws.mix(self.key, request.users), request.agents), self.round)
        available = (
            np.ones(self.log.shape[1], bool) if request.available is None else request.available
        )
        past = request.consumed.matrix
        items, propensity = _explore(
            ranked, self.chance, luck, request.allowed_counts, np.flatnonzero(available),
            len(available), past.indptr, past.indices, request.users, request.exclude,
        )  # fmt: skip
        return Slate(items, propensity, words)


@kernel
def _explore(
    ranked: np.ndarray,
    chance: float,
    luck: np.ndarray,
    allowed: np.ndarray,
    available: np.ndarray,
    size: int,
    starts: np.ndarray,
    consumed: np.ndarray,
    users: np.ndarray,
    exclude: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    items, propensity = np.empty(ranked.shape, np.int32), np.empty(ranked.shape)
    taken_by, slots = np.full(size + 1, -1), ranked.shape[1]  # padding lands in the last place
    for row, user in enumerate(users):
        for at in range(starts[user], starts[user + 1]):
            taken_by[consumed[at]] = row
        for at in range(exclude.shape[1]):
            taken_by[exclude[row, at]] = row
        taken_by[-1], rank = row, 0
        for slot in range(slots):
            while rank < slots and taken_by[ranked[row, rank]] == row:
                rank += 1
            item = greedy = ranked[row, rank] if rank < slots else -1
            left, share = allowed[row] - slot, chance if greedy >= 0 else 1.0
            slot_luck = mix(luck[row], left)
            if left > 0 and uniform(slot_luck, -1) < share:
                item, attempt = -1, 0
                while taken_by[item] == row:
                    item, attempt = available[mix(slot_luck, attempt) % len(available)], attempt + 1
            items[row, slot], taken_by[item] = item, row
            propensity[row, slot] = share / max(left, 1) + (1 - share) * (item == greedy)
    return items, propensity
