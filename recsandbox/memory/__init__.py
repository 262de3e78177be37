"""Factual and emotional records, their FAISS store, retrieval and reflection."""
