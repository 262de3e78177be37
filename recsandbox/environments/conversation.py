"""The hooks by which agents talk to a recommender. The browsing loop knows no more of it."""

import numpy as np

from recsandbox.environments import recorder
from recsandbox.environments.browsing import Browsing
from recsandbox.environments.recorder import BROWSING, FAILED, LEFT


def critique_every_page(browsing: Browsing) -> None:
    """Every agent that is still browsing says what it wants of its next page."""
    _critique(browsing, browsing.sessions.active)


def critique_on_leaving(browsing: Browsing) -> None:
    """An agent that is about to leave says what it wants and stays for a page, once a session."""
    sessions = browsing.sessions
    may_stay = (sessions.pages < sessions.settings.max_pages) & ~sessions.extended
    leaving = np.flatnonzero((sessions.ended == LEFT) & may_stay)
    sessions.ended[leaving], sessions.extended[leaving] = BROWSING, True
    _critique(browsing, leaving)


def _critique(browsing: Browsing, rows: np.ndarray) -> None:
    if not (len(rows) and browsing.policy.capabilities.listens):
        return
    sessions = browsing.sessions
    pages, size = sessions.pages[rows], sessions.settings.page_size
    last = sessions.shown[rows[:, None], (pages[:, None] - 1) * size + np.arange(size)]
    said = sessions.brain.critique(sessions.visitors(rows), last, sessions.memory)
    spoke = np.array([critique is not None for critique in said])
    critiques = [critique for critique in said if critique is not None]
    sessions.ended[rows[~spoke]] = FAILED
    browsing.policy.add_critiques(sessions.agent_ids[rows[spoke]], critiques)
    browsing.rank_again(rows)
    speakers = sessions.visitors(rows[spoke])
    browsing.history["critiques"].append(recorder.critiques(speakers, pages[spoke], critiques))
