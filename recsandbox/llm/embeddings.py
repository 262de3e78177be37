"""Vectors for texts, from any LangChain embedding model."""

from functools import partial
from typing import Any

import numpy as np

from recsandbox.support import extras, progress
from recsandbox.support.errors import LLMError, one_line
from recsandbox.support.storage import cached_arrays, digest

TEXTS_A_CALL = 512


def embed(model: Any, texts: list[str]) -> np.ndarray:
    """A vector for each text, from `provider:name`, which is cached, or from an Embeddings object."""
    with extras.needed("llm", "agents.embeddings"):
        from langchain.embeddings import init_embeddings

    made = [] if isinstance(model, str) else [model]

    def vectors(batch: list[str]) -> dict[str, np.ndarray]:
        try:
            made[:] = made or [init_embeddings(model)]
            return {"vectors": np.array(made[0].embed_documents(batch), np.float32)}
        except Exception as error:
            raise LLMError(f"agents.embeddings failed. {one_line(error)}") from None

    parts = []
    for start in range(0, len(texts), TEXTS_A_CALL):
        batch = texts[start : start + TEXTS_A_CALL]
        if isinstance(model, str):
            parts.append(cached_arrays(digest(model, batch), partial(vectors, batch))["vectors"])
        else:
            parts.append(vectors(batch)["vectors"])
        progress.report(start + len(batch), len(texts), "items embedded")
    return np.vstack(parts)
