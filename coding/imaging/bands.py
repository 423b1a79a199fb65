"""Work through a large frame a few rows at a time, so that temporary arrays stay small."""

import numpy as np

BAND_VALUES = 2**20


def bands(pixels: np.ndarray) -> list[slice]:
    rows = max(1, BAND_VALUES * len(pixels) // max(1, pixels.size))
    return [slice(top, top + rows) for top in range(0, len(pixels), rows)]
