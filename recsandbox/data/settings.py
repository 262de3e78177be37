"""The `data` section of a config."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import Field, field_validator, model_validator

from recsandbox.data.readers.outcomes import Meaning
from recsandbox.data.splitting.cutting import Method
from recsandbox.support.settings import Settings

Column = Literal[
    "user_id", "item_id", "rating", "timestamp", "watched", "liked", "event", "session_id",
    "position", "value", "propensity", "random", "title", "genres", "description", "year",
    "available_from", "available_until",
]  # fmt: skip
Share = Annotated[float, Field(ge=0, lt=1)]
TABLES = ("path", "items", "history", "users")
"""The keys that name a table."""


class DataSettings(Settings):
    """Where the log is, how to read it and how to split it."""

    path: Any = "sample"
    """`sample`, `ml-1m`, a file, a folder or a zip; from Python, a DataFrame too."""
    items: Any = None
    """An item table, if the folder has none of its own."""
    history: Any = None
    """A log of older choices. All of it goes to train."""
    users: Any = None
    """A user table, for studies to cut results by. No agent or recommender sees it."""
    columns: dict[Column, str | int] = {}
    """Your name for a column, or its position from 1. An empty name says that there is none."""
    events: dict[str, Meaning] = {}
    """What each type of event means: `shown`, `watched`, `liked` or `ignored`."""
    context: list[str] = []
    """Columns that describe the situation and not the item, such as the tab or the device."""
    unrated: float | list[float] = []
    """The ratings that mean "not rated", such as 0."""
    date_format: str | None = None
    """A `strptime` format, for dates that could be read in two ways."""
    time_unit: Literal["days", "hours", "seconds", "milliseconds"] | None = None
    """What the times count, if they are small numbers and not dates."""
    repeats: bool | None = None
    """Whether what a user has consumed may be shown again. By default it may if over a fifth of
    train's watches repeat one of an earlier day."""
    split: Method | None = None
    """`time`, `global`, `last`, `random` or `paper`; see [Splits](data.md#splits). For data that
    is already split, this says how it was cut."""
    shares: tuple[Share, Share, Share] | None = None
    """Train, valid and test: 0.6, 0.2 and 0.2, or the paper's 0.4, 0.3 and 0.3."""
    random_sample: Any = None
    """Responses to items that were shown at random, as `recsandbox pilot` plans them: a file of
    watches and skips, or of ratings. Where test is such ratings, as in Coat, it may be the share
    of test to declare for that."""
    liked_above: float | None = None
    """Higher ratings count as liked: 3 on five stars, and in proportion on other scales."""
    noun: str | None = None
    """What an item is called in sentences and prompts, such as `book`."""

    @field_validator("columns", mode="before")
    @classmethod
    def _names_or_positions(cls, columns: Any) -> Any:
        if not isinstance(columns, dict):
            return columns
        if any(isinstance(name, int) and name < 1 for name in columns.values()):
            raise ValueError("positions count from 1. Write 1 for the first column.")
        return {role: "" if name is None else name for role, name in columns.items()}

    @field_validator("events", mode="before")
    @classmethod
    def _types_are_text(cls, events: Any) -> Any:
        return {str(k): m for k, m in events.items()} if isinstance(events, dict) else events

    @field_validator(*TABLES)
    @classmethod
    def _path_or_table(cls, source: Any) -> Any:
        if not isinstance(source, str | Path | pd.DataFrame | None):
            raise ValueError(f"{source!r} is not a path. Write the name of a file or folder.")
        return str(source) if isinstance(source, Path) else source

    @model_validator(mode="after")
    def _shares_add_up(self) -> Self:
        if self.path is None:
            raise ValueError("path is empty. Write the name of a file or folder.")
        if self.shares and (abs(sum(self.shares) - 1) > 1e-6 or 0 in self.shares[::2]):
            raise ValueError(
                "shares must add up to 1, with train and test above 0, as in [0.6, 0.2, 0.2]."
            )
        return self
