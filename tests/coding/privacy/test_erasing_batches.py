import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command

from coding.ingest import batches, demo, stages
from coding.jobs.queue import enqueue
from coding.jobs.running import run_next
from coding.models import Batch, Image, Job, Source
from coding.privacy.erasing import erase_batch_job, start_erasing_batch
from coding.storage import files
from tests.keeping import KNEE
from tests.patients import dicom, image_named, names_left


def fail(arrivals):
    raise OSError


@pytest.fixture
def twice(site):
    """Two batches that share one image, which the first has coded."""
    both = dicom("P1", SOPInstanceUID="1.2.3")
    first = site.upload({"1/both": both, "1/own": dicom()}, f"both,{KNEE}")
    return first, site.upload({"2/both": both, "2/own": dicom()})


@pytest.mark.parametrize("which", [0, 1])
def test_a_batch_that_shares_images_is_not_erased_without_a_choice(site, twice, which):
    admin, batch, shared = site.client("admin"), twice[which], [image_named("1/both").pk]
    found = admin.get(f"/api/v1/batches/{batch.pk}/erasure/").json()
    assert (found["own"], found["shared"], found["shared_with"][0]["id"]) == (1, shared, twice[1 - which].pk)
    refused = admin.delete(f"/api/v1/batches/{batch.pk}/")
    assert (refused.status_code, refused.json()["shared"]) == (409, shared)
    assert "came with another batch too" in admin.post(f"/batches/{batch.pk}/erase/").text
    with pytest.raises(CommandError, match="--shared"):
        call_command("erase", batch=batch.pk)
    site.work()
    assert Image.objects.kept().count() == 3


@pytest.mark.parametrize("which", [0, 1])
def test_a_shared_image_that_is_kept_stays_whole_in_the_other_batch(site, twice, which):
    admin, other = site.client("admin"), twice[1 - which]
    admin.post(f"/batches/{twice[which].pk}/erase/", {"shared": "keep"})
    site.work()
    assert "1 image that another batch brought too was kept" in admin.get(f"/batches/{twice[which].pk}/").text
    source = Source.objects.get(name__endswith="both")
    assert (source.batch, source.image.batch, source.image.code) == (other, other, KNEE)
    assert (source.status, source.sop_uid) == ("imported", "1.2.3")
    assert Batch.objects.get(pk=other.pk).counts["imported"] == 2
    assert admin.delete(f"/api/v1/batches/{other.pk}/").status_code == 202
    site.work()
    assert not Image.objects.kept().exists() and not list(files.names_in("images"))


@pytest.mark.parametrize("which", [0, 1])
def test_a_shared_image_can_be_erased_from_either_batch(site, twice, which):
    site.client("admin").delete(f"/api/v1/batches/{twice[which].pk}/?shared=erase")
    site.work()
    assert names_left() == [f"{2 - which}/own"] and Image.objects.kept().count() == 1


def test_two_batches_that_are_erased_together_leave_nothing(site, twice):
    for batch in twice:
        start_erasing_batch(None, batch, "keep")
    site.work()
    assert not Image.objects.kept().exists()


def test_an_erasure_that_an_earlier_version_queued_still_runs(site, twice):
    enqueue("erase", {"batch": twice[1].pk})
    site.work()
    assert names_left() == ["1/both", "1/own"]


def test_removing_the_demo_while_it_is_drawn_leaves_no_image(site, monkeypatch):
    batch, save = demo.start_demo(site.user("admin")), files.save_image

    def remove_meanwhile(*arguments):
        save(*arguments)
        if Image.objects.exists():
            erase_batch_job(start_erasing_batch(None, batch))

    monkeypatch.setattr(files, "save_image", remove_meanwhile)
    site.work()
    assert Image.objects.count() == 1 and not Image.objects.kept().exists()
    assert not names_left() and not list(files.names_in("images"))


def test_files_of_an_interrupted_reception_go_when_the_image_is_erased(site, monkeypatch, tmp_path):
    (path := tmp_path / "a").write_bytes(dicom("P1"))
    batch = batches.open_batch(Batch.Origin.RECEIVER, None)
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(stages, "_record", fail)
        stages.ingest_now(batches.new_source("first try", batch=batch), path)
    stages.ingest_now(batches.new_source("second try", batch=batch), path)
    assert len(list(files.names_in("images"))) == 2 * len(files.PARTS)
    call_command("erase", patient="P1")
    assert not list(files.names_in(""))


def test_files_that_an_interrupted_import_had_stored_go_with_its_batch(site, monkeypatch):
    batch = batches.open_batch(Batch.Origin.UPLOAD, None)
    batches.add_upload(batch, SimpleUploadedFile("a", dicom("P1")))

    monkeypatch.setattr(stages, "_record", fail)
    run_next(Job.objects.filter(kind="ingest"))
    assert list(files.names_in("images"))
    start_erasing_batch(None, batch)
    site.work()
    assert not list(files.names_in(""))
