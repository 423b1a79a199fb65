import numpy as np

from retrieval.teaching import like_with_like, teaching_order
from tests.retrieval.made_vectors import cluster, flipped

KINDS = np.random.RandomState(0).permutation([0] * 5 + [1] * 20 + [2] * 10)
VECTORS = np.vstack([cluster(kind, 1, seed=place) for place, kind in enumerate(KINDS)])
NONE = np.array([])


def test_each_kind_is_taught_once_before_any_twice_the_commonest_first():
    assert KINDS[teaching_order(VECTORS, NONE, 3)].tolist() == [1, 2, 0]


def test_what_is_already_coded_even_on_the_other_side_is_not_taught_again():
    assert KINDS[teaching_order(VECTORS, flipped(cluster(1, 1, seed=99)), 2)].tolist() == [2, 0]


def test_no_image_comes_twice_even_among_duplicates():
    assert sorted(teaching_order(cluster(0, 1).repeat(4, axis=0), NONE, 10)) == [0, 1, 2, 3]
    assert teaching_order(NONE, VECTORS, 10) == like_with_like(NONE) == []


def test_like_follows_like():
    order = like_with_like(VECTORS)
    assert sorted(order) == list(range(len(VECTORS)))
    assert np.count_nonzero(np.diff(KINDS[order])) == 2
