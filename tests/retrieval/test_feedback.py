import numpy as np
import pytest

from retrieval.feedback import refined
from tests.retrieval.made_vectors import cluster


def test_a_query_moves_towards_the_relevant_and_away_from_the_irrelevant_at_its_own_length():
    query, liked, disliked = cluster(0, 1)[0], cluster(1, 2), cluster(2, 2)
    moved = refined(query, liked, disliked).astype(float)
    assert (liked @ moved > liked @ query + 0.2).all()
    assert (disliked @ moved < disliked @ query - 0.05).all()
    assert np.linalg.norm(moved) == pytest.approx(1, abs=1e-3)
    assert np.array_equal(refined(query, np.array([]), np.array([])), query)
