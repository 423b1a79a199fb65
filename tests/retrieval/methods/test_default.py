import numpy as np
import pytest

from retrieval.methods.default import Default
from retrieval.methods.regression import DECAY
from retrieval.references import References
from tests.retrieval.made_vectors import (
    ABDOMEN,
    CHEST,
    LEFT_HAND,
    LEFT_KNEE,
    PELVIS,
    RIGHT_KNEE,
    cluster,
    flipped,
    references_of,
    site,
)


def test_scores_equal_a_plain_regression_on_the_images_and_their_mirrors():
    vectors, labels = site([LEFT_KNEE, CHEST], 6)
    method, query = Default(related_codes=()), cluster(0, 1, seed=1)[0]
    both = np.vstack([vectors, flipped(vectors)]).astype(float)
    kernel = np.exp(-DECAY * ((both[:, None] - both) ** 2).sum(-1)) + method.ridge * np.eye(24)
    weights = np.linalg.solve(kernel, np.exp(-DECAY * ((both - query) ** 2).sum(-1))).reshape(4, 6).sum(1)
    expected = {LEFT_KNEE: weights[0], RIGHT_KNEE: weights[2], CHEST: weights[1] + weights[3]}
    assert references_of(vectors, labels, method=method).rank(query).scores == pytest.approx(expected, abs=1e-3)


def test_the_other_side_is_suggested_from_mirrors_and_says_so_while_the_images_shown_are_real():
    vectors, labels = site([LEFT_KNEE, CHEST], 8)
    references, query = references_of(vectors, labels), flipped(cluster(0, 1, seed=1)[0])
    ranking = references.rank(query)
    assert next(iter(ranking.scores)) == RIGHT_KNEE
    assert ranking.mirrored == {RIGHT_KNEE}
    real = np.linalg.norm(vectors[ranking.ids].astype(float) - query, axis=1)
    assert ranking.distances == pytest.approx(sorted(real), abs=1e-3)
    assert LEFT_KNEE not in references.rank(flipped(query)).mirrored


@pytest.mark.parametrize("count", [1, 2, 5, 450])
@pytest.mark.parametrize("k", [1, 10, 100])
def test_any_number_of_exact_duplicates_can_be_searched(count, k):
    vectors = cluster(0, 1).repeat(count, axis=0)
    ranking = references_of(vectors, [CHEST] * count).rank(vectors[0], k=k)
    assert len(set(ranking.ids)) == min(count, k)
    assert ranking.scores == pytest.approx({CHEST: 1}, abs=0.02)
    assert ranking.distances[0] == pytest.approx(0, abs=0.005)


def test_labels_need_not_be_codes():
    vectors, labels = site(["benign", "body|head-neck", ""], 5)
    references = References.in_memory(Default(), vectors, labels)
    best = [next(iter(references.rank(cluster(kind, 1, seed=1)[0]).scores)) for kind in range(3)]
    assert best == ["benign", "body|head-neck", ""]


def test_a_part_that_is_coded_in_several_ways_is_not_outvoted_by_one_code():
    hands = [LEFT_HAND, "1121-110-411-700", "1121-110-413-700"]
    vectors, labels = cluster(0, 1).repeat(22, axis=0), [PELVIS] * 7 + hands * 5
    assert (
        next(iter(references_of(vectors, labels, method=Default(related_codes=())).rank(vectors[0]).scores)) == PELVIS
    )
    assert next(iter(references_of(vectors, labels).rank(vectors[0]).scores))[9:11] == "41"


def test_a_likely_code_has_an_image_among_those_shown():
    vectors, labels = site([CHEST, ABDOMEN], 20)
    query = 0.8 * cluster(0, 1, seed=1)[0] + 0.6 * cluster(1, 1, seed=1)[0]
    assert [labels[shown] for shown in references_of(vectors, labels).rank(query).ids] == [CHEST] * 9 + [ABDOMEN]


@pytest.mark.parametrize(("each", "queries", "exact_up_to"), [(1, 4, 4000), (90, 2, 4000), (90, 40, 4000), (90, 9, 50)])
def test_many_queries_at_once_get_the_answers_of_single_searches(each, queries, exact_up_to, monkeypatch):
    monkeypatch.setattr("retrieval.methods.default.EXACT_UP_TO", exact_up_to)
    monkeypatch.setattr("retrieval.methods.default.FETCHED", 250)
    monkeypatch.setattr("retrieval.methods.default._QUERIES_AT_ONCE", 7)
    vectors, labels = site([LEFT_KNEE, CHEST, PELVIS, LEFT_HAND], each)
    vectors[1::2] = vectors[::2]  # Ties, also for the last place in the regression.
    chance = np.random.default_rng(0)
    references = references_of(vectors, labels, chance.integers(0, 1 + each, len(labels)), Default(threads=2))
    rows = chance.choice(len(labels), queries)
    allowed, patients = np.arange(len(labels)) != 1, references.patients[rows]
    for row, many in zip(rows, references.rank_many(vectors[rows], allowed, patients=patients), strict=True):
        one = references.rank(vectors[row], allowed & (references.patients != references.patients[row]))
        assert many.distances == pytest.approx(one.distances, abs=2e-3)
        assert many.scores == pytest.approx(one.scores, abs=1e-4)
        assert many.evidence == pytest.approx(one.evidence, abs=1e-4)


def test_a_reference_beyond_the_reach_of_a_ranking_leaves_it_alone():
    vectors, labels = site([CHEST, ABDOMEN, PELVIS], 150)
    query = cluster(0, 1, seed=1)[0]
    before = references_of(vectors, labels).rank(query)
    distances = np.linalg.norm(np.stack([vectors, flipped(vectors)]).astype(float) - query, axis=2).min(0)
    within = distances <= before.reach + 1e-5
    assert within.sum() < 300
    assert references_of(vectors, labels).rank(query, within).scores == pytest.approx(before.scores, abs=1e-4)
