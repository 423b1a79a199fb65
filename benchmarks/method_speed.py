"""The speed of the published methods on one core: `python -m benchmarks.method_speed`. Exits 1 on a missed target."""

import argparse
import pickle
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from threadpoolctl import threadpool_limits

from retrieval.descriptors.icons import ICON, SIDE
from retrieval.distances.distortion import distortion_distances
from retrieval.distances.options import Distortion
from retrieval.methods import DEFAULT, NAMES, method_named
from retrieval.references import Method, References
from retrieval.trials import leave_one_out
from testbed.labelled_sets import IRMA, features_of, pictures_of

LEAST_SPEED_UP = 5
LONGEST_QUERY = 1.0
LONGEST_LEAVE_ONE_OUT = 120.0
QUERIES = 7


def gradients(icons: NDArray[np.uint8]) -> NDArray[np.float32]:
    """(references, pixels) to (2, rows, columns, references), with a margin of 3."""
    grey = icons.T.reshape(SIDE, SIDE, -1) / np.float32(4 * 255)
    planes = [
        ndimage.correlate1d(ndimage.correlate1d(grey, [-1, 0, 1], axis, mode="nearest"), [1, 2, 1], 1 - axis)
        for axis in (0, 1)
    ]
    return np.pad(planes, ((0, 0), (3, 3), (3, 3), (0, 0)))


def numpy_idm(query: NDArray[np.float32], icons: NDArray[np.float32]) -> NDArray[np.float32]:
    """The default IDM, vectorised over pixels and references, with the same separable sums as the kernel."""
    best = np.full((SIDE, SIDE, icons.shape[-1]), 18 * Distortion().threshold ** 2, np.float32)
    for down in range(5):
        for right in range(5):
            differences = icons[:, down : down + SIDE + 2, right : right + SIDE + 2] - query[:, 2:-2, 2:-2]
            differences *= differences
            squares = differences[0] + differences[1]
            across = squares[:, :-2] + squares[:, 1:-1] + squares[:, 2:]
            costs = across[:-2] + across[1:-1] + across[2:]
            inside = tuple(slice(max(0, 2 - shift), SIDE + min(0, 2 - shift)) for shift in (down, right))
            np.minimum(best[inside], costs[inside], out=best[inside])
    return np.sqrt(best.mean(axis=(0, 1)) / 18)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = perf_counter()
    outcome = work()
    return perf_counter() - start, outcome


def idm_against_numpy(icons: NDArray[np.uint8]) -> bool:
    """Time the kernel against NumPy, which is given precomputed gradients and its best batch size."""
    query = gradients(icons[:1])

    def in_batches(batches: list[NDArray[np.float32]]) -> NDArray[np.float32]:
        return np.concatenate([numpy_idm(query, batch) for batch in batches])

    kernel = partial(distortion_distances, icons[0], icons, "idm", Distortion())
    rivals = [
        partial(in_batches, [gradients(icons[start : start + size]) for start in range(0, len(icons), size)])
        for size in (16, 32, 64, 128, len(icons))
    ]
    np.testing.assert_allclose(kernel(), rivals[0](), atol=1e-4)
    ours, *theirs = (min(timed(work)[0] for _ in range(5)) / len(icons) * 1e6 for work in (kernel, *rivals))
    print(f"IDM, one pair: {ours:.1f} µs; NumPy {min(theirs):.1f} µs in its best batches, {theirs[-1]:.1f} µs in one")
    print(f"{min(theirs) / ours:.1f} times as fast\n")
    return min(theirs) / ours >= LEAST_SPEED_UP


def many_references(method: Method, count: int, keep_in: Path | None) -> References:
    """Repeat irma's images up to `count` references. Repeats make no method's search quicker."""
    labels = [row["code"] for row in IRMA.rows()]
    repeated = np.arange(count) % len(labels)
    features = features_of(IRMA, method.descriptor, keep_in)[repeated]
    return References.in_memory(method, features, [labels[row] for row in repeated])


def time_method(method: Method, count: int, keep_in: Path | None) -> bool:
    references = many_references(method, count, keep_in)
    training, model = timed(lambda: method.trained(references, np.ones(count, np.bool_)))

    def ask(place: int) -> None:
        references.rank(method.descriptor.describe(pictures_of(IRMA)[place]), method=model)

    ask(0)  # Compiles the kernels, the first time after installing.
    query = median(timed(partial(ask, place))[0] for place in range(1, 1 + QUERIES))
    if method.trains:
        print(f"| {method.name} | {query * 1e3:.0f} | | {training:.1f} | {len(pickle.dumps(model)) / 1e6:.1f} |")
        return query < LONGEST_QUERY
    irma = IRMA.references(method, keep_in)
    evaluation, _ = timed(lambda: list(leave_one_out(irma)))
    print(f"| {method.name} | {query * 1e3:.0f} | {evaluation:.1f} | | |")
    return query < LONGEST_QUERY and evaluation < LONGEST_LEAVE_ONE_OUT


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", type=method_named, metavar="METHOD", help="all but the default, if none")
    parser.add_argument("--references", type=int, default=10_000)
    parser.add_argument("--keep-in", type=Path, metavar="FOLDER", help="keep the features here between runs")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        met = [idm_against_numpy(features_of(IRMA, ICON, arguments.keep_in))]
        print(
            f"| Method | Query at {arguments.references:,}, ms | Leave-one-out on irma, s | Training, s | Model, MB |"
        )
        for method in arguments.methods or [method_named(name) for name in NAMES if name != DEFAULT]:
            met.append(time_method(method, arguments.references, arguments.keep_in))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
