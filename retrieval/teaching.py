"""The order in which to code images."""

import numpy as np

from retrieval.descriptors.base import Features


def teaching_order(vectors: Features, already_coded: Features, count: int) -> list[int]:
    """Positions in `vectors`, most representative first."""
    points = np.asarray(vectors, np.float32)
    likeness = points @ points.T
    covered = (points @ np.asarray(already_coded, np.float32).reshape(-1, points.shape[1]).T).max(1, initial=0)
    order: list[int] = []
    for _ in range(min(count, len(points))):
        gains = np.maximum(likeness - covered, 0).sum(1)
        gains[order] = -1
        order.append(int(gains.argmax()))
        covered = np.maximum(covered, likeness[order[-1]])
    return order


def like_with_like(vectors: Features) -> list[int]:
    """Every position in `vectors`, arranged so that similar images follow one another."""
    if len(vectors) < 3:
        return list(range(len(vectors)))
    from scipy.cluster.hierarchy import leaves_list, linkage

    return leaves_list(linkage(np.asarray(vectors, np.float32), "average")).tolist()
