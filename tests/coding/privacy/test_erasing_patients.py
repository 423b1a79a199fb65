import io

import pytest
from django.core.management import CommandError, call_command

from coding.models import Batch, Image
from coding.models.sources import PatientId
from tests.patients import ask, dicom, dose_report, image_named, names_left, noise, png


def erase(*arguments):
    printed = io.StringIO()
    call_command("erase", "--patient", *arguments, stdout=printed, stderr=printed)
    return printed.getvalue()


def matches(site, patient_id, **more):
    return [(group["match"], group["files"]) for group in ask(site, patient_id, **more).json()["groups"]]


@pytest.mark.parametrize("same_uid", [True, False])
@pytest.mark.parametrize("order", [1, -1])
def test_an_anonymised_copy_goes_with_its_original(site, same_uid, order):
    pixels = noise()
    files = [
        {"copy.dcm": dicom("ANONYMOUS", pixels=pixels, SOPInstanceUID="1.2.3" if same_uid else "1.2.4")},
        {"Surname.dcm": dicom("P1", pixels=pixels, SOPInstanceUID="1.2.3"), "other.dcm": dicom("P2")},
    ]
    for batch in files[::order]:
        site.upload(batch)
    erase("P1")
    assert names_left() == ["other.dcm"] and Image.objects.kept().count() == PatientId.objects.count() == 1


def test_another_patient_with_the_same_pixels_is_shown_and_stays(site):
    pixels = noise()
    site.upload({name: dicom(name, pixels=pixels, SOPInstanceUID="1.2.3") for name in ("P1", "P2")})
    assert "(unlikely, stays)" in erase("P1")
    assert names_left() == ["P2"]


def test_an_id_with_and_without_an_issuer_is_shown_either_way_and_needs_a_choice(site):
    site.upload({"with": dicom("P1", "NORTH"), "without": dicom("P1")})
    assert matches(site, "P1") == [("sure", ["without"]), ("unclear", ["with"])]
    assert matches(site, "P1", issuer="NORTH") == [("sure", ["with"]), ("unclear", ["without"])]
    refused = ask(site, "P1", erase=True)
    assert (refused.status_code, refused.json()["error"], len(names_left())) == (409, "choice_needed", 2)
    assert ask(site, "P1", erase=True, groups=["999999"]).status_code == 409
    assert ask(site, "P1", erase=True, groups=[group["key"] for group in refused.json()["groups"]]).json()["erased"]
    assert names_left() == []


def test_the_same_id_of_another_issuer_needs_no_choice(site):
    site.upload({"north": dicom("P1", "NORTH"), "south": dicom("P1", "SOUTH")})
    with pytest.raises(CommandError, match="more than one person"):
        erase("P1")
    erase("P1", "--issuer", "NORTH")
    assert names_left() == ["south"]


def test_two_code_files_that_number_from_one_do_not_merge_strangers(site):
    for name in ("january", "february"):
        site.upload({f"{name}.png": png()}, f"file,finding,patient\n{name}.png,x,1", label=name.title())
    with pytest.raises(CommandError, match="Nothing was erased"):
        erase("1")
    shown = erase("1", "--dry-run")
    assert all(text in shown for text in ('"January"', '"February"', "january.png", "Code file: codes.csv"))
    assert len(names_left()) == 2
    erase("1", "--group", str(image_named("february.png").pk))
    assert names_left() == ["january.png"]


def test_a_code_file_that_was_sent_twice_needs_no_choice(site):
    site.upload({"a.png": png(), "b.png": png()}, "file,finding,patient\na.png,x,1\nb.png,x,1")
    site.upload({}, "file,finding,patient\na.png,y,1")
    erase("1")
    assert not Image.objects.kept().exists()


def test_a_code_file_ties_its_id_to_the_issuer_in_the_header(site):
    site.upload(
        {"a": dicom("P1", "NORTH"), "b": dicom("P1", "NORTH"), "c": png()}, "file,finding,patient\na,,P1\nc,,P1"
    )
    assert matches(site, "P1") == matches(site, "P1", issuer="NORTH") == [("sure", ["a", "b", "c"])]


def test_images_under_the_patients_other_id_and_of_the_same_study_are_offered(site):
    files = {"a": dicom("P1", StudyInstanceUID="1.2"), "b": png(), "c": dicom(StudyInstanceUID="1.2"), "d": png()}
    site.upload(files, "file,finding,patient\na,,17\nb,,17\nd,,18")
    assert matches(site, "P1") == [("sure", ["a"]), ("unclear", ["b"]), ("unclear", ["c"])]
    erase("P1", "--group", str(image_named("a").pk))
    assert image_named("c").patient is None


def test_rows_that_name_the_patient_or_lie_in_their_own_folder_go_too(site):
    site.upload(
        {
            "disc/Surname_P1/series/IM1": dicom("P1"),
            "disc/Surname_P1/series/IM3": dicom("P1")[:150],
            "disc/Surname_P1/letters/letter.txt": b"Dear colleague",
            "disc/mixed/IM1": dicom("P1"),
            "disc/mixed/IM2": dicom("P2"),
            "disc/mixed/dose_P1.dcm": dose_report("P1"),
            "disc/mixed/dose_P2.dcm": dose_report("P2"),
            "disc/mixed/cut_P1.dcm": dicom("P1")[:-100],
            "disc/mixed/notes.txt": b"About both",
            "disc/Other_P3/IM1": dicom("P3")[:150],
        }
    )
    site.upload({"alone.dcm": dose_report("P1")})
    assert "5 rows of batch reports" in erase("P1")
    assert names_left() == ["disc/Other_P3/IM1", "disc/mixed/IM2", "disc/mixed/dose_P2.dcm", "disc/mixed/notes.txt"]


def test_an_id_that_is_cut_short_names_nobody(site):
    whole = dicom("P100")
    site.upload({"cut": whole[: whole.index(b"P100") + 2]})
    assert matches(site, "P1") == []


def test_a_patient_of_whom_only_a_skipped_file_is_known_can_be_erased(site):
    site.upload({"Surname.dcm": dose_report("P1")})
    assert ask(site, "P1", erase=True).json()["erased"]
    assert names_left() == []


def test_a_batch_of_one_patient_loses_its_name(site):
    site.upload({"a": dicom("P1")}, label="Surname")
    site.upload({"b": dicom("P1"), "c": dicom("P2")}, label="Monday")
    erase("P1")
    assert list(Batch.objects.order_by("pk").values_list("label", flat=True)) == ["", "Monday"]


def test_the_page_erases_the_ticked_groups_and_starts_from_an_image(site):
    for name in ("a", "b"):
        site.upload({name: png()}, f"file,finding,patient\n{name},,1")
    admin, second = site.client("admin"), image_named("b")
    found = admin.post("/erase-patient/", {"image": second.pk}).context
    assert [(group["files"], group["chosen"]) for group in found["groups"]] == [(["a"], False), (["b"], True)]
    form = {"pseudonym": found["pseudonym"], "without_issuer": found["without_issuer"], "choosing": 1, "erase": 1}
    assert "No group is ticked" in admin.post("/erase-patient/", form).text
    admin.post("/erase-patient/", {**form, "group": second.pk})
    assert names_left() == ["a"]
