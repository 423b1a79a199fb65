import csv

import pytest

from retrieval.scheme.classes_2005 import class_numbers, class_of
from retrieval.scheme.regions import parse_regions, region_bits, regions_of
from testbed.shared_data import DATA


@pytest.mark.parametrize(
    ("anatomy", "label"),
    [
        ("000", ""),
        ("***", ""),
        ("a10", ""),
        ("100", "head-neck|upper-limb|body|lower-limb"),
        ("110", "body"),
        ("120", "upper-limb|lower-limb"),
        ("213", "head-neck"),
        ("310", "head-neck"),
        ("330", "body"),
        ("463", "upper-limb"),
        ("500", "body"),
        ("514", "body"),
        ("516", "upper-limb"),
        ("610", "body"),
        ("800", "body"),
        ("961", "lower-limb"),
    ],
)
def test_regions_follow_the_anatomy(anatomy, label):
    assert regions_of(f"1121-120-{anatomy}-700") == label


@pytest.mark.real_data
def test_regions_agree_with_the_second_hospitals_list():
    folder = DATA / "unifesp"
    given = {row["file"]: row["regions"] for row in csv.DictReader((folder / "regions.csv").read_text().splitlines())}
    for row in csv.DictReader((folder / "codes.csv").read_text().splitlines()):
        assert regions_of(row["code"]) == given[row["file"]]


@pytest.mark.parametrize(
    "text", ["body|head-neck", " Head Neck | BODY ", "head_neck,body,body", "head\u2013neck|body|"]
)
def test_regions_are_read_however_they_were_typed(text):
    assert parse_regions(text) == "head-neck|body"


def test_no_region_is_a_valid_answer():
    assert parse_regions(" ") == parse_regions("None") == ""


def test_an_unknown_region_is_named_beside_the_known_ones():
    with pytest.raises(ValueError, match=r"'Knee' is not a region.*lower-limb"):
        parse_regions("body|Knee")


def test_each_region_has_its_own_bit():
    assert [region_bits(label) for label in ("", "head-neck", "upper-limb|lower-limb", "body")] == [0, 1, 10, 4]


def test_a_code_falls_into_the_2005_class_that_it_starts_with():
    assert sorted(class_numbers().values()) == list(range(1, 58))
    assert class_of("1123-127-500-000") == 1
    assert class_of("1121-120-942-700") == class_of("1121-110-943-700") == 13
    assert class_of("3100-000-200-000") is None
