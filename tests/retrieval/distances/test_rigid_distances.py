import itertools

import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon

from retrieval.distances.correlation import SHIFT, correlation_with
from retrieval.distances.divergence import jensen_shannon
from retrieval.distances.euclidean import icon_distances

ICONS = np.random.default_rng(0).integers(0, 256, (4, 24, 24), np.uint8)


def test_the_euclidean_kernel_agrees_with_plain_numpy():
    icons = ICONS.reshape(4, -1)
    expected = np.sqrt(np.square(icons[[3, 0, 1]] / 255 - icons[0] / 255).mean(axis=1))
    assert icon_distances(icons[0], icons, np.array([3, 0, 1])) == pytest.approx(expected)
    assert icon_distances(np.zeros(1024, np.uint8), np.full((1, 1024), 255, np.uint8), np.array([0])) == [1]


def plain_correlation(query, reference):
    def overlap(icon, down, right):
        return icon[max(0, down) : 24 + min(0, down), max(0, right) : 24 + min(0, right)].ravel()

    shifts = itertools.product(range(-SHIFT, SHIFT + 1), repeat=2)
    return max(np.corrcoef(overlap(query, y, x), overlap(reference, -y, -x))[0, 1] for y, x in shifts)


def test_correlation_agrees_with_its_plain_twin():
    expected = [1 - plain_correlation(ICONS[0], icon) for icon in ICONS]
    assert correlation_with(ICONS[0].ravel())(ICONS.reshape(4, -1)) == pytest.approx(expected, abs=1e-6)


def test_correlation_ignores_a_small_shift_and_the_exposure_and_finds_nothing_in_a_blank():
    others = np.array([np.roll(ICONS[0], (2, -1), (0, 1)) // 2 + 40, np.full((24, 24), 7)], np.uint8)
    assert correlation_with(ICONS[0].ravel())(others.reshape(2, -1)) == pytest.approx([0, 1], abs=1e-3)


def test_the_divergence_agrees_with_scipy_even_with_empty_bins():
    counts = ICONS.reshape(4, -1) // 100
    shares = counts / counts.sum(axis=1, keepdims=True)
    expected = [jensenshannon(shares[0], other, base=2) ** 2 for other in shares]
    assert jensen_shannon(shares[0], shares) == pytest.approx(expected, abs=1e-5)
