"""Vectors shaped like the default descriptor's, in clusters, for tests that need no model."""

import numpy as np

from retrieval.descriptors.default import EVEN, LENGTH
from retrieval.methods.default import Default
from retrieval.references import References
from retrieval.scheme import official_scheme

CHEST, ABDOMEN, PELVIS = "1123-127-500-000", "1121-115-700-400", "1121-120-800-700"
LEFT_KNEE, RIGHT_KNEE, LEFT_HAND = "1121-120-942-700", "1121-120-943-700", "1121-110-414-700"


def cluster(kind, count, spread=0.45, seed=0):
    centre = np.random.RandomState(kind).normal(size=LENGTH)
    vectors = centre + spread * np.random.RandomState([kind, seed]).normal(size=(count, LENGTH))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)


def flipped(vectors):
    return np.concatenate([vectors[..., :EVEN], -vectors[..., EVEN:]], axis=-1)


def references_of(vectors, labels, patients=None, method=None):
    return References.in_memory(method or Default(), vectors, labels, patients, official_scheme().mirror)


def site(codes, each):
    """Code number i has the vectors of cluster i."""
    return np.vstack([cluster(kind, each) for kind in range(len(codes))]), [code for code in codes for _ in range(each)]
