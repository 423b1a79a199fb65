"""A release import that is killed between storing an image's files and recording it leaves no file behind."""

import pytest
from django.utils import timezone

from coding.errors import Retry
from coding.models import Batch, Image, Job
from coding.privacy import new_images
from coding.privacy.erasing import erase_images, start_erasing_batch
from coding.releases.importing import import_release
from coding.storage import files
from tests.keeping import become_an_empty_site, exported, irma, quietly, release_of

pytestmark = pytest.mark.also_scaled


class Killed(BaseException):
    pass


def kill(*arguments):
    raise Killed


def stored_files():
    return set(files.names_in("images"))


def time_passes(site):
    Job.objects.update(not_before=timezone.now())
    site.work()


@pytest.fixture
def archive(site, tmp_path):
    site.add()
    (path := tmp_path / "release.zip").write_bytes(exported("release", release_of()))
    become_an_empty_site()
    return path


@pytest.fixture
def abandoned(archive):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(new_images, "record", kill)
        patch.setattr(new_images, "delete_unused_files", kill)  # A killed process cleans nothing up.
        import_release(None, archive, quietly)
    assert stored_files() and not Image.objects.exists()
    return archive


def test_erasing_its_batch_deletes_the_files(site, abandoned):
    start_erasing_batch(None, Batch.objects.get())
    site.work()
    assert not stored_files()


def test_workers_delete_the_files_by_themselves(site, abandoned):
    time_passes(site)
    assert not stored_files()


def test_erasing_the_images_of_a_second_try_deletes_the_files_of_the_first(site, abandoned):
    import_release(None, abandoned, quietly)
    erase_images(None, Image.objects.all())
    site.work()
    assert not stored_files()


def test_cleaning_up_after_the_first_try_spares_the_second(site, abandoned):
    import_release(None, abandoned, quietly)
    time_passes(site)
    assert len(stored_files()) == Image.objects.count() * len(files.PARTS) > 0
    assert irma("verify") == (0, [])


def test_no_image_is_recorded_whose_files_were_given_up(site, archive, monkeypatch):
    save = files.save_image
    monkeypatch.setattr(files, "save_image", lambda *arguments: (save(*arguments), time_passes(site)))
    with pytest.raises(Retry):
        import_release(None, archive, quietly)
    assert not Image.objects.exists() and not stored_files()
