"""The `session` and `timeline` sections of a config."""

from typing import Annotated, Any, Literal

from pydantic import Field

from recsandbox.agents.actions import MOST_PAGES
from recsandbox.support.settings import Settings


class SessionSettings(Settings):
    """How agents meet a recommender."""

    page_size: Annotated[int, Field(ge=1, le=100)] = 4
    """Items on a page."""
    max_pages: Annotated[int, Field(ge=1, le=MOST_PAGES)] = 5
    """The most pages in one session."""
    early_exit: bool = True
    """Whether agents may leave before the last page."""
    critiques: Literal["never", "leaving", "always"] = "leaving"
    """When agents tell a recommender that listens what they want. On `leaving`, they do so once a
    session and stay for one more page, which its rivals then get too."""
    rounds: Annotated[int, Field(ge=1, le=100)] = 1
    """Sessions for each agent, one a day, with no retraining. For more than that, use `timeline`."""


class TimelineSettings(Settings):
    """Days on which agents come back or leave, items come and go, and recommenders retrain."""

    days: Annotated[int, Field(ge=1, le=1000)] = 28
    """How many days are simulated."""
    retrain_every: Annotated[int, Field(ge=0)] | None = 7
    """Days between two trainings on train and all that agents have done since. 0 means never."""
    daily: bool = False
    """Whether every agent visits on every day, in place of the return model."""
    model: Any = None
    """Your subclass of `recsandbox.Simulation`, as `file.py:Class`, `module:Class` or the class."""
