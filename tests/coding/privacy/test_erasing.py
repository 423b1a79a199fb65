import numpy as np
import pytest
from django.core.management import CommandError, call_command

from coding.ledger.decisions import Choice, decide
from coding.models import AuditEvent, DecisionKind, Image, Source, State, Vector
from coding.privacy import erasing, erasing_patients
from coding.search.results import Query, similar_to_image
from coding.storage import files
from testbed.dicom_factory import make_dicom
from tests.sites import drawn


def test_an_erased_image_leaves_a_tombstone_and_nothing_else(site):
    gone, kept, query = site.add()
    decide(site.user("reader"), [Choice(gone.pk, kind=DecisionKind.QUESTION, replaces=gone.code, note="private")])
    decide(site.user("reviewer"), [Choice(gone.pk, gone.code)])
    assert len(similar_to_image(query, Query())["neighbours"]) == 2
    assert site.client("admin").delete(f"/api/v1/images/{gone.pk}/").status_code == 204
    site.work()
    assert [near["id"] for near in similar_to_image(query, Query())["neighbours"]] == [kept.pk]
    assert not any(gone.stem in name for name in files.names_in(""))
    assert not Vector.objects.filter(image=gone).exists() and not Source.objects.filter(image=gone).exists()
    gone.refresh_from_db()
    assert (gone.state, gone.stem, gone.file_digest, gone.pixel_digest, gone.header) == (State.ERASED, "", "", "", {})
    assert set(gone.decisions.values_list("note", flat=True)) == {""}
    assert AuditEvent.objects.get(action="images erased").facts == {"images": [gone.pk]}
    assert site.client("admin").get(f"/api/v1/images/{gone.pk}/preview/").status_code == 404


def test_an_erased_file_can_be_imported_anew(site):
    picture = {"a.png": next(iter(drawn().values()))}
    erasing.erase_images(None, site.upload(picture).images.all())
    assert site.upload(picture).sources.get().status == "imported"


def test_a_patient_is_erased_by_id_and_a_placeholder_erases_no_one(site):
    site.upload(dict(zip("abc", drawn().values(), strict=False)), "file,finding,patient\na,x,7\nb,x,7\nc,x,")
    with pytest.raises(CommandError, match="placeholder"):
        call_command("erase", patient="ANONYMOUS")
    with pytest.raises(CommandError, match="Nothing was erased"):
        call_command("erase", patient="8")
    call_command("erase", patient="7")
    assert list(Source.objects.values_list("name", flat=True)) == ["c"]
    assert len(list(files.names_in("images"))) == len(files.PARTS)


def test_a_patient_is_found_by_the_headers_id_after_a_code_file_gave_another(site):
    site.upload({"a": make_dicom(np.eye(32, dtype=np.uint16), PatientID="C3")}, "file,finding,patient\na,x,17")
    found = [
        len(erasing_patients.preview_erasure(erasing_patients.typed_id(given, "")).images) for given in ("C3", "17")
    ]
    assert found == [1, 1]


def test_erasing_a_batch_takes_its_report_too(site):
    [other] = site.add(list(drawn())[:1])
    batch = site.upload({"a.png": next(iter(drawn().values())), "bad name": b""}, "missing,1121-120-942-700")
    assert site.client("admin").delete(f"/api/v1/batches/{batch.pk}/").status_code == 202
    site.work()
    assert not batch.sources.exists()
    assert list(Image.objects.kept()) == [other]
