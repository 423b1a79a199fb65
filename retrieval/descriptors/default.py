"""The default descriptor: the model's tokens, pooled over the picture."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from retrieval.descriptors.base import Descriptor, Features, Picture
from retrieval.descriptors.model import tokens

LENGTH = 1024
EVEN = 768
"""A mirror leaves the first EVEN values as they are, and negates the rest."""


def describe(picture: Picture) -> Features:
    grid = tokens(Image.fromarray(picture))[1, 1:].reshape(2, 8, 2, 8, -1).mean((1, 3))
    even, odd = grid[:, 0] + grid[:, 1], grid[:, 0] - grid[:, 1]
    vector = np.concatenate([even.ravel(), odd.sum(0)[: LENGTH - EVEN]])
    return (vector / np.linalg.norm(vector)).astype(np.float16)


def mirrored(vectors: Features) -> NDArray[np.float32]:
    flipped = np.array(vectors, np.float32)
    flipped[..., EVEN:] *= -1
    return flipped


DESCRIPTOR = Descriptor("default", 0, np.float16, LENGTH, describe)
