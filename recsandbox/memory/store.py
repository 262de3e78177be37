"""The memory of a shard of agents: their records, and a FAISS index of the records' embeddings."""

from collections.abc import Sequence
from typing import Any, Literal

import faiss
import numpy as np
from scipy import sparse

from recsandbox.data import history
from recsandbox.memory import _kernels, records
from recsandbox.memory.records import EMOTION, FACT, REFLECTION, Recent, Records, Retention

MemoryKinds = Literal["both", "factual", "emotional", "none"]

MOST_RECORDS, SESSION_ITEMS = 128, 24


class Memory:
    """The latest `capacity` records of each of `agents` agents. Methods take a batch of `rows`.

    The index starts with `item_vectors`, which facts point to. Emotions and reflections add their own.
    """

    def __init__(
        self,
        agents: int,
        capacity: int,
        item_vectors: np.ndarray,
        kinds: MemoryKinds,
        retention: Retention,
    ) -> None:
        self.item_vectors, self.retention = item_vectors, retention
        self._left_at_age = ((1 - retention.decay) ** np.arange(256)).astype(np.float32)
        self.factual, self.emotional = kinds in ("both", "factual"), kinds in ("both", "emotional")
        self.index: Any = faiss.IndexFlatIP(item_vectors.shape[1])
        self.index.add(item_vectors)
        self.records = Records(
            clock=np.zeros((agents, 3), np.int32),
            written=np.zeros(agents, np.int64),
            ids=np.zeros((agents, capacity), np.int64),
            fields=np.zeros((agents, capacity, records.FIELDS), np.float32),
        )
        self.recent = Recent.of(np.full((agents, history.RECENT), -1, np.int32), SESSION_ITEMS)
        self.words: dict[tuple[int, ...], str] = {}
        """An agent's own words for a record, by row, kind, round and page."""

    def forget(self, rows: np.ndarray) -> None:
        """Clear these agents' records and clocks."""
        self.records.written[rows] = self.records.clock[rows] = 0
        if self.words:
            gone = set(rows.tolist())
            self.words = {key: text for key, text in self.words.items() if key[0] not in gone}

    def start_round(self, rows: np.ndarray) -> None:
        """Move these agents on to their next round."""
        _kernels.start_round(self.records.clock, self.recent.shown, rows)

    def write(
        self,
        rows: np.ndarray,
        items: np.ndarray,
        watched: np.ndarray,
        ratings: np.ndarray,
        emotions: np.ndarray,
        words: Sequence[str] | None = None,
        chances: np.ndarray | None = None,
    ) -> None:
        """Record a page: a fact for each item, and one emotion. `chances` were those of watching."""
        page = items, watched, ratings, emotions
        kinds = self.factual, self.emotional, self.retention.skip_importance
        vectors = _kernels.write(
            self.records, self.item_vectors, rows, *page, *kinds, self.index.ntotal
        )
        if self.factual:
            history.push(self.recent.watches, rows, items, watched)
        if self.factual and chances is not None:
            _kernels.note_shown(self.recent, rows, items, watched, chances)
        if self.emotional:
            self._add(vectors)
        self._keep_words(rows, EMOTION, words)

    def retrieve(self, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Rows × items × records: how strongly each item calls each record to mind, from 0 to 1.

        The strength is the product of relevance, recency and importance.
        """
        queries, ids = _kernels.queries(self.records, self.item_vectors, rows, items)
        strength = np.empty(ids.shape, np.float32)
        if ids.size:
            # Shards already run side by side, and on macOS a second OpenMP team can crash beside torch's.
            faiss.omp_set_num_threads(1)  # which holds for this thread alone
            # This is FAISS's search within a list of ids for each query, which takes its arrays so.
            x, distances, labels = map(faiss.swig_ptr, (queries, strength, ids))
            self.index.compute_distance_subset(len(queries), x, ids.shape[2], distances, labels)
            _kernels.weigh(self.records, rows, strength, self.retention, self._left_at_age)
        return strength

    def this_round(self, rows: np.ndarray) -> np.ndarray:
        """Mean satisfaction, boredom and fatigue over the round; NaN if none is remembered."""
        return _kernels.this_round(self.records, rows)[0]

    def reflect(self, rows: np.ndarray, words: Sequence[str] | None = None) -> None:
        """Sum up this round's emotions in one record, which fades more slowly than they do."""
        means, current = _kernels.this_round(self.records, rows)
        self._keep_words(rows, REFLECTION, words)
        if len(felt := np.flatnonzero(~np.isnan(means[:, 0]))):
            owners, places = np.nonzero(current)
            faiss.omp_set_num_threads(1)
            vectors = self.index.reconstruct_batch(self.records.ids[rows[owners], places])
            shares = 1 / self.records.clock[rows[owners], records.PAGE].astype(np.float32)
            _kernels.reflect(self.records, rows[felt], means[felt], self.index.ntotal)
            self._add(sparse.csr_matrix((shares, (owners, np.arange(len(owners)))))[felt] @ vectors)

    def _add(self, vectors: np.ndarray) -> None:
        """Add embeddings, and drop the forgotten ones once they outnumber the places."""
        self.index.add(vectors)
        ids, items = self.records.ids, len(self.item_vectors)
        if self.index.ntotal > 2 * (items + ids.size):
            kept = np.union1d(ids, np.arange(items))
            self.index.remove_ids(np.setdiff1d(np.arange(self.index.ntotal), kept))
            ids[:] = kept.searchsorted(ids)  # a flat index closes its gaps in order

    def _keep_words(self, rows: np.ndarray, kind: int, words: Sequence[str] | None) -> None:
        for row, text in zip(rows.tolist(), words, strict=True) if words else ():
            self.words[row, kind, *self.records.clock[row, :2].tolist()] = text

    def items(self, rows: np.ndarray) -> np.ndarray:
        """The items that each agent remembers being shown, padded with -1."""
        fields = self.records.fields[rows]
        filled = np.arange(fields.shape[1]) < self.records.written[rows, None]
        return np.where(
            filled & (fields[..., records.KIND] == FACT), fields[..., records.ITEM], -1
        ).astype(int)

    def held(self, row: int) -> np.ndarray:
        """The places of an agent's records, oldest first."""
        written, capacity = self.records.written[row], self.records.fields.shape[1]
        return np.arange(max(written - capacity, 0), written) % capacity

    def sentence(self, row: int, place: int, titles: Sequence[str]) -> str:
        """The record in one of an agent's places, in words."""
        visit, page, _, kind, _, first, second, third = self.records.fields[row, place].tolist()
        visit, page, kind = int(visit), int(page), int(kind)
        if kind == FACT:
            return records.fact_sentence(titles[int(first)], bool(second), third)
        if kind == EMOTION:
            text = records.emotion_sentence(page, first, second, third)
        else:
            text = records.reflection_sentence(visit, first, second, third)
        return f"{text} {self.words.get((row, kind, visit, page), '')}".strip()
