import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coding.text.name_matching import Namesakes, best_matches, name_key


@pytest.mark.parametrize(
    ("name", "candidates", "expected"),
    [
        ("3145", ["/x/a.zip/inner/3145.png", "/x/31450.png"], [0]),
        ("INNER\\3145.PNG", ["/x/a.zip/inner/3145.png"], [0]),
        ("a/inner/3145.png", ["/x/a.zip/inner/3145.png"], [0]),
        ("C:\\export\\a\\1.png", ["a/1.png", "b/1.png"], [0]),
        ("a/1.png", ["1.png"], [0]),
        ("a/1.png", ["/x/b/1.png"], []),
        ("p1/series/IM1", ["/x/p2/series/IM1"], []),
        ("a/1", ["1", "/x/a/1.png"], [1]),
        ("1.png", ["/x/a/1.png", "/x/b/1.png"], [0, 1]),
        ("1", ["/x/1.png", "/x/1.jpg"], [0, 1]),
        ("1", ["/x/1.png", "/x/1"], [1]),
        ("1.png", ["/x/1.jpg"], []),
        ("IM1.dcm", ["/x/IM1"], [0]),
        ("Scan", ["/x/scan.png", "/x/Scan.png"], [1]),
        ("1.2.840.5", ["/x/1.2.840.5.dcm", "/x/1.2.840.6", "/x/1.2.840.5.1"], [0]),
        ("1.2.840", ["/x/1.2.840.5"], []),
        ("knee.left", ["/x/knee.left.png", "/x/knee.right.png", "/x/knee.png"], [0]),
        ("./Schädel.png", [unicodedata.normalize("NFD", "/x/SCHÄDEL.png")], [0]),
        ("scan\xa0\uff11", ["/x/scan 1.png"], [0]),
        ("/", ["", "/x/1.png"], []),
    ],
)
def test_a_name_means_the_files_that_fit_it_most_exactly(name, candidates, expected):
    assert best_matches(name, candidates) == expected
    assert {name_key(candidates[place]) for place in expected} <= {name_key(name)}


awkward_names = st.lists(st.sampled_from([*"aAß1./\\ é\u212a", "e\u0301", "SS", ".png", ".DCM", ".zip"]), max_size=4)


@given(st.lists(awkward_names.map("".join), min_size=8, max_size=30))
def test_names_that_match_have_one_key(names):
    for name in names:
        assert all(name_key(names[place]) == name_key(name) for place in best_matches(name, names))


@given(
    st.from_regex(r"[a-zäöé0-9_]{1,8}(\.[0-9]{1,3}){0,3}", fullmatch=True),
    st.sampled_from(["", "b/", "A\\B\\"]),
    st.sampled_from(["", ".png"]),
    st.sampled_from([str, str.upper]),
    st.sampled_from(["NFC", "NFD"]),
)
def test_any_spelling_finds_its_file_among_near_misses(stem, folder, extension, case, form):
    files = [f"/a/b/{stem}0.png", f"/a/b/{stem}.png", f"/a/b/{stem}.1.png"]
    assert best_matches(unicodedata.normalize(form, case(folder + stem + extension)), files) == [1]


def test_a_key_fits_its_column():
    assert len(name_key("ß" * 300)) == 255


short_paths = st.lists(st.sampled_from(["a", "A.zip", "b"]), max_size=3).map(
    lambda folders: "/".join([*folders, "1.png"])
)


@given(short_paths, st.lists(short_paths, max_size=8))
def test_looking_up_by_folder_finds_what_comparing_with_all_finds(name, paths):
    assert sorted(Namesakes(paths).best_matches(name)) == best_matches(name, paths)
