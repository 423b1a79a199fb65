"""The order in which to code images, from the default method's vectors. Memory grows with their number squared."""

import heapq

import numpy as np
from numpy.typing import NDArray

from retrieval.descriptors.base import Features
from retrieval.descriptors.default import EVEN

_CHUNK = 1000


def teaching_order(vectors: Features, already_coded: Features, count: int) -> list[int]:
    """Positions in `vectors`. Each is the image that brings the rest closest to a coded one, so any prefix is good."""
    if not len(vectors):
        return []
    points = np.asarray(vectors, np.float32)
    covered = np.zeros(len(points), np.float32)
    for start in range(0, len(already_coded), _CHUNK):
        coded = np.asarray(already_coded[start : start + _CHUNK], np.float32)
        covered = np.maximum(covered, _likeness(points, coded).max(1))
    likeness = _likeness(points, points)

    def loss(place: int) -> float:
        return -float(np.maximum(likeness[place] - covered, 0).sum())

    # An image's gain only falls as others are chosen, so only the head of the queue need be looked at again.
    queue = sorted((loss(place), place) for place in range(len(points)))
    order: list[int] = []
    while queue and len(order) < count:
        _, place = heapq.heappop(queue)
        now = (loss(place), place)
        if queue and now > queue[0]:
            heapq.heappush(queue, now)
        else:
            order.append(place)
            covered = np.maximum(covered, likeness[place])
    return order


def like_with_like(vectors: Features) -> list[int]:
    """Every position in `vectors`, arranged so that similar images follow one another."""
    if len(vectors) < 3:
        return list(range(len(vectors)))
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import squareform

    points = np.asarray(vectors, np.float32)
    unlikeness = np.maximum(1 - squareform(points @ points.T, checks=False), 0)
    return leaves_list(linkage(unlikeness, "average")).tolist()


def _likeness(some: NDArray[np.float32], others: NDArray[np.float32]) -> NDArray[np.float32]:
    """The cosine with each other image or with its mirror, whichever is nearer: one side teaches both."""
    likeness = some[:, :EVEN] @ others[:, :EVEN].T
    likeness += np.abs(some[:, EVEN:] @ others[:, EVEN:].T)
    return likeness
