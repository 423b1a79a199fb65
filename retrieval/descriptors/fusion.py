"""Canonical correlation analysis, which keeps what several views of an image agree on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

RIDGE = 3.0
"""Added to each variance. With few images, plain CCA finds perfect correlations in noise."""

Matrix = NDArray[np.float64]


@dataclass(frozen=True)
class Fusion:
    centre: NDArray[np.float32]
    projection: NDArray[np.float32]

    @classmethod
    def fit(cls, features: NDArray[Any], lengths: Sequence[int]) -> "Fusion":
        """`features` is (images, the views side by side). Views are fused two at a time, from the last to the first."""
        centre, spread = features.mean(axis=0, dtype=np.float64), features.std(axis=0, dtype=np.float64)
        centred = features - centre
        # Each view, and the fused result, is held as a matrix from all the features to its own standardised ones.
        *others, fused = np.split(np.diag(1 / np.where(spread > 1e-4, spread, 1)), np.cumsum(lengths)[:-1], axis=1)
        for view in reversed(others):
            ours, theirs = canonical_directions(centred @ fused, centred @ view)
            fused = np.hstack([fused @ ours, view @ theirs])
        return cls(centre.astype(np.float32), fused.astype(np.float32))

    def __call__(self, features: NDArray[Any]) -> NDArray[np.float32]:
        return (features - self.centre) @ self.projection


def canonical_directions(one: Matrix, other: Matrix, ridge: float = RIDGE) -> tuple[Matrix, Matrix]:
    """For two centred (images, length) views: each one's (length, pairs) directions, the most correlated pair first."""
    first, second = _whitening(one, ridge), _whitening(other, ridge)
    left, correlations, right = np.linalg.svd(first @ one.T @ other @ second / len(one), full_matrices=False)
    pairs = max(1, int((correlations > 1e-6).sum()))
    return first @ left[:, :pairs], second @ right[:pairs].T


def _whitening(view: Matrix, ridge: float) -> Matrix:
    variances, axes = np.linalg.eigh(view.T @ view / len(view))
    return axes / np.sqrt(variances + ridge) @ axes.T
