"""The default descriptor: the model's tokens as broad waves across the picture, in one vector of length 1.

Each value is either even (a mirror leaves it alone) or odd (a mirror negates it), so one vector serves both views.
"""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retrieval.descriptors.base import Descriptor, Features, Picture
from retrieval.descriptors.framing import evened, squeezed, trimmed
from retrieval.descriptors.model import tokens
from retrieval.descriptors.model_store import GRID

LENGTH = 2048
EVEN = 1536
"""The even values come first."""
WAVES = 4
CONSTANTS = Path(__file__).with_name("default-1.npz")


@dataclass(frozen=True)
class Projection:
    """From tokens to the vector. `default_fitting` makes these constants, from drawn pictures alone."""

    channels: NDArray[Any]
    """(layers * CHANNELS, components): whitened directions among the tokens, each even or odd."""
    centre: NDArray[np.float32]
    """(values,), like the next two."""
    gains: NDArray[np.float32]
    slots: NDArray[np.int16]
    """Where each value is added. Each slot has one strong value, and some weak ones under mixed signs."""

    def vector(self, of_tokens: NDArray[np.float32]) -> Features:
        values = (raw_values(of_tokens, self.channels) - self.centre) * self.gains
        folded = np.bincount(self.slots, values, LENGTH)
        vector = np.concatenate([_spread(folded[:EVEN]), _spread(folded[EVEN:])])
        return (vector / np.linalg.norm(vector)).astype(np.float16)


def describe(picture: Picture) -> Features:
    return projection().vector(tokens(evened(squeezed(trimmed(picture)))))


DESCRIPTOR = Descriptor("default", 1, np.float16, LENGTH, describe)


@cache
def projection() -> Projection:
    with np.load(CONSTANTS) as saved:
        return Projection(saved["channels"].astype(np.float32), saved["centre"], saved["gains"], saved["slots"])


def raw_values(of_tokens: NDArray[np.float32], channels: NDArray[np.float32]) -> NDArray[np.float32]:
    """(WAVES down, WAVES across, components), flattened, and then the last layer's class token."""
    by_layer = _waves() @ of_tokens[:, 1:]
    return np.concatenate([(np.hstack(list(by_layer)) @ channels).ravel(), of_tokens[-1, 0]])


def fixed_signs(count: int) -> NDArray[np.float32]:
    """As good as random, and the same under every version of NumPy."""
    octets = np.frombuffer(hashlib.shake_128(b"irma").digest(count), np.uint8)
    return np.where(octets & 1, 1, -1).astype(np.float32)


@cache
def _waves() -> NDArray[np.float32]:
    """(WAVES², GRID²): cosines, which forgive a shift better than cells do. They fade at the cluttered edges."""
    places = np.pi * (np.arange(GRID) + 0.5) / GRID
    waves = np.cos(np.arange(WAVES)[:, None] * places) * np.sqrt(np.sin(places))
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    return np.kron(waves, waves).astype(np.float32)


def _spread(values: NDArray[Any]) -> NDArray[np.float64]:
    """A rotation (Hartley's transform): distances stay, and every sign bit tells the index equally much."""
    spectrum = np.fft.fft(values * fixed_signs(len(values)), norm="ortho")
    return spectrum.real - spectrum.imag
