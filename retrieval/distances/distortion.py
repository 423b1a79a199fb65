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

# The planes of the workspace. QUERY and REFERENCE have two each, one for each gradient. GREY is the icon being laid
# out. INSIDE is 1 on the icon, and BARRED is NEVER off it. SQUARES, PARTIAL and ACROSS hold the steps of a sum over
# the context, and BEST holds each pixel's least cost so far.
QUERY, REFERENCE, GREY, INSIDE, BARRED, SQUARES, ACROSS, PARTIAL, ZEROS, BEST, PLANES = 0, 2, *range(4, 13)
LINE = 16
"""The floats in a cache line. Planes are aligned to lines and loops cover whole lines, which avoids slow tails."""

unsigned: Any = np.uintp
"""The type of array indexes. Numba checks a signed index for being negative, which prevents vectorising."""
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
    """How far from the icon a comparison may reach."""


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
    """One pair's pixel costs, (shifts down, shifts across, SIDE, stride). Columns past SIDE are margin."""
    work, costs = _workspace(settings)
    _lay_out(_squares(query)[0], settings, work, QUERY)
    _lay_out(_squares(icon)[0], settings, work, REFERENCE)
    _compare(work, settings, costs, False)
    return costs


def _squares(icons: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Reshape to (icons, SIDE, SIDE), contiguous and writable, because Numba compiles again for other layouts."""
    return np.require(icons, np.uint8, ["C", "W"]).reshape(-1, SIDE, SIDE)


@kernel
def _total_costs(query: NDArray[np.uint8], icons: NDArray[np.uint8], settings: Settings) -> Floats:
    work, costs = _workspace(settings)
    paths = np.empty((2 * settings.warp + 3, 2 * settings.warp + 1, SIDE, SIDE), np.float32)
    totals = np.empty(len(icons), np.float32)
    _lay_out(query, settings, work, QUERY)
    for reference in range(len(icons)):
        _lay_out(icons[reference], settings, work, REFERENCE)
        totals[reference] = _compare(work, settings, costs, settings.model == IDM)
        if settings.model != IDM:
            align_pixels(costs, settings, paths)
            totals[reference] = align_columns(paths)[settings.warp + 1, SIDE - 1]
    return totals


@kernel
def _workspace(settings: Settings) -> tuple[Floats, Floats]:
    stride, origin = _layout(settings)
    length = np.intp(_whole_lines(2 * origin + (SIDE + 2) * stride + LINE)) + LINE
    memory = np.zeros(PLANES * length + LINE, np.float32)
    skipped = LINE - np.intp(memory.ctypes.data) // memory.itemsize % LINE
    work = memory[skipped : skipped + PLANES * length].reshape(PLANES, length)
    work[BARRED] = NEVER
    for row in range(SIDE):
        for place in range(origin + row * stride, origin + row * stride + SIDE):
            work[INSIDE, place], work[BARRED, place] = 1, 0
    shifts = 2 * settings.warp + 1
    return work, np.empty((shifts, shifts + 2 * settings.sideways, SIDE, stride), np.float32)


@kernel
def _layout(settings: Settings) -> tuple[int, Any]:
    """The distance in memory from one row to the next, and the place of the first pixel."""
    stride = SIDE + max(settings.warp + settings.sideways, settings.context, 2)
    corner = settings.context * (stride + 1)
    return stride, corner + np.intp(_whole_lines((settings.margin + 2) * stride - corner))


@kernel
def _whole_lines(length: int) -> Any:
    return unsigned(-(-length // LINE) * LINE)


@kernel
def _lay_out(icon: NDArray[np.uint8], settings: Settings, work: Floats, plane: int) -> None:
    """Write an icon's two Sobel gradients, or its greys alone, to this plane and the next. Black to white is 1."""
    stride, origin = _layout(settings)
    for row in range(-1, SIDE + 1):  # The edge pixels are repeated once all round.
        source, start = min(max(row, 0), SIDE - 1), origin + row * stride
        for column in range(SIDE):
            work[GREY, unsigned(start + column)] = icon[source, column]
        work[GREY, start - 1], work[GREY, start + SIDE] = icon[source, 0], icon[source, SIDE - 1]
    grey, inside, first, second = work[GREY], work[INSIDE], work[plane], work[plane + 1]
    one, down = unsigned(1), unsigned(stride)
    for step in range(_whole_lines(SIDE * stride)):
        i = unsigned(origin) + step
        if settings.gradients:
            falling, rising = grey[i + down + one] - grey[i - down - one], grey[i - down + one] - grey[i + down - one]
            across, downwards = grey[i + one] - grey[i - one], grey[i + down] - grey[i - down]
            first[i] = (falling + rising + across + across) * inside[i] * np.float32(1 / (4 * 255))
            second[i] = (falling - rising + downwards + downwards) * inside[i] * np.float32(1 / (4 * 255))
        else:
            first[i] = grey[i] * inside[i] * np.float32(1 / 255)


@kernel
def _compare(work: Floats, settings: Settings, costs: Floats, only_best: bool) -> Any:
    """Fill the table or, with `only_best`, give the sum of each pixel's least cost.

    Differences are squared once for each shift, then added up over the context: across, and then down.
    """
    stride, origin = _layout(settings)
    context, cap = settings.context, np.float32(settings.cap)
    corner = context * (stride + 1)
    pixels, padded = _whole_lines(SIDE * stride), _whole_lines(SIDE * stride + 2 * corner)
    table = costs.reshape(costs.shape[0], costs.shape[1], SIDE * stride)
    for i in range(pixels):
        work[BEST, i] = cap
    for down in range(costs.shape[0]):
        for right in range(costs.shape[1]):
            moved = origin + (down - settings.warp) * stride + right - settings.warp - settings.sideways
            here, there = unsigned(origin - corner), unsigned(moved - corner)
            for i in range(padded):
                one = work[QUERY, here + i] - work[REFERENCE, there + i]
                other = work[QUERY + 1, here + i] - work[REFERENCE + 1, there + i]
                work[SQUARES, i] = one * one + other * other
            first, rest, second, third = _three_terms(work, SQUARES, 1, context, padded)
            for i in range(padded):
                work[ACROSS, i] = work[first, i] + work[rest, second + i] + work[rest, third + i]
            first, rest, second, third = _three_terms(work, ACROSS, stride, context, pixels)
            if only_best:
                for i in range(pixels):
                    cost = work[first, i] + work[rest, second + i] + work[rest, third + i]
                    work[BEST, i] = min(work[BEST, i], cost + work[BARRED, unsigned(moved) + i])
            else:
                for i in range(unsigned(SIDE * stride)):
                    cost = work[first, i] + work[rest, second + i] + work[rest, third + i]
                    table[down, right, i] = min(cost, cap) + work[BARRED, unsigned(moved) + i]
    total = np.float32(0)
    for i in range(pixels):
        total += work[BEST, i] * work[INSIDE, unsigned(origin) + i]
    return total


@njit(inline="always")
def _three_terms(work: Floats, plane: int, step: int, context: int, length: Any) -> tuple[Any, Any, Any, Any]:
    """Reduce a sum of 2 * context + 1 values, `step` apart, to three terms, so one loop serves every context.

    Returns the plane of the first term, the plane of the other two, and the offsets of those two.
    """
    if context == 0:
        return unsigned(plane), unsigned(ZEROS), unsigned(0), unsigned(0)
    if context > 1:
        for i in range(length):
            work[PARTIAL, i] = work[plane, i]
        for term in range(1, 2 * context - 1):
            for i in range(length):
                work[PARTIAL, i] += work[plane, unsigned(term * step) + i]
    first = PARTIAL if context > 1 else plane
    return unsigned(first), unsigned(plane), unsigned((2 * context - 1) * step), unsigned(2 * context * step)


@kernel
def align_pixels(costs: Floats, settings: Settings, paths: Floats) -> None:
    """Align each query column with nearby reference columns, by dynamic programming from top to bottom.

    This fills paths[1 + shift down, shift across, row, column] with the least cost as far as that row. Steps of
    0, 1 or 2 rows change the shift by at most 1. The first and the last shift down are padding.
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
    """Align whole columns from left to right in the same way. Returns least costs, (1 + shift across, column)."""
    shifts = paths.shape[1]
    warp = shifts // 2
    walk = np.full((shifts + 2, SIDE), NEVER, np.float32)
    walk[warp + 1, 0] = paths[warp + 1, warp, SIDE - 1, 0]
    for column in range(1, SIDE):
        for right in range(shifts):
            before = min(walk[right, column - 1], walk[right + 1, column - 1], walk[right + 2, column - 1])
            walk[right + 1, column] = before + paths[warp + 1, right, SIDE - 1, column]
    return walk
