"""The default method: kernel regression on the nearest references."""

import numpy as np

from retrieval.descriptors.base import Descriptor, Features
from retrieval.descriptors.default import DESCRIPTOR
from retrieval.methods.base import Method, Ranking, nearest_first
from retrieval.references import Mask, References

PREVIOUS: tuple[Descriptor, ...] = ()
"""Earlier versions of the descriptor, newest first, which serve a site until its vectors are recomputed."""


class Default(Method):
    name = "default"
    title = "DINOv2 with local kernel regression"

    def __init__(self, descriptor: Descriptor = DESCRIPTOR, *, exact: bool = False) -> None:
        self.descriptor = descriptor
        self.exact = exact

    def sketch(self, features: Features) -> Features:
        return np.packbits(features > 0, axis=1)

    def rank(self, query: Features, references: References, allowed: Mask, k: int = 10) -> Ranking:
        rows = np.flatnonzero(allowed)
        distances = np.linalg.norm(references.features_of(rows).astype(np.float32) - query, axis=1)
        return nearest_first(references, rows, distances, k)
