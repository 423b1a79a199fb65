"""The first stage of a search: sign bits in memory choose the few references whose vectors are worth fetching."""

import numpy as np
from numpy.typing import NDArray

from retrieval.descriptors.base import Features
from retrieval.descriptors.default import EVEN
from retrieval.references import Mask

BITS = EVEN
"""The vector's even part, so one scan finds an image and its mirror alike."""
RESCORED_PER_ROW = 2
_SAMPLE = 20_000

Sketches = NDArray[np.uint8]
"""(references, BITS / 8)."""


def sketch(vectors: Features) -> Sketches:
    return np.packbits(np.signbit(vectors[:, :BITS]), axis=1)


def shortlist(query: Features, sketches: Sketches, allowed: Mask, count: int) -> NDArray[np.intp]:
    """The `count` allowed rows that seem nearest, in no order."""
    available, rescored = int(np.count_nonzero(allowed)), RESCORED_PER_ROW * count
    if available <= rescored:
        rows = np.flatnonzero(allowed)
    else:
        rows = _smallest(_differing_bits(sketch(query[None]), sketches), allowed, available, rescored)
    if len(rows) <= count:
        return rows
    # The query's own values say more than their signs did. einsum sums each row alike wherever it stands.
    against = np.einsum("rb,b->r", np.unpackbits(sketches[rows], axis=1), query[:BITS].astype(np.float32))
    return rows[np.argpartition(against, count)[:count]]


def widened(vectors: Features) -> NDArray[np.float32]:
    """(images, length) as float32. NumPy takes several times as long over float16."""
    if vectors.dtype != np.float16 or len(vectors) < 100:
        return np.asarray(vectors, np.float32)
    import faiss

    codec = faiss.ScalarQuantizer(vectors.shape[1], faiss.ScalarQuantizer.QT_fp16)
    faiss.omp_set_num_threads(1)
    return codec.decode(np.ascontiguousarray(vectors).view(np.uint8))


def _differing_bits(query: Sketches, sketches: Sketches) -> NDArray[np.int32]:
    import faiss

    sketches = np.ascontiguousarray(sketches)
    counts = np.empty(len(sketches), np.int32)
    faiss.hammings(  # type: ignore[attr-defined]
        faiss.swig_ptr(sketches), faiss.swig_ptr(query), len(sketches), 1, sketches.shape[1], faiss.swig_ptr(counts)
    )
    return counts


def _smallest(distances: NDArray[np.int32], allowed: Mask, available: int, count: int) -> NDArray[np.intp]:
    """A sample gives a generous bound, so that only a few rows need be ordered."""
    step = 1 + available // _SAMPLE
    sample = distances[::step][allowed[::step]]
    place = 2 * count // step + 10
    bound = np.partition(sample, place)[place] if place < len(sample) else BITS
    rows = np.flatnonzero((distances <= bound) & allowed)
    if len(rows) < count:
        rows = np.flatnonzero(allowed)
    # All rows that tie with the last are kept, within reason, so the order of the rows does not decide.
    near = distances[rows]
    tied = rows[near <= np.partition(near, count - 1)[count - 1]]
    return tied if len(tied) <= 2 * count else rows[np.argpartition(near, count - 1)[:count]]
