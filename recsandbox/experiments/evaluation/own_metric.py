"""A user's own metric: a function of what one recommender showed."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from recsandbox.environments.recorder import FAILED
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.evaluation.metrics import CONCENTRATION, METRICS
from recsandbox.support import plugins
from recsandbox.support.errors import ConfigError

KEYS = ["agent_id", "round"]
FORMS = (
    "Return a number for each row, as in `shown.watched * shown.price`, or one for each session, as in "
    "`shown.groupby('session').price.mean()`."
)


@dataclass(eq=False)
class OwnMetric:
    """A `function` that takes a table of impressions, and gives a number for each row or each session."""

    name: str
    function: Callable[[pd.DataFrame], Any]

    @classmethod
    def of(cls, name: str, target: Any) -> "OwnMetric":
        """The metric that `target` is, or names as `file.py:function`."""
        if name in METRICS or name.endswith(CONCENTRATION) or not name.isidentifier():
            raise ConfigError(
                f"'{name}' cannot be the name of your metric. Give it one of letters, digits and _ that no "
                f"built-in metric has, and that does not end in {CONCENTRATION}."
            )
        if not callable(function := plugins.find(target, "metrics", {})):
            raise ConfigError(f"The metric {name} is no function. Name one as file.py:function.")
        return cls(name, function)

    @property
    def meaning(self) -> str:
        """The first line of the function's docstring."""
        return (
            (inspect.getdoc(self.function) or "").partition("\n")[0]
            if inspect.isfunction(self.function)
            else ""
        )

    def measure(
        self, shown: pd.DataFrame, sessions: pd.DataFrame, items: pd.DataFrame, size: int
    ) -> Estimate:
        """Its mean over `sessions`, which have `user` rows out of `size`, and codes in `ended`.

        `shown` has the columns of impressions.parquet, and `items` those of items.parquet.
        """
        sessions = sessions[sessions["ended"] != FAILED]
        number = pd.MultiIndex.from_frame(sessions[KEYS]).get_indexer(
            pd.MultiIndex.from_frame(shown[KEYS])
        )
        shown = shown.assign(session=number)[(number >= 0) & shown.get("examined", True)]
        shown = shown.merge(items, "left", "item_id", suffixes=("", "_of_item"))
        try:
            with plugins.noting_imports():
                given = self.function(shown.copy())
        except Exception as error:
            lacks = isinstance(error, KeyError | AttributeError)
            columns = f" The table has {', '.join(map(str, shown))}." * lacks
            raise ConfigError(
                f"The metric {self.name} failed with {plugins.describe_user_error(error)}.{columns}"
            ) from error
        return Estimate.of(
            self._by_session(given, shown, len(sessions)), sessions["user"].to_numpy(), size
        )

    def _by_session(self, given: Any, shown: pd.DataFrame, count: int) -> np.ndarray:
        is_series = isinstance(given, pd.Series)
        is_by_session = is_series and given.index.name == "session" and given.index.is_unique
        is_by_row = (
            given.index.name is None
            and given.index.is_unique
            and given.index.isin(shown.index).all()
            if is_series
            else np.shape(given) == (len(shown),)
        )
        if not (is_by_session or is_by_row):
            raise ConfigError(f"The metric {self.name} gave neither rows nor sessions. {FORMS}")
        try:
            numbers = pd.Series(given).astype(float)
        except (TypeError, ValueError):
            raise ConfigError(f"The metric {self.name} gave what is no number. {FORMS}") from None
        if np.isinf(numbers).any():
            raise ConfigError(
                f"The metric {self.name} gave an infinite number. Give NaN where it has no value."
            )
        if is_by_session:
            if not shown["session"].isin(numbers.index).all():
                raise ConfigError(
                    f"The metric {self.name} gave nothing for some sessions. "
                    "Give them 0 to count them, or NaN to leave "
                    "them out, as in `shown.price.where(shown.watched).groupby(shown.session).mean()`."
                )
            return numbers.reindex(
                range(count), fill_value=0
            ).to_numpy()  # those were shown nothing
        return np.bincount(shown["session"], numbers.reindex(shown.index).fillna(0), count)
