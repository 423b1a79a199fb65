"""The order in which to code images, from the default method's vectors. Memory grows with their number squared."""

import heapq

import numpy as np
from numpy.typing import NDArray

from retrieval.descriptors.base import Features
from retrieval.descriptors.default import EVEN

_CHUNK = 1000


def teaching_order(vectors: Features, already_coded: Features, count: int) -> list[int]:
    """Choose `count` images whose codes would help most with the rest, and return their positions in `vectors`.

    Both arrays are (images, length). Each next image is the one that brings the rest closest to a coded image,
    so a reader can stop at any point.
    """
    if not len(vectors):
        return []
    points = np.asarray(vectors, np.float32)
    covered = np.zeros(len(points), np.float32)
    for start in range(0, len(already_coded), _CHUNK):
        coded = np.asarray(already_coded[start : start + _CHUNK], np.float32)
        covered = np.maximum(covered, _similarity(points, coded).max(1))
    similarity = _similarity(points, points)

    def loss(place: int) -> float:
        return -float(np.maximum(similarity[place] - covered, 0).sum())

    # An image's gain only falls as others are chosen, so only the first in the heap needs computing again.
    heap = sorted((loss(place), place) for place in range(len(points)))
    order: list[int] = []
    while heap and len(order) < count:
        _, place = heapq.heappop(heap)
        now = (loss(place), place)
        if heap and now > heap[0]:
            heapq.heappush(heap, now)
        else:
            order.append(place)
            covered = np.maximum(covered, similarity[place])
    return order


def like_with_like(vectors: Features) -> list[int]:
    """Every position in `vectors`, arranged so that similar images follow one another."""
    if len(vectors) < 3:
        return list(range(len(vectors)))
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import squareform

    points = np.asarray(vectors, np.float32)
    distances = np.maximum(1 - squareform(points @ points.T, checks=False), 0)
    return leaves_list(linkage(distances, "average")).tolist()


def _similarity(some: NDArray[np.float32], others: NDArray[np.float32]) -> NDArray[np.float32]:
    """(some, others): the cosine similarity to each other image or to its mirror, whichever is higher."""
    similarity = some[:, :EVEN] @ others[:, :EVEN].T
    similarity += np.abs(some[:, EVEN:] @ others[:, EVEN:].T)
    return similarity
