import numpy as np
import pytest
from scipy.stats import entropy

from retrieval.methods.extra_trees import classify, grow
from retrieval.methods.subwindows import MOST_IMAGES, MOST_WINDOWS, BoostedSubwindows, balanced_counts


def examples(seed, count):
    windows = np.random.default_rng(seed).integers(0, 256, (count, 12), np.uint8)
    return windows, ((windows[:, 0] > 100) + 2 * (windows[:, 1] > windows[:, 2])).astype(np.int32)


def plain_tree(windows, classes, tries, smallest, random):
    """A function from one window to its class. It draws its random numbers in the kernel's order."""
    best, least = None, np.inf
    if len(set(classes)) > 1 and len(classes) >= smallest:
        for pixel in [int(random.random() * windows.shape[1]) for _ in range(tries)]:
            values = windows[:, pixel].astype(int)
            threshold = values.min() + int(random.random() * np.ptp(values))
            below = values <= threshold
            if not below.all():
                left = sum(side.sum() * entropy(np.bincount(classes[side])) for side in (below, ~below))
                if left < least - 1e-9:
                    best, least = (pixel, threshold, below), left
    if best is None:
        return lambda window: np.bincount(classes).argmax()
    pixel, threshold, below = best
    low, high = (plain_tree(windows[side], classes[side], tries, smallest, random) for side in (below, ~below))
    return lambda window: (low if window[pixel] <= threshold else high)(window)


@pytest.mark.parametrize(("tries", "smallest"), [(4, 2), (2, 20)])
def test_a_tree_agrees_with_its_plain_twin(tries, smallest):
    tree = grow(*examples(0, 300), tries, smallest, np.random.default_rng(5))
    twin = plain_tree(*examples(0, 300), tries, smallest, np.random.default_rng(5))
    unseen, _ = examples(1, 500)
    assert classify(tree, unseen).tolist() == [twin(window) for window in unseen]


def test_equal_windows_of_different_classes_end_in_one_leaf():
    windows = np.zeros((3, 12), np.uint8)
    tree = grow(windows, np.array([1, 0, 1], np.int32), 4, 2, np.random.default_rng(0))
    assert classify(tree, windows).tolist() == [1, 1, 1]


def test_boosting_does_better_than_its_first_tree():
    voters = BoostedSubwindows().learn(*examples(0, 1000), np.random.default_rng(0))
    unseen, truth = examples(1, 1000)
    votes = sum(weight * np.eye(4)[classify(tree, unseen)] for tree, weight in voters)
    assert (votes.argmax(axis=1) != truth).sum() < 0.6 * (classify(voters[0][0], unseen) != truth).sum()


def test_every_class_gives_equally_many_windows_and_their_number_is_bounded():
    classes = np.repeat([0, 1, 2], [200_000, 7, 1])
    counts = balanced_counts(classes, np.random.default_rng(0))
    assert np.bincount(classes, counts).tolist() == [MOST_WINDOWS // 3] * 3
    assert np.count_nonzero(counts) <= MOST_IMAGES
