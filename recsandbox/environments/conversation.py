"""The hooks by which agents talk to a recommender. The browsing loop knows no more of it."""

import numpy as np

from recsandbox.environments import recorder
from recsandbox.environments.model import BrowsingModel
from recsandbox.environments.recorder import BROWSING, FAILED, LEFT


def critique_every_page(model: BrowsingModel) -> None:
    """Every agent that is still browsing says what it wants of its next page."""
    _critique(model, model.sessions.active)


def critique_on_leaving(model: BrowsingModel) -> None:
    """An agent that is about to leave says what it wants and stays for a page, once a session."""
    sessions = model.sessions
    may_stay = (sessions.pages < sessions.settings.max_pages) & ~sessions.extended
    leaving = np.flatnonzero((sessions.ended == LEFT) & may_stay)
    sessions.ended[leaving], sessions.extended[leaving] = BROWSING, True
    _critique(model, leaving)


def _critique(model: BrowsingModel, rows: np.ndarray) -> None:
    if not (len(rows) and model.policy.capabilities.listens):
        return
    sessions = model.sessions
    pages, size = sessions.pages[rows], sessions.settings.page_size
    last = sessions.shown[rows[:, None], (pages[:, None] - 1) * size + np.arange(size)]
    said = sessions.brain.critique(sessions.visitors(rows), last, sessions.memory)
    spoke = np.array([critique is not None for critique in said])
    critiques = [critique for critique in said if critique is not None]
    sessions.ended[rows[~spoke]] = FAILED
    model.policy.add_critiques(sessions.agent_ids[rows[spoke]], critiques)
    speakers = sessions.visitors(rows[spoke])
    model.history["critiques"].append(recorder.critiques(speakers, pages[spoke], critiques))
