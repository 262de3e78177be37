"""What each user's agents were shown, watched and liked, item by item."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from scipy import sparse

from recsandbox.data.linalg import unit_rows
from recsandbox.data.log import Log
from recsandbox.environments.recorder import FAILED
from recsandbox.experiments.evaluation import diversity
from recsandbox.experiments.evaluation.estimates import Estimate, pooled
from recsandbox.experiments.evaluation.metrics import CONCENTRATION

COUNTED = {
    "n_like": "liked", "n_view": "watched", "total_likes": "liked", "total_watches": "watched",
}  # fmt: skip
"""The metrics that are sums over items, and what each counts."""


@dataclass(eq=False)
class Counts:
    """The counts under one training seed."""

    items: dict[str, sparse.csc_matrix]
    """Users × items, for `shown`, `watched` and `liked`."""
    sessions: np.ndarray
    """Each user's number of them."""
    diversity: Estimate

    @classmethod
    def of(cls, shards: Iterable[tuple[pa.Table, pa.Table]], log: Log) -> "Counts":
        """From each day's and shard's impressions and sessions. Failed sessions count in nothing."""
        (size, width), genres = log.shape, sparse.csr_matrix(unit_rows(log.catalogue.genres))
        pairs: dict[str, list[np.ndarray]] = {
            name: [np.zeros((2, 0), np.int32)] for name in ("shown", "watched", "liked")
        }
        sessions, unlike, varied = np.zeros((3, size))
        for shown, ended in shards:
            counts, whose = ended["ended"].to_numpy() != FAILED, ended["user"].to_numpy()
            np.add.at(sessions, whose[counts], 1)
            if not len(shown):
                continue
            session = ended["agent_id"].to_numpy().searchsorted(shown["agent_id"].to_numpy())
            seen = counts[session] & shown["examined"].to_numpy()
            session, item = session[seen], shown["item"].to_numpy()[seen]
            watched, rating = shown["watched"].to_numpy()[seen], shown["rating"].to_numpy()[seen]
            liked = rating > (np.inf if log.liked_above is None else log.liked_above)
            for found, rows in zip(pairs.values(), (slice(None), watched, liked), strict=True):
                found.append(np.stack([whose[session[rows]], item[rows]]))
            lists = sparse.csr_matrix(
                (np.ones(len(item), np.float32), (session, item)), (len(whose), width)
            )
            spread = diversity.within_lists(lists, genres)
            np.add.at(unlike, whose, np.nan_to_num(spread))
            np.add.at(varied, whose, 1.0 * ~np.isnan(spread))
        matrices = {name: _matrix(np.hstack(found), log.shape) for name, found in pairs.items()}
        return cls(matrices, sessions, Estimate.of_totals(unlike, varied))


@dataclass(eq=False)
class Tally:
    """A trial's `Counts` under each training seed."""

    seeds: Sequence[Counts]
    agents: np.ndarray | None = None
    """Each user's number of them. With it, means are for each agent and not for each session."""
    _by_item: dict[str, np.ndarray] = field(default_factory=dict)

    def mean(self, what: str, items: np.ndarray, weights: np.ndarray | None = None) -> Estimate:
        """How many of these item rows were `shown`, `watched` or `liked`, each counted with its weight."""
        weights = np.ones(len(items)) if weights is None else weights
        return Estimate.over_seeds(
            [
                Estimate.of_totals(each.items[what][:, items] @ weights, self._units(each))
                for each in self.seeds
            ]
        )

    def by_item(self, what: str) -> np.ndarray:
        """Each item's part of that mean over all items."""
        if what not in self._by_item:
            sums = [
                _sums(each.items[what], 0) / max(self._units(each).sum(), 1) for each in self.seeds
            ]
            self._by_item[what] = np.mean(sums, axis=0)
        return self._by_item[what]

    @property
    def shown(self) -> Estimate:
        """How many items a session reaches."""
        return Estimate.over_seeds(
            [
                Estimate.of_totals(_sums(each.items["shown"], 1), each.sessions)
                for each in self.seeds
            ]
        )

    def metrics(self, log: Log, owners: Mapping[str, np.ndarray]) -> dict[str, Estimate]:
        """The metrics of what was shown. `owners` says, for some columns, whose each item is."""
        return pooled([_of_lists(each, log, owners) for each in self.seeds])

    def _units(self, counts: Counts) -> np.ndarray:
        return counts.sessions if self.agents is None else self.agents


def _of_lists(counts: Counts, log: Log, owners: Mapping[str, np.ndarray]) -> dict[str, Estimate]:
    shown, present = counts.items["shown"], counts.sessions > 0
    rarity = np.log2((log.shape[0] + 1) / (log.popularity + 1))
    found = {
        "coverage": diversity.coverage(shown, present),
        "novelty": Estimate.of_totals(shown @ rarity, _sums(shown, 1)),
        **({"diversity": counts.diversity} if log.catalogue.genre_names else {}),
        f"exposure{CONCENTRATION}": diversity.gini(shown, present),
    }
    for column, owner in owners.items():
        if len(items := np.flatnonzero(owner >= 0)):
            whose = _matrix(np.stack([items, owner[items]]), (len(owner), owner.max() + 1))
            found[column + CONCENTRATION] = diversity.gini(shown @ whose, present)
    return found


def _matrix(pairs: np.ndarray, shape: tuple[int, int]) -> sparse.csc_matrix:
    # Pairs come user by user, so rows are the cheap way in.
    return sparse.csr_matrix((np.ones(pairs.shape[1], np.int32), tuple(pairs)), shape).tocsc()


def _sums(matrix: sparse.csc_matrix, axis: int) -> np.ndarray:
    return np.asarray(matrix.sum(axis=axis)).ravel()
