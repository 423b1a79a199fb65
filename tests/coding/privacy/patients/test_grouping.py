import random
from collections import defaultdict

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from coding.evaluation.leave_one_out import EvaluationOptions, evaluate
from coding.ledger.recording import changing_references
from coding.models import Image, Site
from coding.privacy.patients.grouping import patients_like
from coding.privacy.patients.ids import assign_patients, id_of, withdraw_patients
from tests.keeping import KNEE, quietly, table
from tests.patients import dicom, image_named, noise, png


def groups():
    found = defaultdict(str)
    for patient, name in Image.objects.order_by("sources__name").values_list("patient", "sources__name"):
        found[patient or name] += name
    return sorted(found.values())


def give(key, **patients):
    with changing_references() as site:
        assign_patients(site, key, {image_named(name).pk: patient for name, patient in patients.items()})


def take_back(key):
    with changing_references() as site:
        withdraw_patients(site, key)


def test_no_patient_straddles_the_splits_when_a_code_file_names_one_of_their_files(site):
    files = {f"{patient}-{n}": dicom(f"P{patient}", "NORTH") for patient in range(1, 21) for n in (1, 2)}
    rows = [f"{patient}-1,{KNEE},P{patient}\n{patient}-2,{KNEE}," for patient in range(1, 21)]
    site.upload(files, "\n".join(["file,code,patient", *rows]))
    side = {int(row["image_id"]): row["split"] for row in table()}
    sides = [{side[image_named(f"{patient}-{n}").pk] for n in (1, 2)} for patient in range(1, 21)]
    assert all(len(used) == 1 for used in sides) and set().union(*sides) == {"train", "validation", "test"}


@pytest.mark.parametrize(
    "headers", [[{"patient": "P1", "issuer": "NORTH"}, {"patient": "P1"}], [{"StudyInstanceUID": "1.2"}] * 2]
)
def test_evaluation_leaves_out_all_that_may_be_the_patients(site, headers):
    files = {"a": dicom(**headers[0]), "b": dicom(**headers[1]), "c": dicom("P2")}
    site.upload(files, f"a,{KNEE}\nb,{KNEE}\nc,1123-127-500-000")
    assert evaluate(EvaluationOptions(), quietly)["top1"] == 0


def test_two_issuers_are_two_patients_until_the_id_comes_without_one(site):
    site.upload({"a": dicom("P1", "NORTH"), "b": dicom("P1", "SOUTH"), "c": dicom("P1", "NORTH")})
    assert groups() == ["ac", "b"]
    assert patients_like(id_of(Site.current(), "P1", "SOUTH")) == {image_named("b").patient}
    assert len(patients_like(id_of(Site.current(), "P1"))) == 2
    site.upload({"d": dicom("P1")})
    assert groups() == ["abcd"]


def test_a_code_file_divides_a_header_id_that_everyone_has_until_it_is_undone(site):
    site.upload({name: dicom("TRIAL") for name in "abcde"})
    give("list", a="1")
    assert groups() == ["abcde"]
    give("list", b="2", c="2")
    site.upload({"f": dicom("TRIAL")})
    assert groups() == ["a", "bc", "def"]
    take_back("list")
    assert groups() == ["abcdef"]


def test_a_later_code_file_corrects_an_earlier_one_until_it_is_undone(site):
    site.upload({name: png() for name in "abc"})
    give("first", a="1", b="1", c="2")
    give("second", b="2")
    assert groups() == ["a", "bc"]
    take_back("second")
    assert groups() == ["ab", "c"]
    take_back("first")
    assert set(Image.objects.values_list("patient", flat=True)) == {None}


def test_an_image_without_an_id_follows_its_copy_or_its_study(site):
    pixels = noise()
    site.upload({"a": dicom(pixels=pixels, StudyInstanceUID="1.2"), "b": dicom(pixels=pixels)})
    give("list", a="1")
    site.upload({"c": dicom(StudyInstanceUID="1.2"), "d": dicom()})
    assert groups() == ["abc", "d"]
    take_back("list")
    assert groups() == ["a", "b", "c", "d"]


@pytest.mark.parametrize("seed", range(4))
def test_the_order_of_arrival_does_not_matter(site, seed):
    pixels = noise()
    files = [("a", "P1", "NORTH", pixels), ("b", "P1", None, None), ("c", None, None, pixels), ("d", "P2", None, None)]
    for name, *header in random.Random(seed).sample(files, len(files)):
        site.upload({name: dicom(*header)})
    assert groups() == ["abc", "d"]


@pytest.mark.embedded_only
def test_grouping_never_goes_through_all_images_without_a_patient(site):
    with CaptureQueriesContext(connection) as queries:
        site.upload({"a": dicom("P1"), "b": dicom("P1"), "c": png()}, "file,finding,patient\nc,,1")
    without = [query["sql"] for query in queries if '"patient" IS NULL' in query["sql"]]
    plans = [str(connection.cursor().execute(f"EXPLAIN QUERY PLAN {sql}").fetchall()) for sql in without]
    assert plans and all("image_by_study_patient" in plan for plan in plans)
