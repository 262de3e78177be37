"""The `session` section of a config."""

from typing import Annotated, Literal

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
    """Sessions for each agent. Memory carries over, and watched items never return."""
