"""What a version that screened only the shown picture has left behind."""

import io
import shutil
import zipfile
from importlib import import_module
from pathlib import Path

import pytest
from django.apps import apps

import tests
from coding.exports.export import ExportRequest
from coding.exports.jobs import start_export
from coding.imaging.phantoms import CODES
from coding.models import Flag, Image
from coding.privacy import screening
from coding.privacy.erasing import erase_images
from tests.hidden_names import HIDING_PLACES, writing
from tests.keeping import exported, stored

MIGRATION = import_module("coding.migrations.0010_screen_again")


def test_images_are_screened_again_and_waiting_pictures_are_withdrawn(site):
    plain, flagged, erased = site.add()
    hiding = site.upload({"a": HIDING_PLACES["under a shutter"](writing())}, f"a,{CODES[0]}").images.get()
    Image.objects.update(screened=True)  # By the old screening, by Clear, or by a blackout.
    screening.raise_flag(site.user("reader"), flagged)
    erase_images(None, Image.objects.filter(pk=erased.pk))
    site.work()
    pictures, table = (start_export(site.user("reviewer"), ExportRequest(format)) for format in ("dicom", "csv"))
    site.work()

    MIGRATION.screen_again(apps, None)

    assert set(screening.unscreened()) == {plain, flagged, hiding}
    reviewer = site.client("reviewer")
    assert reviewer.get(f"/api/v1/exports/{pictures.pk}/file/").status_code == 410
    assert not stored(pictures.arguments["name"]).exists()
    assert reviewer.get(f"/api/v1/exports/{table.pk}/file/").getvalue().startswith(b"image_id")
    names = zipfile.ZipFile(io.BytesIO(exported("dicom"))).namelist()
    assert [name.split("/")[1] for name in names if name.endswith(".dcm")] == [f"{plain.pk}.dcm"]
    assert dict(Image.objects.exclude(flag="").values_list("pk", "flag")) == {
        flagged.pk: Flag.READER,
        hiding.pk: Flag.TEXT,
    }


@pytest.mark.slow
def test_the_first_versions_data_folder_opens_with_every_image_waiting_to_be_screened(embedded):
    shutil.copytree(Path(tests.__path__[0]) / "stored/1/data", embedded.data)
    embedded.run("verify")
    assert embedded.python("print(*Image.objects.kept().values_list('screened', flat=True))").split() == ["False"] * 9
