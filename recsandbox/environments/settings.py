"""The `session` section of a config."""

from typing import Annotated

from pydantic import Field

from recsandbox.support.settings import Settings


class SessionSettings(Settings):
    """How agents meet a recommender."""

    page_size: Annotated[int, Field(ge=1, le=100)] = 4
    """Items on a page."""
    max_pages: Annotated[int, Field(ge=1, le=200)] = 5
    """The most pages in one session."""
    early_exit: bool = True
    """Whether agents may leave before the last page."""
    rounds: Annotated[int, Field(ge=1, le=100)] = 1
    """Sessions for each agent. Memory carries over, and watched items never return."""
