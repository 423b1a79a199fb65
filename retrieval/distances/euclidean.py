from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray


def icon_distances(query: NDArray[np.uint8], icons: NDArray[np.uint8], rows: NDArray[np.intp]) -> NDArray[np.float64]:
    """Root mean square differences between (pixels,) and these rows of (references, pixels). Black to white is 1."""
    # Numba compiles once for each kind of array. A read-only view is the one kind that every array can give.
    views: list[Any] = [np.ascontiguousarray(array).view() for array in (query, icons, rows)]
    for view in views:
        view.flags.writeable = False
    return np.sqrt(_squared_differences(*views) / len(query)) / 255


@njit(cache=True, nogil=True)
def _squared_differences(
    query: NDArray[np.uint8], icons: NDArray[np.uint8], rows: NDArray[np.intp]
) -> NDArray[np.int32]:
    sums = np.empty(len(rows), np.int32)
    for place, row in enumerate(rows):
        total = np.int32(0)
        for pixel in range(len(query)):
            difference = np.int32(query[pixel]) - np.int32(icons[row, pixel])
            total = np.int32(total + difference * difference)
        sums[place] = total
    return sums
