"""The fitted brain's emotions. Each comes from retrieved memories; none is kept anywhere else."""

import numpy as np

from recsandbox.memory import records as fields
from recsandbox.memory.records import EMOTION, FACT, KIND, ROUND, Records
from recsandbox.support.compiled import kernel
from recsandbox.support.draws import mix, uniform

MOOD, MOOD_WEIGHT, SAMENESS, FATIGUE = range(4)
"""The columns of what an agent recalls."""

APPEAL = 0.15
"""What an item is worth that suits the agent but is not watched; a top-rated one is worth 1."""
UNRATED_WORTH = 0.75
BOREDOM_COST = 0.2


@kernel
def recall(records: Records, rows: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """What a page calls to mind: a mood, how like recent items it is, and the fatigue so far."""
    stored, slots = records.fields, strength.shape[1]
    recalled = np.zeros((len(rows), 4))
    for at, row in enumerate(rows):
        places = min(records.written[row], strength.shape[2])
        for slot in range(slots):
            closest = 0.0
            for place in range(places):
                weight = strength[at, slot, place]
                if stored[row, place, KIND] == FACT:
                    closest = max(closest, weight)
                    continue
                recalled[at, MOOD] += weight * stored[row, place, fields.SATISFACTION] / slots
                recalled[at, MOOD_WEIGHT] += weight / slots
                today = stored[row, place, ROUND] == records.clock[row, ROUND]
                if today and stored[row, place, KIND] == EMOTION:
                    tired = stored[row, place, fields.FATIGUE]
                    recalled[at, FATIGUE] = max(recalled[at, FATIGUE], tired)
            recalled[at, SAMENESS] += closest / slots
    return recalled


@kernel
def attention(
    recalled: np.ndarray,
    slots: int,
    max_pages: int,
    fatigue_per_page: float,
    fatigue_effect: float,
    position_effect: float,
) -> np.ndarray:
    """From -1 to 1 for each agent and slot. It averages zero over a full session."""
    rested = (1 - (1 - fatigue_per_page) ** max_pages) / max(fatigue_per_page * max_pages, 1e-12)
    typical_fatigue = 1 - rested if fatigue_per_page else 0.0
    shifts = np.empty((len(recalled), slots))
    for at in range(len(recalled)):
        freshness = fatigue_effect * (typical_fatigue - recalled[at, FATIGUE])
        for slot in range(slots):
            position = position_effect * (slots - 1 - 2 * slot) / max(slots - 1, 1)
            shifts[at, slot] = min(max(freshness + position, -1), 1)
    return shifts


@kernel
def feel(
    key: int,
    agents: np.ndarray,
    users: np.ndarray,
    rounds: np.ndarray,
    pages: np.ndarray,
    items: np.ndarray,
    aligned: np.ndarray,
    watched: np.ndarray,
    rating: np.ndarray,
    levels: np.ndarray,
    recalled: np.ndarray,
    temper: np.ndarray,
    fatigue_per_page: float,
    exit_rule: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each agent's satisfaction, boredom and fatigue after a page, and whether it leaves."""
    exit_rate, exit_fatigue, exit_boredom, exit_mood = exit_rule
    calm_odds = np.log(exit_rate / (1 - exit_rate))
    emotions, leaves = np.empty((len(agents), 3)), np.empty(len(agents), np.bool_)
    for at, user in enumerate(users):
        patience, restlessness = temper[user, 0], 1 + temper[user, 1]
        worth = 0.0
        for slot in range(items.shape[1]):
            if not watched[at, slot]:
                worth += APPEAL * aligned[at, slot]
            elif len(levels):
                worth += (
                    min(max((rating[at, slot] - levels[0]) / (levels[-1] - levels[0]), 0), 1) ** 2
                )
            else:
                worth += UNRATED_WORTH
        boredom = min(recalled[at, SAMENESS] * restlessness, 1)
        # The square root makes the first good find count for more than the fourth.
        satisfaction = np.sqrt(worth / items.shape[1]) * (1 - BOREDOM_COST * boredom)
        fatigue = recalled[at, FATIGUE] + fatigue_per_page * (1 - recalled[at, FATIGUE])
        mood = (satisfaction + recalled[at, MOOD]) / (1 + recalled[at, MOOD_WEIGHT])
        odds = calm_odds + exit_fatigue * fatigue + exit_boredom * boredom
        odds -= exit_mood * (mood - 0.5) + patience
        luck = uniform(mix(mix(key, agents[at]), rounds[at]), pages[at])
        leaves[at] = luck < 1 / (1 + np.exp(-odds))
        emotions[at, 0], emotions[at, 1], emotions[at, 2] = satisfaction, boredom, fatigue
    return emotions, leaves
