"""Extremely randomised trees (Geurts, Ernst and Wehenkel) on bytes.

scikit-learn's trees keep a float for every class at every node: hundreds of megabytes a tree at this many windows
and codes. Here a node takes six bytes.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray


class Tree(NamedTuple):
    pixels: NDArray[np.uint8]
    thresholds: NDArray[np.uint8]
    links: NDArray[np.int32]
    """A node's first child, for values up to its threshold; the second follows it. A leaf holds -1 - its class."""


def grow(
    windows: NDArray[np.uint8], classes: NDArray[np.int32], tries: int, smallest: int, random: np.random.Generator
) -> Tree:
    """Each node takes the best of `tries` random tests. A leaf is pure, or has under `smallest` windows."""
    return Tree(*_grow(windows, classes, tries, smallest, random))


def classify(tree: Tree, windows: NDArray[np.uint8]) -> NDArray[np.int32]:
    return _classify(tree.pixels, tree.thresholds, tree.links, windows)


@njit(cache=True, nogil=True)
def _grow(
    windows: NDArray[np.uint8], classes: NDArray[np.int32], tries: int, smallest: int, random: np.random.Generator
) -> tuple[NDArray[np.uint8], NDArray[np.uint8], NDArray[np.int32]]:
    count = len(classes)
    pixels, thresholds = np.zeros(2 * count, np.uint8), np.zeros(2 * count, np.uint8)
    links = np.zeros(2 * count, np.int32)
    # Splits keep the order, so a node's windows stay grouped by class and can be counted run by run.
    members = np.argsort(classes, kind="mergesort")
    spare = np.empty_like(members)
    values = np.empty((count, tries), np.uint8)
    run_ends = np.empty(count, np.int64)
    sizes = np.arange(count + 1).astype(np.float64)
    n_log_n = sizes * np.log(np.maximum(sizes, 1.0))
    nodes, waiting = 1, [(0, 0, count)]
    while waiting:
        node, start, end = waiting.pop()
        here = members[start:end]
        runs, commonest = _find_runs(classes, here, run_ends)
        links[node] = -1 - commonest
        if runs == 1 or len(here) < smallest:
            continue
        pixel, threshold = _best_test(windows, here, run_ends[:runs], values, n_log_n, random)
        if pixel < 0:
            continue
        low = high = 0
        for member in here:
            here[low] = spare[high] = member
            below = windows[member, pixel] <= threshold
            low += below
            high += 1 - below
        for place in range(high):
            here[low + place] = spare[place]
        pixels[node], thresholds[node], links[node] = pixel, threshold, nodes
        waiting.append((nodes + 1, start + low, end))
        waiting.append((nodes, start, start + low))
        nodes += 2
    return pixels[:nodes].copy(), thresholds[:nodes].copy(), links[:nodes].copy()


@njit(cache=True, nogil=True)
def _find_runs(classes: NDArray[np.int32], members: NDArray[np.int64], run_ends: NDArray[np.int64]) -> tuple[int, int]:
    """Write where each class ends into `run_ends`. Returns the number of classes, and the commonest."""
    runs = start = longest = commonest = 0
    for end in range(1, len(members) + 1):
        if end == len(members) or classes[members[end]] != classes[members[start]]:
            if end - start > longest:
                longest, commonest = end - start, classes[members[start]]
            run_ends[runs] = start = end
            runs += 1
    return runs, commonest


@njit(cache=True, nogil=True)
def _best_test(
    windows: NDArray[np.uint8],
    members: NDArray[np.int64],
    run_ends: NDArray[np.int64],
    values: NDArray[np.uint8],
    n_log_n: NDArray[np.float64],
    random: np.random.Generator,
) -> tuple[int, int]:
    """The pixel and threshold that leave the least entropy; pixel -1 if none of those tried varies."""
    count, tries = len(members), values.shape[1]
    tests = np.zeros((6, tries), np.int32)
    pixels, lowest, highest, thresholds, in_run, below = tests[0], tests[1], tests[2], tests[3], tests[4], tests[5]
    for test in range(tries):
        pixels[test], lowest[test] = int(random.random() * windows.shape[1]), 255
    for place in range(count):
        for test in range(tries):
            value = values[place, test] = windows[members[place], np.uint8(pixels[test])]
            lowest[test], highest[test] = min(lowest[test], value), max(highest[test], value)
    for test in range(tries):
        thresholds[test] = lowest[test] + int(random.random() * (highest[test] - lowest[test]))
    entropy, start = np.zeros(tries), 0
    for end in run_ends:
        for place in range(start, end):
            for test in range(tries):
                in_run[test] += values[place, test] <= thresholds[test]
        for test in range(tries):
            entropy[test] -= n_log_n[in_run[test]] + n_log_n[end - start - in_run[test]]
            below[test] += in_run[test]
            in_run[test] = 0
        start = end
    pixel, threshold, least = -1, 0, np.inf
    for test in range(tries):
        left = entropy[test] + n_log_n[below[test]] + n_log_n[count - below[test]]
        if below[test] < count and left < least - 1e-9:
            pixel, threshold, least = pixels[test], thresholds[test], left
    return pixel, threshold


@njit(cache=True, nogil=True)
def _classify(
    pixels: NDArray[np.uint8], thresholds: NDArray[np.uint8], links: NDArray[np.int32], windows: NDArray[np.uint8]
) -> NDArray[np.int32]:
    classes = np.empty(len(windows), np.int32)
    for window in range(len(windows)):
        node = 0
        while links[node] >= 0:
            node = links[node] + (windows[window, pixels[node]] > thresholds[node])
        classes[window] = -1 - links[node]
    return classes
