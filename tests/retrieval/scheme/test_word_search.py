import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retrieval.scheme import Entry, official_scheme
from retrieval.scheme.tree import AXES, WIDTHS
from retrieval.scheme.vocabulary import word_list
from retrieval.scheme.word_search import search_words

SCHEME = official_scheme()
USAGE = {
    "1123-127-500-000": 900,
    "1123-110-500-000": 400,
    "1123-211-500-000": 400,
    "1121-120-330-700": 300,
    "1121-210-330-700": 250,
    "1121-120-310-700": 40,
    "1121-120-942-700": 130,
    "1121-230-943-700": 120,
    "1121-230-942-700": 20,
    "1121-320-941-700": 120,
    "1121-110-414-700": 300,
    "1121-4a0-414-700": 100,
    "1121-110-416-700": 350,
    "1121-240-421-700": 70,
}


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("left knee lat", "1121-230-942-700"),
        ("LATERAL view of the Left Knee", "1121-230-942-700"),
        ("le kn l", "1121-230-942-700"),
        ("cxr pa", "1123-110-500-000"),
        ("chest x-ray p.a.", "1123-110-500-000"),
        ("chest left lateral", "1123-211-500-000"),
        ("c-spine ap", "1121-120-310-700"),
        ("l spine lat", "1121-210-330-700"),
        ("l hand obl", "1121-4a0-414-700"),
        ("left hand", "1121-110-414-700"),
        ("skyline", "1121-320-941-700"),
        ("1121-12", "1121-120-330-700"),
        ("1121 23", "1121-230-943-700"),
        ("11214", "1121-4a0-414-700"),
        ("942", "1121-120-942-700"),
        ("942 lat", "1121-230-942-700"),
        ("230-942", "1121-230-942-700"),
        ("1111120961700", "1111-120-961-700"),
    ],
)
def test_words_find_the_code(text, code):
    assert search_words(text, SCHEME, USAGE)[0] == code


@pytest.mark.parametrize(
    ("text", "usage", "base", "code"),
    [
        ("left knee lat", {}, None, "1111-230-942-700"),
        ("cxr", {}, None, "1113-110-500-000"),
        ("c spine ap", {}, None, "1111-120-310-700"),
        ("r hand obl", USAGE, None, "1121-490-415-700"),
        ("r wrist", USAGE, None, "1121-240-422-700"),
        ("right ankle", USAGE, None, "1121-120-922-700"),
        ("left", {}, "1111-125-943-700", "1111-125-942-700"),
        ("lat", {}, "1121-120-943-700", "1121-230-943-700"),
        ("supine", {}, "1123-120-500-000", "1123-127-500-000"),
        ("left hip", {}, "1127-127-800-700", "1127-127-961-700"),
        ("left hip", {}, "1123-110-500-000", "1121-120-961-700"),
    ],
)
def test_a_new_code_borrows_what_the_words_leave_open(text, usage, base, code):
    assert search_words(text, SCHEME, usage, base=base)[0] == code


def test_codes_in_use_come_before_new_ones():
    found = search_words("knee", SCHEME, USAGE)
    assert [code in USAGE for code in found] == [True] * 4 + [False] * (len(found) - 4)
    assert len(found) > 4


@pytest.mark.parametrize("text", ["left knee lat", "l knee", "lt knee l"])
def test_the_other_side_is_never_offered(text):
    assert not [code for code in search_words(text, SCHEME, USAGE) if "-943-" in code]


@pytest.mark.parametrize("text", ["", " - ", "zebra knee", "patella clavicle"])
def test_words_that_fit_no_code_find_nothing(text):
    assert search_words(text, SCHEME, USAGE) == []


def test_a_sites_own_entries_and_words_are_found():
    scheme = SCHEME.extended([Entry("anatomy", "94z", "fabella", local=True)])
    synonyms = {"knie seitlich": [("anatomy", "94"), ("direction", "23")], "gone": [("anatomy", "zz")]}
    assert search_words("fab ap", scheme, USAGE) == ["1121-120-94z-700"]
    assert search_words("l knie seit", scheme, USAGE, synonyms=synonyms)[0] == "1121-230-942-700"
    assert search_words("gone", scheme, USAGE, synonyms=synonyms) == []


def test_every_built_in_word_names_entries_that_exist():
    for words, targets in word_list("synonyms").items():
        for axis, *paths in map(str.split, targets.split("&")):
            assert all((axis, path) in SCHEME.entries for path in paths), words
    for words in [*word_list("synonyms"), *word_list("abbreviations").values()]:
        assert all(search_words(word, SCHEME, {}) for word in words.split()), words


def test_every_part_of_the_body_is_found_by_its_name():
    for (axis, path), entry in SCHEME.entries.items():
        if axis == "anatomy" and not path.endswith("0"):
            assert f"{path:0<3}" in [code[9:12] for code in search_words(entry.name, SCHEME, {})], entry


@given(
    st.lists(st.text("lrcapknhs1249*-", min_size=1, max_size=3), max_size=4).map(" ".join) | st.text(max_size=9),
    st.sampled_from([None, "1121-120-942-700", "111*-***-5**-***"]),
)
def test_whatever_is_typed_gives_distinct_valid_codes(text, base):
    found = search_words(text, SCHEME, USAGE, base=base, limit=5)
    assert found == [SCHEME.parse(code) for code in dict.fromkeys(found)][:5]


def parts_of(axis):
    return st.sampled_from(sorted({path.ljust(WIDTHS[axis], "0") for (own, path) in SCHEME.entries if own == axis}))


@settings(max_examples=300)
@given(st.tuples(*map(parts_of, AXES)).map("-".join), st.booleans(), st.booleans())
def test_a_codes_own_title_finds_it(code, is_radiograph, has_anatomy):
    code = ("1121" if is_radiograph else code[:4]) + code[4:9] + (code[9:12] if has_anatomy else "000") + code[12:]
    title = SCHEME.title(code)
    for text in (title, title.replace(",", "")):
        first, *others = search_words(text, SCHEME, USAGE | {code: 1})
        assert SCHEME.title(first) == title and code in (first, *others)
        assert title in map(SCHEME.title, search_words(text, SCHEME, USAGE))


def test_the_way_of_the_beam_can_be_typed_among_other_words():
    assert search_words("cxr lat right-left", SCHEME, USAGE)[0] == "1123-211-500-000"
    assert search_words("chest lateral left-right", SCHEME, USAGE)[0][5:7] == "22"


@pytest.mark.parametrize("text", ["lat", "abdomen lat", "abdomen lateral"])
@pytest.mark.parametrize("others", [{}, {"1121-210-700-400": 1}])
def test_lat_is_a_lateral_view_before_it_is_a_lateral_decubitus(text, others):
    lying = "1121-129-700-400"
    first, *rest = search_words(text, SCHEME, {lying: 100_000, **others})
    assert first[5] == "2" and lying in rest
    assert search_words(f"{text} dec", SCHEME, {lying: 1, **others})[0] == lying


def test_a_side_is_not_taken_for_the_start_of_a_direction():
    found = search_words("left knee lat", official_scheme(), {})
    assert {code.split("-")[2] for code in found} == {"942"}
