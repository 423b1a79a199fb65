"""Haralick's statistics of the grey levels that occur a fixed step apart."""

import numpy as np

from retrieval.descriptors.base import Descriptor, Features, Picture
from retrieval.descriptors.icons import icon

SIDE = 128
LEVELS = 32
STEPS = (1, 4, 16)
ANGLES = np.arange(4) * np.pi / 4
STATISTICS = ("contrast", "correlation", "homogeneity", "energy", "entropy", "mean", "std")


def describe(picture: Picture) -> Features:
    from skimage.feature import graycomatrix, graycoprops

    matrices = graycomatrix(icon(picture, SIDE) // (256 // LEVELS), STEPS, ANGLES, LEVELS, symmetric=True, normed=True)
    return np.array([graycoprops(matrices, statistic) for statistic in STATISTICS], np.float32).ravel()


COOCCURRENCE = Descriptor("cooccurrence", 1, np.float32, len(STATISTICS) * len(STEPS) * len(ANGLES), describe)
