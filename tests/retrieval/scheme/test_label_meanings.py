import pytest
from hypothesis import given
from hypothesis import strategies as st

from retrieval.scheme import official_scheme
from retrieval.scheme.label_meanings import meaning_of

SCHEME = official_scheme()


@pytest.mark.parametrize(
    ("label", "code"),
    [
        ("hand", "0000-000-410-000"),
        ("Knee LAT", "0000-200-940-000"),
        ("arm frontal", "0000-100-400-000"),
        ("leg_lateral", "0000-200-900-000"),
        ("leg oblique", "0000-410-900-000"),
        ("lower leg", "0000-000-930-000"),
        ("left hand", "0000-000-414-000"),
        ("lt wrist AP", "0000-120-421-000"),
        ("thumb", "0000-000-411-000"),
        ("elbows", "0000-000-440-000"),
        ("c-spine lat", "0000-200-310-000"),
        ("chest left lateral", "0000-210-500-000"),
        ("chest, lateral, right-left", "0000-210-500-000"),
        ("chest ap supine", "0000-127-500-000"),
        ("XR_HUMERUS", "1100-000-450-000"),
        ("ChestCT", "1400-000-500-000"),
        ("1121 120 942 700", "1121-120-942-700"),
    ],
)
def test_a_plain_label_says_no_more_than_its_words(label, code):
    assert meaning_of(label, SCHEME).code == code


@pytest.mark.parametrize(
    ("label", "candidate"),
    [
        ("extremity", "0000-000-900-000"),
        ("ribs", "0000-000-514-000"),
        ("left leg", "0000-000-933-000"),
        ("chest supine", "0000-127-500-000"),
        ("hand|hip", "0000-000-410-000"),
        ("not hand", "0000-000-410-000"),
        ("kn lat", "0000-200-940-000"),
        ("lateral", "0000-200-000-000"),
        ("bones", "0000-000-510-000"),
        ("knee ap and lateral", "0000-500-940-000"),
    ],
)
def test_any_other_label_has_only_candidates(label, candidate):
    meaning = meaning_of(label, SCHEME)
    assert not meaning.code and candidate in meaning.candidates


@pytest.mark.parametrize("label", ["", "0", "942", "No Finding", "Smith", "normal"])
def test_a_label_that_names_no_part_and_no_view_has_no_candidates(label):
    meaning = meaning_of(label, SCHEME)
    assert (meaning.code, meaning.candidates) == ("", ())


def test_a_sites_own_words_count():
    assert meaning_of("Knie lat", SCHEME, {"knie": [("anatomy", "94")]}).code == "0000-200-940-000"


@given(
    st.lists(
        st.sampled_from(["left", "knee", "lat", "ap", "hand", "upper", "of", "ct", "arm", "3", "oblique", "zoom"])
        | st.text(max_size=3)
    )
)
def test_whatever_the_label_every_code_is_valid(words):
    meaning = meaning_of(" ".join(words), SCHEME)
    assert all(SCHEME.parse(code) == code for code in filter(None, [meaning.code, *meaning.candidates]))
