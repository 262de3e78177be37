"""The exit interview of a brain that has no words of its own. These sentences are templates."""

from collections.abc import Mapping, Sequence
from typing import Any

from recsandbox.agents.settings import Assumptions


def template_answer(
    session: Mapping[str, Any], last_emotions: Sequence[float], assumed: Assumptions | None
) -> str:
    """A sentence on why a session ended, from its row and its last page's emotions.

    `assumed` is None if the exit rule was learned, and so gives no reason.
    """
    reason = f", mostly because {_reason(assumed, *last_emotions)}" if assumed else ""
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


def _reason(assumed: Assumptions, satisfaction: float, boredom: float, fatigue: float) -> str:
    pushes = {
        "little of it suited me": assumed.exit_mood * (0.5 - satisfaction),
        "the pages kept showing the same kind of thing": assumed.exit_boredom * boredom,
        "I had grown tired": assumed.exit_fatigue * fatigue,
    }
    return max(pushes, key=pushes.__getitem__)
