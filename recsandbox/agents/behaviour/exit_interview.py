"""The exit interview of a brain that has no words of its own. These sentences are templates."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from recsandbox.agents.settings import Assumptions

REASONS = (
    "little of it suited me",
    "the pages kept showing the same kind of thing",
    "I had grown tired",
)


def template_answer(
    session: Mapping[str, Any], last_emotions: Sequence[float], assumed: Assumptions | None
) -> str:
    """A sentence on why a session ended, from its row and its last page's emotions.

    `assumed` is None if the exit rule was learned, and so gives no reason.
    """
    reason = (
        f", mostly because {REASONS[strongest_push(assumed, np.array(last_emotions))]}"
        if assumed
        else ""
    )
    ending = {
        "left": f"I left after page {session['pages']}{reason}.",
        "page_limit": "I stayed to the last page.",
        "exhausted": "The recommender ran out of things to show me.",
    }[session["ended"]]
    liked = f" and liked {session['liked']}" if session["liked"] else ""
    return (
        f"I watched {session['watched']} of {session['shown']}{liked}. {ending} "
        f"I give it {session['satisfaction']:g} out of 10."
    )


def strongest_push(assumed: Assumptions, emotions: np.ndarray) -> np.ndarray:
    """For each row of satisfaction, boredom and fatigue: which of the three does most to make an
    agent leave."""
    weights = -assumed.exit_mood, assumed.exit_boredom, assumed.exit_fatigue
    return ((emotions - [0.5, 0, 0]) * weights).argmax(axis=-1)
