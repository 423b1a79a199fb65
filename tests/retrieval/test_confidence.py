import json

import numpy as np
import pytest

from retrieval.confidence import Calibration
from retrieval.ranking import Ranking
from retrieval.trials import Trial, leave_one_out
from tests.retrieval.made_vectors import ABDOMEN, CHEST, PELVIS, cluster, references_of, site

EVIDENCE = {"unexplained": 0.1, "references": 2000, "labels": 50, "lone_share": 0.05}
RANKING = Ranking([1], [0.5], {CHEST: 0.7, ABDOMEN: 0.3}, evidence=EVIDENCE)


def trials(right, wrong):
    return [Trial(0, truth, RANKING, [CHEST]) for truth in [CHEST] * right + [ABDOMEN, PELVIS] * (wrong // 2)]


@pytest.mark.parametrize("right", [600, 800, 980])
def test_confidence_follows_how_often_a_site_is_right(right):
    assert Calibration.fit(trials(right, 1000 - right)).chances(RANKING)[CHEST] == pytest.approx(right / 1000, abs=0.03)


def test_few_trials_move_it_less_than_many():
    prior, few, many = (Calibration.fit(trials(count, count)).chances(RANKING)[CHEST] for count in (0, 2, 200))
    assert Calibration.fit([]) == Calibration()
    assert prior > few > many + 0.1


def test_a_calibration_survives_storage_and_one_of_another_shape_gives_the_prior():
    fitted = Calibration.fit(trials(30, 10))
    assert Calibration.from_json(json.loads(json.dumps(fitted.to_json()))) == fitted
    assert Calibration.from_json({"coefficients": [1.0]}) == Calibration()


@pytest.mark.parametrize("each", [1, 2, 5])
def test_a_handful_of_references_is_never_sure(each):
    vectors, labels = site([CHEST, ABDOMEN], each)
    references = references_of(vectors, labels)
    assert Calibration.fit(leave_one_out(references)).chances(references.rank(vectors[0]))[CHEST] < 0.95


def test_a_site_of_one_code_does_not_learn_that_everything_has_that_code():
    references = references_of(cluster(0, 80), [CHEST] * 80)
    calibration = Calibration.fit(leave_one_out(references))
    somewhat_alike = 0.85 * cluster(0, 1, seed=1)[0] + 0.53 * cluster(1, 1)[0]
    assert calibration.chances(references.rank(somewhat_alike))[CHEST] < 0.5
    assert calibration.unfamiliar(references.rank(cluster(1, 1)[0]))
    assert not calibration.unfamiliar(references.rank(cluster(0, 1, seed=1)[0]))


def test_an_unfamiliar_image_is_never_likely_whatever_its_scores():
    ranking = Ranking([1], [1.2], {CHEST: 1.0, ABDOMEN: 0.0}, evidence={**EVIDENCE, "unexplained": 0.6})
    calibration = Calibration.fit(trials(500, 0))
    assert calibration.unfamiliar(ranking)
    assert np.sum(list(calibration.chances(ranking).values())) <= 0.5 + 1e-9
