import os
import sqlite3
from contextlib import closing

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command

from coding.imaging.phantoms import CODES
from coding.ingest import batches, stages
from coding.models import Batch, Image, Tally, Vector
from coding.operations import orphans, verifying
from coding.privacy import erasing
from coding.storage import files
from tests.keeping import HAND, irma, release_of, stored, unwatched
from tests.sites import drawn


@pytest.fixture(autouse=True)
def no_settling(monkeypatch):
    monkeypatch.setattr(orphans, "SETTLING_SECONDS", 0)


def faults(*options):
    status, found = irma("verify", *options)
    assert status == int(bool(found))
    return {(fault["kind"], fault["what"], fault["mended"]) for fault in found}


def file_of(image, part):
    return stored(files.name_of(image.stem, part))


def test_what_can_be_derived_is_mended_to_what_it_was(site):
    first, second, third = site.add()

    def derived():
        pictures = {path: path.read_bytes() for path in stored("images").glob("*/*")}
        return pictures, dict(Vector.objects.values_list("image", "values")), Tally.codes_in_use()

    before = derived()
    assert faults() == set()
    file_of(first, "preview").unlink()
    file_of(first, "thumbnail").write_bytes(file_of(second, "thumbnail").read_bytes())
    Vector.objects.filter(image=second).delete()
    Vector.objects.filter(image=third).update(values=b"short")
    Tally.objects.filter(code=first.code).update(images=5)
    assert faults() == {
        ("missing", f"the preview of image {first.pk}", True),
        ("altered", f"the thumbnail of image {first.pk}", True),
        ("missing", f"the vector of image {second.pk}", True),
        ("altered", f"the vector of image {third.pk}", True),
        ("wrong", f"the tally of {first.code} images, off by +4", True),
    }
    assert derived() == before and faults() == set()


def test_what_cannot_be_derived_is_reported_each_time(site):
    lost, altered, recoded = site.add()
    release_of().images.filter(image=lost).update(code=HAND)
    file_of(lost, "scan").unlink()
    with file_of(altered, "scan").open("r+b") as file:
        file.seek(500)
        file.write(b"flipped")
    recoded.decisions.update(code=HAND)
    batches.add_upload(batches.open_batch(Batch.Origin.UPLOAD, None), SimpleUploadedFile("new.png", b"waiting"))
    (upload,) = stored("incoming").iterdir()
    upload.unlink()
    expected = {
        ("missing", f"the stored copy of image {lost.pk}", False),
        ("altered", f"the stored copy of image {altered.pk}", False),
        ("wrong", f"the code or state of image {recoded.pk}, given its history", False),
        ("altered", "the release 'one'", False),
        ("missing", f"the waiting upload incoming/{upload.name}", False),
    }
    assert faults() == expected == faults()


def test_a_stale_upload_is_deleted_and_an_orphan_only_when_asked(site):
    site.add(CODES[:1])
    for name in ("images/abc/abc.scan", "incoming/old", "exports/derived"):
        stored(name).parent.mkdir(parents=True, exist_ok=True)
        stored(name).write_text("content")
    os.utime(stored("incoming/old"), (0, 0))
    assert faults() == {("orphaned", "the file images/abc/abc.scan", False), ("stale", "the file incoming/old", True)}
    assert faults("--delete-orphans") == {("orphaned", "the file images/abc/abc.scan", True)}
    assert faults() == set() and stored("exports/derived").exists()


def test_the_files_of_a_running_import_or_erasure_are_no_orphans(site, monkeypatch):
    record, seen = stages._record, []

    def verified_between_files_and_rows(arrivals):
        seen.append((len(list(stored("images").glob("*/*"))), faults("--delete-orphans")))
        record(arrivals)

    monkeypatch.setattr(stages, "_record", verified_between_files_and_rows)
    site.upload({"new.png": drawn(1)[CODES[0]]})
    assert seen == [(3, set())] and faults() == set()
    erasing.erase_images(None, Image.objects.all())
    assert faults() == set()


def test_an_image_erased_while_it_is_checked_is_neither_a_fault_nor_drawn_again(site, monkeypatch):
    site.add(CODES[:1])

    def erased_meanwhile(image, descriptor):
        erasing.erase_images(None, Image.objects.all())
        site.work()

    monkeypatch.setattr(verifying, "_fault_of_vector", erased_meanwhile)
    assert list(verifying.verify(unwatched)) == []
    assert list(stored("images").glob("*/*")) == []


def test_the_wrong_database_does_not_cost_a_site_its_images(site):
    (image,) = site.add(CODES[:1])
    call_command("flush", interactive=False, verbosity=0)
    with pytest.raises(CommandError, match="never held an image"):
        irma("verify", "--delete-orphans")
    assert file_of(image, "scan").exists()


@pytest.mark.slow
def test_a_damaged_database_file_is_reported_and_nothing_is_deleted_on_its_word(embedded):
    embedded.run("user", "bot", "--role", "client")
    (orphan := embedded.data / "files/orphan").parent.mkdir()
    orphan.touch()
    with closing(sqlite3.connect(path := embedded.data / "irma.sqlite3")) as database:
        ((start,),) = database.execute(
            "SELECT (rootpage - 1) * page_size FROM sqlite_master, pragma_page_size WHERE name = 'coding_user'"
        )
    with path.open("r+b") as file:
        file.seek(start)
        file.write(b"damaged" * 100)
    for command in (["verify", "--delete-orphans"], ["token", "bot"]):
        stopped = embedded.run(*command, check=False)
        assert stopped.returncode == 1 and stopped.stderr.endswith("damaged. Restore a backup.\n"), stopped.stderr
    assert orphan.exists()
