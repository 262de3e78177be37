"""Lists that were ranked beforehand: in a user's file, or in an array."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from recsandbox.data.log import Log
from recsandbox.data.readers import parsing
from recsandbox.data.readers.columns import Layout
from recsandbox.data.readers.tabular import read_table
from recsandbox.recommenders.policy import Capabilities, Policy, Request, Slate
from recsandbox.support.errors import DataError


class Rankings:
    """A table of user_id, item_id and rank or score. An agent whose list runs out stops."""

    def __init__(self, path: str) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            raise DataError(f"there is no {path}. Paths are relative to the config file.")

    def listed_users(self, log: Log) -> np.ndarray:
        """Whether the file has a list for each user of the log."""
        return np.bincount(self._read(log)[0], minlength=log.shape[0]) > 0

    def fit(self, log: Log) -> None:
        """Read the file, and match its ids to the log's."""
        users, items, ranks = self._read(log)
        order = np.lexsort((items, ranks))
        _, best = np.unique(
            users[order].astype(np.int64) * log.shape[1] + items[order], return_index=True
        )
        self.places = sparse.csr_matrix(
            (best + 1.0, (users[order[best]], items[order[best]])), log.shape
        )
        self.user_ids = log.user_ids

    def _read(self, log: Log) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ids = ("user_id", "item_id")
        table = read_table(self.path, Layout(ids, ("rank", "score"), log.id_columns, lenient=ids))
        order = "rank" if "rank" in table else "score"
        if order not in table:
            raise DataError(
                f"{self.path.name} has no 'rank' or 'score' column. Add one: the lowest rank, or "
                "the highest score, comes first."
            )
        table = table[
            (parsing.as_text(table["user_id"]) != "") | (parsing.as_text(table["item_id"]) != "")
        ]
        users = parsing.find_ids(table["user_id"], log.user_ids)
        table, users = table[users >= 0], users[users >= 0]
        if table.empty:
            raise DataError(f"{self.path.name} lists no user of the log. Use the log's own ids.")
        items = parsing.find_ids(table["item_id"], log.item_ids)
        ranks = parsing.as_numbers(table[order], f"{self.path.name}, {order} column")
        ranks = ranks if order == "rank" else -ranks
        for wrong, fault in (
            (items < 0, "is not in the catalogue"),
            (np.isnan(ranks), f"has no {order}"),
        ):
            if wrong.any():
                user, item = table.loc[wrong, ["user_id", "item_id"]].iloc[0]
                raise DataError(
                    f"{self.path.name}: user {user}'s item '{item}' {fault}. Mend that row."
                )
        return users, items, ranks

    def score(self, user_ids: Sequence[Any]) -> np.ndarray:
        """Minus each item's place in the user's list, and -inf for the rest."""
        places = self.places[self.user_ids.get_indexer(user_ids)].toarray()
        return np.where(places > 0, -places, -np.inf)


class PrecomputedLists(Policy):
    """Shows each of `users`, who are ascending, their row of `lists` as it is. It tests agents."""

    capabilities = Capabilities(ranks_ahead=True, thread_safe=True)

    def __init__(self, name: str, log: Log, users: np.ndarray, lists: np.ndarray) -> None:
        self.name, self.log, self.users, self.lists = name, log, users, lists

    def serve(self, request: Request) -> Slate:
        """The first `k` items of each user's row."""
        lists = self.lists[self.users.searchsorted(request.users), : request.k].astype(np.int32)
        return Slate(np.pad(lists, ((0, 0), (0, request.k - lists.shape[1])), constant_values=-1))
