"""The distortion models of Keysers, Gollan and Ney: each query pixel may match a reference pixel near its own place.

All three read one table of pixel costs, (shifts down, shifts across, rows, columns), and differ in which shifts
neighbouring pixels may take. An icon lies flat in memory with a margin of zeros after each row, so that a shift is
an offset and every inner loop is one long run that the compiler can vectorise.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from retrieval.descriptors.icons import SIDE
from retrieval.distances.options import Distortion

MODELS = ("idm", "p2dhmm", "p2dhmdm")
IDM, P2DHMM, P2DHMDM = range(3)
NEVER = np.float32(1e20)
"""The cost of a match that is not allowed. Finite, because fast arithmetic assumes that there is no infinity."""

Floats = NDArray[np.float32]
kernel = njit(cache=True, nogil=True, fastmath=True)


class Settings(NamedTuple):
    model: int
    warp: int
    sideways: int
    """The columns by which a pixel may stray from the one that its column is matched with."""
    context: int
    gradients: bool
    values: int
    """How many numbers describe one pixel."""
    cap: float
    margin: int


def settings_for(model: str, options: Distortion) -> Settings:
    if model not in MODELS:
        raise ValueError(f"There is no distortion model '{model[:40]}'. Choose from: {', '.join(MODELS)}.")
    sideways = int(model == "p2dhmdm")
    values = (1 + options.gradients) * (2 * options.context + 1) ** 2
    cap = float(values * options.threshold**2 if options.threshold else NEVER)
    margin = options.warp + sideways + options.context
    return Settings(
        MODELS.index(model), options.warp, sideways, options.context, bool(options.gradients), values, cap, margin
    )


def distortion_distances(query: NDArray[np.uint8], icons: NDArray[np.uint8], model: str, options: Distortion) -> Floats:
    """(pixels,) against (references, pixels): the root mean square difference that is left after the best warp."""
    settings = settings_for(model, options)
    costs = _total_costs(_squares(query)[0], _squares(icons), settings)
    return np.sqrt(costs / np.float32(SIDE**2 * settings.values))


def pixel_costs(query: NDArray[np.uint8], icon: NDArray[np.uint8], settings: Settings) -> Floats:
    """The table for one pair. Its columns past SIDE are margin."""
    query_planes, planes, outside, costs, scratch = _workspace(settings)
    _lay_out(_squares(query)[0], settings, query_planes)
    _lay_out(_squares(icon)[0], settings, planes)
    _fill_costs(query_planes, planes, outside, settings, scratch, costs)
    return costs


def _squares(icons: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Always a plain, writable array: Numba would compile again for any other kind."""
    return np.require(icons, np.uint8, ["C", "W"]).reshape(-1, SIDE, SIDE)


@kernel
def _total_costs(query: NDArray[np.uint8], icons: NDArray[np.uint8], settings: Settings) -> Floats:
    query_planes, planes, outside, costs, scratch = _workspace(settings)
    paths = np.empty((2 * settings.warp + 3, 2 * settings.warp + 1, SIDE, SIDE), np.float32)
    totals = np.empty(len(icons), np.float32)
    _lay_out(query, settings, query_planes)
    for reference in range(len(icons)):
        _lay_out(icons[reference], settings, planes)
        _fill_costs(query_planes, planes, outside, settings, scratch, costs)
        if settings.model == IDM:
            totals[reference] = _sum_of_best(costs, scratch[0])
        else:
            align_pixels(costs, settings, paths)
            totals[reference] = align_columns(paths)[settings.warp + 1, SIDE - 1]
    return totals


@kernel
def _workspace(settings: Settings) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    stride = SIDE + settings.margin
    length = (SIDE + 2 * settings.margin + 2) * stride
    outside = np.full(length, NEVER, np.float32)
    for row in range(SIDE):
        start = (settings.margin + 1 + row) * stride
        for column in range(SIDE):
            outside[start + column] = 0
    costs = np.empty((2 * settings.warp + 1, 2 * (settings.warp + settings.sideways) + 1, SIDE, stride), np.float32)
    planes = np.zeros((3, 2, length), np.float32)
    return planes[0], planes[1], outside, costs, planes[2]


@kernel
def _lay_out(icon: NDArray[np.uint8], settings: Settings, planes: Floats) -> None:
    """Into (2, flat): both Sobel gradients, or the grey values and nothing. A step from black to white is 1."""
    grey = np.empty((SIDE + 2, SIDE + 2), np.float32)
    for row in range(SIDE + 2):
        source = icon[min(max(row - 1, 0), SIDE - 1)]
        for column in range(SIDE):
            grey[row, column + 1] = source[column] * np.float32(1 / 255)
        grey[row, 0], grey[row, SIDE + 1] = grey[row, 1], grey[row, SIDE]
    quarter, half = np.float32(0.25), np.float32(0.5)
    for row in range(SIDE):
        start = (settings.margin + 1 + row) * (SIDE + settings.margin)
        first, second = planes[0, start:], planes[1, start:]
        above, level, below = grey[row], grey[row + 1], grey[row + 2]
        if settings.gradients:
            for x in range(SIDE):
                falling, rising = below[x + 2] - above[x], above[x + 2] - below[x]
                first[x] = quarter * (falling + rising) + half * (level[x + 2] - level[x])
                second[x] = quarter * (falling - rising) + half * (below[x + 1] - above[x + 1])
        else:
            for x in range(SIDE):
                first[x] = level[x + 1]


@kernel
def _fill_costs(
    query: Floats, icon: Floats, outside: Floats, settings: Settings, scratch: Floats, costs: Floats
) -> None:
    """Square the differences once for each shift, then add them up over the context, across and then down."""
    stride, context, cap = SIDE + settings.margin, settings.context, np.float32(settings.cap)
    origin, corner = (settings.margin + 1) * stride, context * (stride + 1)
    squares, across = scratch[0], scratch[1]
    query_first, query_second = query[0, origin - corner :], query[1, origin - corner :]
    flat = costs.reshape(costs.shape[0], costs.shape[1], SIDE * stride)
    for down in range(costs.shape[0]):
        for right in range(costs.shape[1]):
            moved = origin + (down - settings.warp) * stride + right - settings.warp - settings.sideways
            first, second = icon[0, moved - corner :], icon[1, moved - corner :]
            for i in range(SIDE * stride + 2 * corner):
                one, other = query_first[i] - first[i], query_second[i] - second[i]
                squares[i] = one * one + other * other
            cost, barred = flat[down, right], outside[moved:]
            _add_up(squares, 1, context, across[: (SIDE + 2 * context) * stride])
            _add_up(across, stride, context, cost)
            for i in range(len(cost)):
                cost[i] = min(cost[i], cap) + barred[i]


@kernel
def _add_up(values: Floats, step: int, context: int, sums: Floats) -> None:
    """sums[i] adds 2 * context + 1 values, `step` apart, from values[i] on."""
    if context == 0:
        for i in range(len(sums)):
            sums[i] = values[i]
    for ring in range(context):
        so_far = sums if ring else values
        one, other = values[(2 * ring + 1) * step :], values[(2 * ring + 2) * step :]
        for i in range(len(sums)):
            sums[i] = so_far[i] + one[i] + other[i]


@kernel
def _sum_of_best(costs: Floats, best: Floats) -> Any:
    stride = costs.shape[3]
    by_shift = costs.reshape(-1, SIDE * stride)
    best[:] = NEVER
    for cost in by_shift:
        for i in range(len(cost)):
            best[i] = min(best[i], cost[i])
    total = np.float32(0)
    for row in range(SIDE):
        line = best[row * stride :]
        for column in range(SIDE):
            total += line[column]
    return total


@kernel
def align_pixels(costs: Floats, settings: Settings, paths: Floats) -> None:
    """paths[1 + shift down, shift across, row, column]: the cheapest way down a query column as far as this row.

    It starts at the top of the reference's column. Steps of 0, 1 or 2 rows change the shift by at most 1.
    The first and the last shift down are guards.
    """
    shifts = costs.shape[0]
    paths[0] = NEVER
    paths[shifts + 1] = NEVER
    for right in range(shifts):
        left, middle, far = right, right + settings.sideways, right + 2 * settings.sideways
        for row in range(SIDE):
            for down in range(shifts):
                path = paths[down + 1, right, row]
                one, two, three = costs[down, left, row], costs[down, middle, row], costs[down, far, row]
                if row:
                    up, level, low = (
                        paths[down, right, row - 1],
                        paths[down + 1, right, row - 1],
                        paths[down + 2, right, row - 1],
                    )
                    for x in range(SIDE):
                        path[x] = min(one[x], two[x], three[x]) + min(up[x], level[x], low[x])
                else:
                    for x in range(SIDE):
                        path[x] = min(one[x], two[x], three[x]) if down == settings.warp else NEVER


@kernel
def align_columns(paths: Floats) -> Floats:
    """(1 + shift across, column): the same walk from left to right, over columns that are aligned to their ends."""
    shifts = paths.shape[1]
    warp = shifts // 2
    walk = np.full((shifts + 2, SIDE), NEVER, np.float32)
    walk[warp + 1, 0] = paths[warp + 1, warp, SIDE - 1, 0]
    for column in range(1, SIDE):
        for right in range(shifts):
            before = min(walk[right, column - 1], walk[right + 1, column - 1], walk[right + 2, column - 1])
            walk[right + 1, column] = before + paths[warp + 1, right, SIDE - 1, column]
    return walk
