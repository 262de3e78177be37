"""The arithmetic of writing, retrieving and reflecting, one agent at a time.

They are compiled because each agent has its own number of records, in its own ring of places.
"""

import numpy as np

from recsandbox.memory.records import (
    EMOTION,
    FACT,
    IMPORTANCE,
    ITEM,
    KIND,
    PAGE,
    RATING,
    REFLECTION,
    ROUND,
    SATISFACTION,
    TIME,
    WATCHED,
    Recent,
    Records,
    Retention,
)
from recsandbox.support.jit import inline, kernel


@kernel
def start_round(clock: np.ndarray, shown: np.ndarray, rows: np.ndarray) -> None:
    """Set these agents' clocks to the start of their next round."""
    for row in rows:
        clock[row, ROUND], clock[row, PAGE] = clock[row, ROUND] + 1, 0
        shown[row] = -1


@kernel
def note_shown(
    recent: Recent, rows: np.ndarray, items: np.ndarray, watched: np.ndarray, chances: np.ndarray
) -> None:
    """Put each agent's page at the front of its session's last items."""
    _, shown, skipped = recent
    slots = min(items.shape[1], shown.shape[1])
    for at, row in enumerate(rows):
        for place in range(shown.shape[1] - 1, slots - 1, -1):
            shown[row, place], skipped[row, place] = (
                shown[row, place - slots],
                skipped[row, place - slots],
            )
        for place in range(slots):
            slot = items.shape[1] - 1 - place
            shown[row, place] = items[at, slot]
            skipped[row, place] = -1 if watched[at, slot] else chances[at, slot]


@inline
def _new_record(records: Records, row: int, kind: int, importance: float, id_: int) -> int:
    place = records.written[row] % records.fields.shape[1]
    records.written[row] += 1
    records.ids[row, place] = id_
    for stamp in (ROUND, PAGE, TIME):
        records.fields[row, place, stamp] = records.clock[row, stamp]
    records.fields[row, place, KIND] = kind
    records.fields[row, place, IMPORTANCE] = importance
    return place


@inline
def held(records: Records, row: int) -> int:
    """How many records an agent has."""
    return min(records.written[row], records.fields.shape[1])


@kernel
def write(
    records: Records,
    item_vectors: np.ndarray,
    rows: np.ndarray,
    items: np.ndarray,
    watched: np.ndarray,
    ratings: np.ndarray,
    emotions: np.ndarray,
    factual: bool,
    emotional: bool,
    skip_importance: float,
    next_id: int,
) -> np.ndarray:
    """Write each agent's page, and return the embeddings of its emotions, for ids from `next_id`."""
    fields, dim = records.fields, item_vectors.shape[1]
    page_vectors = np.zeros((len(rows), dim), np.float32)
    for at, row in enumerate(rows):
        records.clock[row, PAGE] += 1
        records.clock[row, TIME] += 1
        for slot in range(items.shape[1]):
            item, seen = items[at, slot], watched[at, slot]
            if item < 0:
                continue
            for d in range(dim):
                page_vectors[at, d] += item_vectors[item, d] / np.float32(items.shape[1])
            if factual:
                place = _new_record(records, row, FACT, 1.0 if seen else skip_importance, item)
                fields[row, place, ITEM], fields[row, place, WATCHED] = item, seen
                fields[row, place, RATING] = ratings[at, slot] if seen else np.nan
        if emotional:
            # Strong feelings, good or bad, are remembered best. They are rounded as the tables have them.
            place = _new_record(
                records,
                row,
                EMOTION,
                0.5 + abs(float(np.float32(emotions[at, 0])) - 0.5),
                next_id + at,
            )
            for feeling in range(3):
                fields[row, place, SATISFACTION + feeling] = emotions[at, feeling]
    return page_vectors


@kernel
def queries(
    records: Records, item_vectors: np.ndarray, rows: np.ndarray, items: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A vector for each item, and the FAISS ids of its own agent's records."""
    width, (agents, slots) = 0, items.shape
    for row in rows:
        width = max(width, held(records, row))
    vectors = np.empty((agents * slots, item_vectors.shape[1]), np.float32)
    ids = np.empty((agents, slots, width), np.int64)
    for at, row in enumerate(rows):
        for slot in range(slots):
            item = max(items[at, slot], 0)
            for d in range(item_vectors.shape[1]):
                vectors[at * slots + slot, d] = item_vectors[item, d]
            for place in range(width):
                ids[at, slot, place] = records.ids[row, place]
    return vectors, ids


@kernel
def weigh(
    records: Records, rows: np.ndarray, strength: np.ndarray, retention: Retention, left: np.ndarray
) -> None:
    """Turn similarities into strengths, in place. `left` is the share of a weight left at each age."""
    fields = records.fields
    for at, row in enumerate(rows):
        for place in range(strength.shape[2]):
            kind, weight = fields[row, place, KIND], np.float32(0)
            if place < held(records, row):
                rests = records.clock[row, ROUND] - fields[row, place, ROUND]
                age = (
                    records.clock[row, TIME]
                    - fields[row, place, TIME]
                    + rests * retention.rest_pages
                )
                age *= retention.reflection_decay if kind == REFLECTION else 1
                weight = fields[row, place, IMPORTANCE] * left[min(int(age), len(left) - 1)]
            # A feeling colours any page, and a like one more; a fact needs a like item.
            floor = np.float32(0 if kind == FACT else retention.mood_carryover)
            for slot in range(strength.shape[1]):
                similarity = max(strength[at, slot, place], np.float32(0))
                strength[at, slot, place] = weight * (floor + (np.float32(1) - floor) * similarity)


@kernel
def this_round(records: Records, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each agent's mean emotions over this round, or NaN, and which of its places hold those."""
    fields, means = records.fields, np.zeros((len(rows), 3))
    current = np.zeros((len(rows), fields.shape[1]), np.bool_)
    for at, row in enumerate(rows):
        count = 0
        for place in range(held(records, row)):
            if (
                fields[row, place, ROUND] == records.clock[row, ROUND]
                and fields[row, place, KIND] == EMOTION
            ):
                current[at, place], count = True, count + 1
                for feeling in range(3):
                    means[at, feeling] += fields[row, place, SATISFACTION + feeling]
        for feeling in range(3):
            means[at, feeling] /= count
    return means, current


@kernel
def reflect(records: Records, rows: np.ndarray, means: np.ndarray, next_id: int) -> None:
    """Write a reflection for each agent, with ids from `next_id`."""
    for at, row in enumerate(rows):
        place = _new_record(records, row, REFLECTION, 1.0, next_id + at)
        for feeling in range(3):
            records.fields[row, place, SATISFACTION + feeling] = means[at, feeling]
