import numpy as np
import pytest

from retrieval.forecasting import chances_of_error, outlook


def test_the_chance_of_an_error_is_learnt_from_the_predictions_that_people_tested():
    chance = np.random.default_rng(0)
    margins = chance.random(3000) ** 2
    true_chances = 1 / (1 + np.exp(4 * np.sqrt(margins)))
    fitted = chances_of_error(margins, margins, chance.random(3000) < true_chances)
    assert fitted.mean() == pytest.approx(true_chances.mean(), rel=0.1)
    assert chances_of_error([0.1], [], [])[0] > 10 * chances_of_error([0.8], [], [])[0]


def test_the_hardest_are_taught_before_a_check_begins():
    easy, hard = np.full(1000, 0.005), np.full(100, 0.5)
    assert outlook(easy, 0.95, 0).to_teach == 0 < outlook(easy, 0.95, 0).to_check < outlook(easy, 0.95, 3).to_check
    assert 70 <= outlook(np.concatenate([easy, hard]), 0.95, 0).to_teach <= 130


@pytest.mark.parametrize("chances", [np.full(1000, 0.2), np.full(40, 0.001), np.empty(0)])
def test_a_set_that_is_too_hard_or_too_small_is_left_to_people(chances):
    assert (outlook(chances, 0.95, 0).to_teach, outlook(chances, 0.95, 0).to_check) == (len(chances), 0)
