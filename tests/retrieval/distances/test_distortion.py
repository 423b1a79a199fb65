import itertools

import numpy as np
import pytest
from scipy import ndimage

from retrieval.descriptors.icons import icon
from retrieval.distances.distortion import MODELS, distortion_distances
from retrieval.distances.options import Distortion
from retrieval.distances.warp import warped

OPTIONS = [
    Distortion(),
    Distortion(warp=0, context=0, gradients=False, threshold=0),
    Distortion(warp=1, context=3, threshold=0.2),
    Distortion(warp=3, context=2, gradients=False),
    Distortion(warp=4, context=0, threshold=0),
]


def blobs(seed):
    return icon(np.random.default_rng(seed).integers(0, 256, (9, 9), np.uint8))


def plain_vectors(picture, options):
    grey = picture / 255
    planes = [ndimage.sobel(grey, axis, mode="nearest") / 4 for axis in (0, 1)] if options.gradients else [grey]
    padded = np.array([np.pad(plane, options.context) for plane in planes])
    side = 2 * options.context + 1
    return np.array([[padded[:, y : y + side, x : x + side].ravel() for x in range(32)] for y in range(32)])


def plain_costs(query, reference, options):
    """(query row, query column, reference row, reference column)"""
    ours, theirs = plain_vectors(query, options), plain_vectors(reference, options)
    costs = np.array([[np.square(theirs - pixel).mean(axis=2) for pixel in row] for row in ours])
    return np.minimum(costs, options.threshold**2 or np.inf)


def near(place, reach):
    return range(max(0, place - reach), min(31, place + reach) + 1)


def plain_alignment(cost, warp):
    """First to first, last to last, in steps of 0, 1 or 2."""
    best = {0: cost(0, 0)}
    for ours in range(1, 32):
        before = {theirs: min(best.get(theirs - step, np.inf) for step in (0, 1, 2)) for theirs in near(ours, warp)}
        best = {theirs: total + cost(ours, theirs) for theirs, total in before.items()}
    return best[31]


def plain_distance(costs, model, warp):
    def column_cost(x, their_x):
        columns = near(their_x, 1) if model == "p2dhmdm" else [their_x]
        return plain_alignment(lambda y, their_y: min(costs[y, x, their_y, column] for column in columns), warp)

    if model == "idm":
        pixels = itertools.product(range(32), repeat=2)
        total = sum(min(costs[y, x, v, u] for v in near(y, warp) for u in near(x, warp)) for y, x in pixels)
    else:
        total = plain_alignment(column_cost, warp)
    return np.sqrt(total / 1024)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_each_kernel_and_its_shown_warp_agree_with_the_plain_twin(options):
    query, reference = blobs(1), blobs(2)
    costs = plain_costs(query, reference, options)
    rows, columns = np.indices((32, 32))
    for model in MODELS:
        expected = plain_distance(costs, model, options.warp)
        # Another reference goes first, so that anything it left behind would show.
        distances = distortion_distances(query, np.array([blobs(3), reference, query]), model, options)
        assert distances[1:] == pytest.approx([expected, 0], abs=1e-5)
        warp = warped(query, reference, model, options)
        down, right = warp.displacement.transpose(2, 0, 1)
        assert np.sqrt(costs[rows, columns, rows + down, columns + right].mean()) == pytest.approx(expected, abs=1e-5)
        assert warp.distance == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("model", MODELS)
def test_the_warp_puts_a_moved_shape_back(model):
    query = np.zeros((32, 32), np.uint8)
    query[10:20, 10:20] = blobs(4)[::3, ::3][:10, :10] // 2 + 128
    query[10, 10] = 255
    warp = warped(query, np.roll(query, (1, -2), (0, 1)), model)
    assert (warp.displacement[11:19, 11:19] == (1, -2)).all()
    assert (warp.deformed == warp.query).all()
    assert not warped(query, query, model).displacement.any()


def test_the_markov_warp_keeps_columns_whole_and_in_order():
    down, right = warped(blobs(5), blobs(6), "p2dhmm").displacement.transpose(2, 0, 1)
    assert right.any()
    assert (right == right[0]).all()
    assert np.abs(np.diff(right[0])).max() == np.abs(np.diff(down, axis=0)).max() == 1


def test_an_unknown_model_is_named():
    with pytest.raises(ValueError, match=r"'euclid'.*p2dhmdm"):
        warped(blobs(1), blobs(2), "euclid")
