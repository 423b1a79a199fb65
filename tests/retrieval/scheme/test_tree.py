from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retrieval.scheme import AXES, WIDTHS, Entry, InvalidCode, hierarchical_error, official_scheme
from retrieval.scheme.error import axis_error

scheme = official_scheme()
codes = st.tuples(
    *(st.sampled_from([p.ljust(WIDTHS[axis], "0") for a, p in scheme.entries if a == axis]) for axis in AXES)
).map("-".join)


def test_the_tree_has_every_entry():
    assert Counter(axis for axis, _ in scheme.entries) == dict(zip(AXES, (679, 115, 268, 575), strict=True))


def test_a_code_has_words():
    assert scheme.words("1121-120-942-700") == {
        "technique": "x-ray, plain radiography, analog, overview image",
        "direction": "coronal, anteroposterior (AP, coronal)",
        "anatomy": "lower extremity (leg), knee, left knee",
        "biosystem": "musculoskeletal system",
    }
    assert scheme.title("1121-230-942-700") == "left knee, mediolateral"
    assert scheme.title("1410-000-200-000") == "CT, cranium"
    assert scheme.title("2200-000-000-480") == "ultrasound imaging, liver"


def test_children_are_the_next_characters():
    assert [entry.path for entry in scheme.children("anatomy", "94")] == ["940", "941", "942", "943"]


@given(codes, st.sampled_from(["-", "", " ", "\u2013", " - ", "_"]), st.booleans())
def test_any_spelling_of_a_code_gives_the_same_code(code, separator, upper):
    typed = f" {code.replace('-', separator)}\t"
    assert scheme.parse(typed.upper() if upper else typed) == code


@given(st.text() | st.text("0123456789az*- ", min_size=13, max_size=17))
def test_any_text_is_a_code_or_is_refused_with_a_reason(text):
    try:
        code = scheme.parse(text)
    except InvalidCode as error:
        assert "axis" in str(error) or "four axes" in str(error)
    else:
        assert scheme.parse(code) == code


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1121-120-949-700", r"anatomy axis '949' .* no '9' under '94' \(knee\)"),
        ("1121-102-942-700", "direction axis '102' goes on after a 0"),
        ("112-120-942-700", "technique axis takes 4 characters"),
        ("1121-120-94*-700", "anatomy axis"),
        ("knee", "four axes"),
    ],
)
def test_an_invalid_code_names_the_axis_and_the_cause(text, message):
    with pytest.raises(InvalidCode, match=message):
        scheme.parse(text)


def test_a_pattern_may_end_an_axis_with_stars():
    assert scheme.parse("111*-***-94*-***", pattern=True) == "111*-***-94*-***"
    with pytest.raises(InvalidCode):
        scheme.parse("1*11-***-***-***", pattern=True)


@pytest.mark.parametrize(
    ("code", "mirrored"),
    [
        ("1121-120-942-700", "1121-120-943-700"),
        ("1121-211-500-000", "1121-221-500-000"),
        ("1121-490-415-700", "1121-4a0-414-700"),
        ("1124-310-611-625", "1124-310-621-625"),
        ("1121-230-921-700", "1121-230-922-700"),
    ],
)
def test_a_mirror_swaps_sides(code, mirrored):
    assert scheme.mirror(code) == mirrored


@given(codes)
def test_two_mirrors_give_the_code_back(code):
    assert scheme.mirror(scheme.parse(scheme.mirror(code))) == code


def test_a_local_entry_makes_its_code_valid():
    extended = scheme.extended([Entry("anatomy", "949", "both knees", local=True)])
    assert extended.title(extended.parse("1121-000-949-700")) == "both knees"


@pytest.mark.parametrize(
    ("guess", "error"),
    [
        ("318a", 0),
        ("318*", 0.024465),
        ("3187", 0.048931),
        ("31*a", 0.082457),
        ("3177", 0.164915),
        ("3***", 0.343422),
        ("32**", 0.686843),
        ("1000", 1),
    ],
)
def test_the_error_of_one_axis(guess, error):
    assert axis_error("technique", "318a", guess, scheme) == pytest.approx(error, abs=1e-6)


@pytest.mark.parametrize(
    ("truth", "guess", "error"),
    [
        ("1124-410-620-625", "1124-410-62*-62*", 0.025),
        ("1124-410-620-625", "1124-410-62*-621", 0.05),
        ("1124-410-620-625", "1124-410-620-615", 0.2),
        ("1124-410-620-625", "1124-410-620-6*5", 0.1),
        ("1124-410-620-625", "1124-410-620-6**", 0.1),
        ("1124-410-620-625", "1124-410-620-625", 0),
        ("1121-230-954-700", "1121-230-954-7**", 0),
        ("CCCC-CCC-CCC-CCC", "1121-31*-151-7**", 0),
    ],
)
def test_the_error_equals_the_examples_of_the_imageclef_scorer(truth, guess, error):
    assert hierarchical_error(truth, guess, scheme) == pytest.approx(error, abs=1e-6)
