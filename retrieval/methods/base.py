"""The one interface behind which every method sits."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from retrieval.descriptors.base import Descriptor, Features

if TYPE_CHECKING:
    from retrieval.references import Mask, References


@dataclass(frozen=True)
class Ranking:
    ids: list[int] = field(default_factory=list)
    """The nearest real references, nearest first."""
    distances: list[float] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    """Candidate labels, best first. Higher is better; a sure label scores about 1."""
    mirrored: frozenset[str] = frozenset()
    """The labels whose support comes mostly from mirrored references."""
    evidence: dict[str, float] = field(default_factory=dict)
    """Whatever else the method knows that bears on confidence."""


class Method(ABC):
    name: str
    title: str
    descriptor: Descriptor
    trains = False

    def sketch(self, features: Features) -> NDArray[Any]:
        """(images, length) to (images, width): what stays in memory for each reference. The rest is fetched."""
        return features

    def trained(self, references: "References", allowed: "Mask") -> "Method":
        """A picklable copy that has learned from the allowed references."""
        return self

    @abstractmethod
    def rank(self, query: Features, references: "References", allowed: "Mask", k: int = 10) -> Ranking:
        """Compare one image with the allowed references. The caller sees to it that there is at least one."""


def nearest_first(references: "References", rows: NDArray[np.intp], distances: NDArray[Any], k: int) -> Ranking:
    """The nearest-neighbour rule: labels rank as their nearest image does."""
    order = np.argsort(distances, kind="stable")[: max(k, 10)]
    scores: dict[str, float] = {}
    for place, label in enumerate(references.labels_of(rows[order])):
        scores.setdefault(label, 1 / (1 + place))
    return Ranking(references.ids[rows[order[:k]]].tolist(), distances[order[:k]].astype(float).tolist(), scores)
