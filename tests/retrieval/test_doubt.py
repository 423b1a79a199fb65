import numpy as np

from retrieval.doubt import doubt
from tests.retrieval.made_vectors import ABDOMEN, CHEST, cluster, references_of, site


def test_a_wrong_code_is_doubted_although_its_patient_repeats_the_mistake():
    vectors, labels = site([CHEST, ABDOMEN], 10)
    vectors[1], labels[:2] = vectors[0], [ABDOMEN] * 2
    references = references_of(vectors, labels, [0, *range(19)])
    doubts = [doubt(references, row) for row in range(20)]
    assert [row for row, one in enumerate(doubts) if one.score > 0] == [0, 1]
    assert doubts[0].suggested == CHEST
    assert not {0, 1} & set(doubts[0].neighbour_ids)
    assert {one.twin_id for one in doubts} == {None}


def test_a_near_duplicate_with_another_code_is_named_even_within_one_patient():
    vectors = np.vstack([cluster(0, 2, spread=0.05), cluster(0, 1)])
    references = references_of(vectors, [CHEST, ABDOMEN, ABDOMEN], [7, 7, 8])
    assert [doubt(references, row).twin_id for row in range(3)] == [1, 0, None]


def test_a_lone_reference_has_no_witnesses():
    alone = doubt(references_of(cluster(0, 1), [CHEST]), 0)
    assert (alone.score, alone.suggested, alone.neighbour_ids, alone.twin_id) == (0, CHEST, [], None)
