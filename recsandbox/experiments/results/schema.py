"""The columns of the run folder's tables. docs/run-folder.md says what each means."""

import pyarrow as pa

LABEL = pa.dictionary(pa.int8(), pa.string())
ID = pa.null()
"""Stands for the type of the user's own ids, which only the data can tell."""
ROWS = {"user_id": "user", "item_id": "item"}
"""What a shard calls the row numbers that become these ids."""

_SESSION = {
    "recommender": LABEL, "condition": LABEL, "round": pa.int32(), "agent_id": pa.int64(), "user_id": ID,
}  # fmt: skip
_PAGE = _SESSION | {"page": pa.int32()}
_LAST = {"training_seed": pa.int8(), "day": pa.int32()}

PARQUET = {
    "impressions": _PAGE | {
        "slot": pa.int32(), "item_id": ID, "p_watch": pa.float32(), "aligned": pa.bool_(),
        "watched": pa.bool_(), "expected_rating": pa.float32(), "rating": pa.float64(),
        "would_rate": pa.float64(), "examined": pa.bool_(), "propensity": pa.float64(),
        "feeling": pa.string(),
    } | _LAST,
    "pages": _PAGE | {
        "satisfaction": pa.float32(), "boredom": pa.float32(), "fatigue": pa.float32(),
        "answer": pa.string(), "thought": pa.string(),
    } | _LAST,
    "sessions": _SESSION | {
        "pages": pa.int32(), "ended": LABEL, "satisfaction": pa.float64(), "shown": pa.int64(),
        "watched": pa.int64(), "liked": pa.int64(), "rating_sum": pa.float64(),
        "interview": pa.string(), "reflection": pa.string(), "profile": pa.string(),
    } | _LAST | {"next_day": pa.int32(), "value": pa.float64()},
    "critiques": _PAGE | dict.fromkeys(("more", "less", "era", "sentence"), pa.string()) | _LAST,
}  # fmt: skip
"""A file leaves out the columns that no trial of its run has, such as `feeling` with no LLM."""
METRICS = ["recommender", "condition", "metric", "value", "low", "high"]
SEGMENTS = [*METRICS[:2], "segment", "group", "users", *METRICS[2:]]
DAYS = [*METRICS[:2], "day", *METRICS[2:]]


def empty_shard(table: str) -> pa.Table:
    """A table's columns as a shard has them, with no rows."""
    kinds = {name: kind for name, kind in PARQUET[table].items() if kind != LABEL}
    kinds |= {"ended": pa.int8()} if table == "sessions" else {}
    return pa.schema(
        {ROWS.get(n, n): pa.int32() if n in ROWS else k for n, k in kinds.items()}
    ).empty_table()
