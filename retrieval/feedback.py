"""Relevance feedback: move a query towards the images that the user liked."""

import numpy as np

from retrieval.descriptors.base import Features

TOWARDS = 0.75
AWAY = 0.25


def refined(query: Features, relevant: Features, irrelevant: Features) -> Features:
    """Rocchio's rule on the default method's vectors, at the query's own length. Either set may be empty."""
    start = np.asarray(query, np.float32)
    moved = start.copy()
    for weight, marked in ((TOWARDS, relevant), (-AWAY, irrelevant)):
        if len(marked):
            moved += weight * np.mean(marked, axis=0, dtype=np.float32)
    length = np.linalg.norm(moved)
    return (moved * np.linalg.norm(start) / length).astype(query.dtype) if length else query
