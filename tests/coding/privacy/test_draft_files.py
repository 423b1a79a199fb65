"""No interruption leaves a file of an image that its erasure misses."""

import pytest
from django.core.files.storage import default_storage
from django.db import OperationalError
from django.utils import timezone

from coding.errors import Conflict
from coding.imaging.phantoms import CODES
from coding.imaging.stored import StoredScan
from coding.models import Image, Job
from coding.operations.verifying import verify
from coding.privacy import screening
from coding.privacy.erasing import erase_images
from coding.storage import files
from tests.keeping import unwatched

pytestmark = pytest.mark.also_scaled

BOX = [(0, 0, 0.3, 0.1)]


@pytest.fixture
def image(site):
    return site.add(CODES[:1])[0]


def erase_all(site):
    erase_images(None, Image.objects.all())
    site.work()


def time_passes(site):
    Job.objects.update(not_before=timezone.now())
    site.work()


def stored_stems():
    return {name.rpartition("/")[2].partition(".")[0] for name in files.names_in("images")}


def after(patch, owner, name, event):
    original = getattr(owner, name)

    def followed(*arguments):
        result = original(*arguments)
        event()
        return result

    patch.setattr(owner, name, followed)


def lose_the_database():
    raise OperationalError("the database system is shutting down")


@pytest.fixture
def interrupted(site, image):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(OperationalError):
        after(patch, files, "save_image", lose_the_database)
        screening.black_out(site.user("reviewer"), image, BOX)
    assert len(stored_stems()) == 2
    return image


def test_erasing_deletes_the_files_of_an_interrupted_blackout(site, interrupted):
    erase_all(site)
    assert stored_stems() == set()


def test_the_next_blackout_deletes_them(site, interrupted):
    screening.black_out(site.user("reviewer"), interrupted, BOX)
    site.work()
    assert stored_stems() == {Image.objects.get().stem}


def test_workers_delete_them_by_themselves(site, interrupted):
    time_passes(site)
    assert stored_stems() == {interrupted.stem}


def test_a_blackout_whose_files_were_given_up_changes_nothing(site, image, monkeypatch):
    after(monkeypatch, files, "save_image", lambda: time_passes(site))
    with pytest.raises(Conflict):
        screening.black_out(site.user("reviewer"), image, BOX)
    assert stored_stems() == {image.stem} == {Image.objects.get().stem}


def test_a_blackout_that_an_erasure_overtakes_leaves_nothing(site, image, monkeypatch):
    after(monkeypatch, StoredScan, "pictures", lambda: erase_all(site))
    with pytest.raises(Conflict):
        screening.black_out(site.user("reviewer"), image, BOX)
    site.work()
    assert stored_stems() == set()


def test_a_picture_that_is_drawn_again_during_an_erasure_is_not_left(site, image, monkeypatch):
    default_storage.delete(files.name_of(image.stem, "preview"))
    after(monkeypatch, StoredScan, "pictures", lambda: erase_all(site))
    files.read_picture(image.stem, "preview")
    assert stored_stems() == set()


def test_a_picture_that_an_interrupted_check_mended_during_an_erasure_is_not_left(site, image):
    default_storage.delete(files.name_of(image.stem, "preview"))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(OperationalError):
        after(patch, StoredScan, "pictures", lambda: erase_all(site))
        after(patch, default_storage, "save", lose_the_database)
        list(verify(unwatched))
    time_passes(site)
    assert stored_stems() == set()
