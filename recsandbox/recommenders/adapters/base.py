"""What every adapter shares: the user's own ids, the optional methods, and checks on a list of ids."""

import inspect
from collections.abc import Container, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from recsandbox.data.history import RECENT
from recsandbox.data.log import Log
from recsandbox.recommenders.policy import Capabilities, Day, Policy, Request
from recsandbox.recommenders.validation import calling, recommender_error


class ModelPolicy(Policy):
    """A policy over `model`, which was fitted on `log` and speaks the user's own ids."""

    def __init__(self, name: str, model: Any, log: Log) -> None:
        self.name, self.model, self.log = name, model, log
        self.user_ids, self.item_ids = log.user_ids.to_numpy(), log.item_ids.to_numpy()
        self.row_of = {item: row for row, item in enumerate(self.item_ids.tolist())}
        learns = hasattr(model, "observe")
        shares = learns and getattr(model, "learns_across_users", True)
        self.capabilities = Capabilities(
            learns=learns, shares_learning=shares, live=getattr(model, "live", False)
        )

    def start_day(self, day: Day) -> None:
        """Tell the model, if it wants to know."""
        if hasattr(self.model, "start_day"):
            with calling(self.name, "start_day"):
                self.model.start_day(day)

    def start_round(self, number: int) -> None:
        """Tell the model, if it wants to know."""
        if hasattr(self.model, "start_round"):
            with calling(self.name, "start_round"):
                self.model.start_round(number)

    def observe(self, feedback: pd.DataFrame) -> None:
        """Hand the feedback to the model."""
        with calling(self.name, "observe"):
            self.model.observe(feedback)

    def _excludes(self, request: Request, past: Log) -> list[set[Any]]:
        """For each agent, the ids of its user's items in `past` and of its row of `exclude`."""
        rows = (past.item[past.rows_of(user)] for user in request.users.tolist())
        return [
            {*self.item_ids[own].tolist(), *self.item_ids[more[more >= 0]].tolist()}
            for own, more in zip(rows, request.exclude, strict=True)
        ]

    def _takes(self, method: str, parameter: str) -> bool:
        """Whether a method of the model asks for something by the name of a parameter."""
        return parameter in inspect.signature(getattr(self.model, method)).parameters

    def _recent(self, request: Request) -> np.ndarray:
        """What each agent has watched since the model was trained. Outside a session, that is nothing."""
        return (
            request.progress.recent
            if request.progress
            else np.full((len(request.users), RECENT), -1, np.int32)
        )

    def _first(self, user: Any, items: Any, k: int) -> list[Any]:
        if isinstance(items, str | set | Mapping | pd.DataFrame) or not hasattr(items, "__iter__"):
            raise self._error(user, f"a {type(items).__name__}. Return a list of item ids.")
        return list(islice(items.tolist() if hasattr(items, "tolist") else items, k))

    def _rows(self, user: Any, items: list[Any], exclude: Container[Any]) -> list[int]:
        """The rows of a model's items, if they are known, allowed and distinct."""
        rows = [self._row(user, item, exclude) for item in items]
        if len(set(rows)) < len(rows):
            raise self._error(user, f"a repeated item: {items}. List each item once.")
        return rows

    def _row(self, user: Any, item: Any, exclude: Container[Any]) -> int:
        row = None if isinstance(item, list | dict | np.ndarray) else self.row_of.get(item)
        if row is None:
            example = next(iter(self.row_of))
            if isinstance(item, Sequence) != isinstance(example, str) or not np.isscalar(item):
                fix = f"Return ids as log.items has them, such as {example!r}."
                raise self._error(user, f"the id {item!r}, of the wrong type. {fix}")
            fix = "Return ids from log.items, not positions."
            raise self._error(user, f"the unknown item {item!r}. {fix}")
        if item in exclude:
            raise self._error(user, f"the excluded item {item!r}. Leave out all of exclude.")
        return row

    def _error(self, user: Any, what: str) -> Exception:
        return recommender_error(self.name, f"gave user {user} {what}")
