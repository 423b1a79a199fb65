import pytest
from hypothesis import given
from hypothesis import strategies as st

from retrieval.advice import advise
from retrieval.confidence import Calibration
from retrieval.ranking import Ranking
from retrieval.scheme import AXES, UNKNOWN, WIDTHS, official_scheme
from tests.retrieval.made_vectors import ABDOMEN, CHEST, LEFT_KNEE, RIGHT_KNEE

SCHEME = official_scheme()
EVIDENCE = {"unexplained": 0.08, "references": 2000, "labels": 50, "lone_share": 0.02}


def advice(scores, mirrored=(), unexplained=0.08, **patterns):
    ranking = Ranking([1], [0.4], scores, frozenset(mirrored), {**EVIDENCE, "unexplained": unexplained})
    return advise(ranking, Calibration(), SCHEME, **patterns)


def test_where_only_the_side_is_in_doubt_the_rest_is_sure():
    given = advice({LEFT_KNEE: 0.78, RIGHT_KNEE: 0.76}, mirrored=[RIGHT_KNEE])
    assert given.sure_part == "1121-120-94*-700"
    assert given.axis_confidence["anatomy"] < 0.7 < 0.95 < given.axis_confidence["direction"]
    assert [(one.code, one.mirrored) for one in given.suggestions] == [(LEFT_KNEE, False), (RIGHT_KNEE, True)]


def test_the_header_settles_a_side_that_the_pixels_cannot():
    given = advice({LEFT_KNEE: 0.78, RIGHT_KNEE: 0.76}, header="****-***-943-***")
    assert (given.suggestions[0].code, given.header_conflicts) == (RIGHT_KNEE, [])


def test_a_wrong_header_is_reported_and_does_not_override_the_pixels():
    given = advice({CHEST: 0.8, LEFT_KNEE: 0.3}, header="1121-120-942-700")
    assert (given.suggestions[0].code, given.header_conflicts) == (CHEST, ["technique", "anatomy"])


def test_the_header_fills_what_the_references_leave_unspecified_but_is_not_sure_of_it():
    given = advice({"1110-000-940-000": 1.0}, header="111*-12*-942-***")
    assert [one.code for one in given.suggestions] == ["1110-120-942-000", "1110-000-940-000"]
    assert given.sure_part == "1110-***-94*-000"


def test_a_digital_header_among_film_references_is_reported_and_costs_no_confidence():
    scores = {CHEST: 0.8, ABDOMEN: 0.3}
    given = advice(scores, header="111*-***-***-***")
    assert given.suggestions[0].confidence == pytest.approx(advice(scores).suggestions[0].confidence)
    assert (given.suggestions[0].code, given.header_conflicts) == (CHEST, ["technique"])


def test_with_no_references_the_header_alone_gives_one_doubtful_suggestion():
    given = advise(Ranking(), Calibration(), SCHEME, header="111*-11*-5**-***")
    assert [(one.code, one.confidence < 0.5) for one in given.suggestions] == [("1110-110-500-000", True)]
    assert given.sure_part == UNKNOWN
    assert advise(Ranking(), Calibration(), SCHEME).suggestions == []


def test_fixed_characters_override_the_neighbours_and_candidates_merge():
    scores = {CHEST: 0.7, "1113-127-500-000": 0.69}
    (merged,) = advice(scores, fixed="111*-***-***-***").suggestions
    assert merged.code == "1113-127-500-000"
    assert merged.confidence == pytest.approx(sum(one.confidence for one in advice(scores).suggestions))


def test_below_a_fixed_character_nothing_is_kept_that_would_change_its_meaning():
    assert advice({LEFT_KNEE: 1.0}, fixed="****-***-41*-***").suggestions[0].code == "1121-120-410-700"


def test_an_unfamiliar_image_is_sure_of_nothing_but_what_is_fixed():
    given = advice({CHEST: 1.0}, unexplained=0.7, fixed="112*-***-***-***", header=CHEST)
    assert given.unfamiliar
    assert given.sure_part == "112*-***-***-***"


def test_another_method_gets_modest_confidence_and_only_valid_codes():
    given = advise(Ranking([1], [3.0], {CHEST: 1.0, "benign": 0.5, "1121-120-9zz-700": 0.3}), Calibration(), SCHEME)
    assert [one.code for one in given.suggestions] == [CHEST]
    assert given.suggestions[0].confidence <= 0.7
    assert not given.unfamiliar


def drawn(padding):
    def part(axis):
        paths = sorted(path for of_axis, path in SCHEME.entries if of_axis == axis)
        return (st.just("") | st.sampled_from(paths)).map(lambda path: path.ljust(WIDTHS[axis], padding))

    return st.tuples(*map(part, AXES)).map("-".join)


@given(st.lists(drawn("0"), max_size=4, unique=True), drawn("*"), drawn("*") | drawn("0"))
def test_every_suggestion_is_valid_and_obeys_the_fixed_characters(codes, header, fixed):
    ranking = Ranking(scores={code: 0.8 / (1 + place) for place, code in enumerate(codes)}, evidence=EVIDENCE)
    given = advise(ranking if codes else Ranking(), Calibration(), SCHEME, header=header, fixed=fixed)
    for one in given.suggestions:
        assert SCHEME.parse(one.code) == one.code
        assert all(settled in ("*", character) for settled, character in zip(fixed, one.code, strict=True))
    assert sum(one.confidence for one in given.suggestions) <= 1
    assert SCHEME.parse(given.sure_part, pattern=True) == given.sure_part
