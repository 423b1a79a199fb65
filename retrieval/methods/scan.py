"""The nearest-neighbour rule over many references, in bounded memory."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retrieval.methods.nearest import nearest_first
from retrieval.ranking import Ranking
from retrieval.references import Mask, References

BLOCK = 1024

Rows = NDArray[np.intp]


def rows_by_id(references: References, allowed: Mask) -> Rows:
    """The allowed rows in the order of their ids, so that every process breaks ties in the same way."""
    rows = np.flatnonzero(allowed)
    return rows[np.argsort(references.ids[rows], kind="stable")]


def in_blocks(rows: Rows, measure: Callable[[Rows], NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate([measure(rows[start : start + BLOCK]) for start in range(0, len(rows), BLOCK)])


def scan(references: References, allowed: Mask, k: int, measure: Callable[[NDArray[Any]], NDArray[Any]]) -> Ranking:
    """Rank all allowed references. `measure` turns (block, width) sketches into (block,) distances."""
    rows = rows_by_id(references, allowed)
    return nearest_first(references, rows, in_blocks(rows, lambda block: measure(references.sketches[block])), k)
