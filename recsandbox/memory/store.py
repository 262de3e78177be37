"""The memory of a shard of agents: one flat FAISS index, with a block of it for each agent."""

from collections.abc import Sequence
from typing import Any, Literal

import faiss
import numpy as np

from recsandbox.memory import _kernels, records
from recsandbox.memory.records import EMOTION, FACT, REFLECTION, Records, Retention

MemoryKinds = Literal["both", "factual", "emotional", "none"]

MOST_RECORDS = 128


class Memory:
    """Write, retrieve and reflect, for a batch of `rows` at a time."""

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
        shape, dim = (agents, min(capacity, MOST_RECORDS)), item_vectors.shape[1]
        # Shards run side by side, and a second OpenMP team would fight torch's for the cores.
        faiss.omp_set_num_threads(1)
        self.index: Any = faiss.IndexFlatIP(dim)
        self.index.codes.resize(shape[0] * shape[1] * self.index.code_size)
        self.index.ntotal = shape[0] * shape[1]
        # A view of the index's own storage, so that a record can be replaced in place.
        vectors = faiss.rev_swig_ptr(self.index.get_xb(), self.index.ntotal * dim)
        self.records = Records(
            clock=np.zeros((agents, 3), np.int32),
            written=np.zeros(agents, np.int64),
            vectors=vectors.reshape(*shape, dim),
            fields=np.zeros((*shape, records.FIELDS), np.float32),
        )
        self.words: dict[tuple[int, ...], str] = {}
        """An agent's own words for a record, by row, kind, round and page."""

    def forget(self, rows: np.ndarray) -> None:
        self.records.written[rows] = self.records.clock[rows] = 0
        if self.words:
            gone = set(rows.tolist())
            self.words = {key: text for key, text in self.words.items() if key[0] not in gone}

    def start_round(self, rows: np.ndarray) -> None:
        _kernels.start_round(self.records.clock, rows)

    def write(
        self,
        rows: np.ndarray,
        items: np.ndarray,
        watched: np.ndarray,
        ratings: np.ndarray,
        emotions: np.ndarray,
        words: Sequence[str] | None = None,
    ) -> None:
        """Record a page: a fact for each item, and one emotion."""
        page = items, watched, ratings, emotions
        _kernels.write(
            self.records,
            self.item_vectors,
            rows,
            *page,
            self.factual,
            self.emotional,
            self.retention.skip_importance,
        )
        self._keep_words(rows, EMOTION, words)

    def retrieve(self, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Rows × items × records: how strongly each item calls each record to mind, from 0 to 1.

        The strength is the product of relevance, recency and importance.
        """
        queries, ids = _kernels.queries(self.records, self.item_vectors, rows, items)
        strength = np.empty(ids.shape, np.float32)
        if ids.size:
            self.index.compute_distance_subset(
                len(queries),
                faiss.swig_ptr(queries),
                ids.shape[2],
                faiss.swig_ptr(strength),
                faiss.swig_ptr(ids),
            )
            _kernels.weigh(self.records, rows, strength, self.retention, self._left_at_age)
        return strength

    def this_round(self, rows: np.ndarray) -> np.ndarray:
        """Mean satisfaction, boredom and fatigue over the round; NaN if none is remembered."""
        return _kernels.this_round(self.records, rows)

    def reflect(self, rows: np.ndarray, words: Sequence[str] | None = None) -> None:
        """Sum up this round's emotions in one record, which fades more slowly than they do."""
        _kernels.reflect(self.records, rows)
        self._keep_words(rows, REFLECTION, words)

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
        visit, page, _, kind, _, first, second, third = self.records.fields[row, place].tolist()
        visit, page, kind = int(visit), int(page), int(kind)
        if kind == FACT:
            return records.fact_sentence(titles[int(first)], bool(second), third)
        if kind == EMOTION:
            text = records.emotion_sentence(page, first, second, third)
        else:
            text = records.reflection_sentence(visit, first, second, third)
        return f"{text} {self.words.get((row, kind, visit, page), '')}".strip()
