"""Item embeddings, by which memories are retrieved."""

from typing import Any

import numpy as np

from recsandbox.data import linalg
from recsandbox.data.catalogue import Catalogue
from recsandbox.data.log import Log
from recsandbox.llm import embeddings
from recsandbox.support.storage import Arrays, cached_arrays, code_digest, digest

DIMENSIONS = 32


def of(log: Log, model: Any) -> np.ndarray:
    """Item embeddings from an embedding `model`, or with None from the log."""
    return from_log(log) if model is None else from_text(log.catalogue, model)


def from_log(log: Log) -> np.ndarray:
    """Item embeddings that are alike where items share genres or an audience."""

    def learn() -> Arrays:
        scaled = linalg.degree_scaled(log.matrix, 0.5, 0.5)
        audience = linalg.spectrum(scaled, DIMENSIONS + 1, seed=0)[:, 1:]
        parts = (audience, log.catalogue.genres)
        return {"vectors": compact(np.hstack([linalg.unit_rows(part) for part in parts]))}

    return cached_arrays(digest(log.digest, code_digest("memory", "data", "support")), learn)[
        "vectors"
    ]


def from_text(catalogue: Catalogue, model: Any) -> np.ndarray:
    """Item embeddings from an embedding `model`'s reading of titles, genres and descriptions."""
    table = catalogue.table
    texts = (table["title"] + ". " + table["genres"] + ". " + table["description"]).str[:1000]
    return compact(embeddings.embed(model, texts.tolist()))


def compact(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors along the main axes. Centred, so that unrelated items are unlike."""
    centred = vectors - vectors.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :DIMENSIONS]
    return np.ascontiguousarray(linalg.unit_rows(centred @ axes), dtype=np.float32)
