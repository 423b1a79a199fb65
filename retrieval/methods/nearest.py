"""Turns distances into a ranking, for the methods that vote by their nearest neighbour."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from retrieval.ranking import Ranking
from retrieval.references import References


def nearest_first(references: References, rows: NDArray[np.intp], distances: NDArray[Any], k: int) -> Ranking:
    """The nearest-neighbour rule: labels rank as their nearest image does."""
    order = np.argsort(distances, kind="stable")[: max(k, 10)]
    scores: dict[str, float] = {}
    for place, label in enumerate(references.labels_of(rows[order])):
        scores.setdefault(label, 1 / (1 + place))
    return Ranking(references.ids[rows[order[:k]]].tolist(), distances[order[:k]].astype(float).tolist(), scores)
