"""The fitted brain's emotions, and when it leaves. Mood and boredom come from retrieved memories."""

from typing import NamedTuple

import numpy as np

from recsandbox.agents.behaviour.examination import USUAL_PAGE, fatigue
from recsandbox.memory.records import FACT, KIND, SATISFACTION, Records
from recsandbox.support.draws import mix, uniform
from recsandbox.support.jit import inline, kernel

MOOD, MOOD_WEIGHT, SAMENESS = range(3)
"""The columns of what an agent recalls."""


class Rules(NamedTuple):
    """The assumptions of these names, in a form that compiled code can read."""

    fatigue_per_page: float
    appeal: float
    unrated_worth: float
    boredom_cost: float
    exit_rate: float
    exit_fatigue: float
    exit_boredom: float
    exit_mood: float
    least_worth: float
    """Of any watched item. Where a log has only likes, their absence is no dislike."""


@kernel
def recall(records: Records, rows: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """Agents × 3: the mood and the sameness that retrieval `strength` gives, by the columns above."""
    stored, slots = records.fields, strength.shape[1]
    recalled = np.zeros((len(rows), 3))
    for at, row in enumerate(rows):
        places = min(records.written[row], strength.shape[2])
        for slot in range(slots):
            closest = 0.0
            for place in range(places):
                weight = strength[at, slot, place]
                if stored[row, place, KIND] == FACT:
                    closest = max(closest, weight)
                    continue
                recalled[at, MOOD] += weight * stored[row, place, SATISFACTION] / slots
                recalled[at, MOOD_WEIGHT] += weight / slots
            recalled[at, SAMENESS] += closest / slots
    return recalled


@kernel
def feel(
    key: int,
    agents: np.ndarray,
    users: np.ndarray,
    rounds: np.ndarray,
    pages: np.ndarray,
    early_exit: bool,
    reached: np.ndarray,
    aligned: np.ndarray,
    watched: np.ndarray,
    rating: np.ndarray,
    levels: np.ndarray,
    recalled: np.ndarray,
    trait_effects: np.ndarray,
    rules: Rules,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each agent's satisfaction, boredom and fatigue, whether it leaves, and which slots it examined.

    It decides after every four items, so a long page does not keep it longer than short ones do.
    What it never reached is taken out of `watched`. Unless it is empty, `reached` says how many
    slots each agent got to under another rule.
    """
    calm_odds, slots = np.log(rules.exit_rate / (1 - rules.exit_rate)), watched.shape[1]
    emotions, leaves = np.empty((len(agents), 3)), np.empty(len(agents), np.bool_)
    examined = np.zeros(watched.shape, np.bool_)
    for at, user in enumerate(users):
        patience, restlessness = trait_effects[user, 0], 1 + trait_effects[user, 1]
        boredom = min(recalled[at, SAMENESS] * restlessness, 1)
        luck, pleasure = mix(mix(key, agents[at]), rounds[at]), 0.0
        last = reached[at] if len(reached) else slots
        for start in range(0, last, USUAL_PAGE):
            end, worth = min(start + USUAL_PAGE, last), 0.0
            for slot in range(start, end):
                examined[at, slot] = True
                worth += _worth(
                    aligned[at, slot], watched[at, slot], rating[at, slot], levels, rules
                )
            # The square root makes the first good find count for more than the fourth.
            pleasure += np.sqrt(worth * (end - start))
            satisfaction = pleasure / end * (1 - rules.boredom_cost * boredom)
            seen = (pages[at] - 1) * slots + end
            tired = fatigue(rules.fatigue_per_page, seen)
            mood = (satisfaction + recalled[at, MOOD]) / (1 + recalled[at, MOOD_WEIGHT])
            odds = calm_odds + rules.exit_fatigue * tired + rules.exit_boredom * boredom
            odds -= rules.exit_mood * (mood - 0.5) + patience
            stays = (1 + np.exp(odds)) ** ((start - end) / USUAL_PAGE)
            leaves[at] = uniform(luck, seen) >= stays
            emotions[at, 0], emotions[at, 1], emotions[at, 2] = satisfaction, boredom, tired
            if leaves[at] and early_exit:
                watched[at, end:] = False
                break
    return emotions, leaves, examined


@inline
def _worth(aligned: bool, watched: bool, rating: float, levels: np.ndarray, rules: Rules) -> float:
    if not watched:
        return rules.appeal * aligned
    if not len(levels):
        return rules.unrated_worth
    return max(
        min(max((rating - levels[0]) / (levels[-1] - levels[0]), 0), 1) ** 2, rules.least_worth
    )
