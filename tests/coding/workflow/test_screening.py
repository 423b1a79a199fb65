import io

import numpy as np
import PIL.Image
import pytest
from PIL import ImageDraw, ImageFont

from coding import files
from coding.errors import Conflict, Refused
from coding.models import Flag, Vector
from coding.workflow import screening
from tests.dicom_factory import make_dicom
from tests.sites import drawn

CODE, PLAIN = next(iter(drawn().items()))


def with_name():
    picture = PIL.Image.open(io.BytesIO(PLAIN)).convert("L")
    ImageDraw.Draw(picture).text((20, 12), "ZEBROWOOD 1961-02-03", fill=255, font=ImageFont.load_default(22))
    png = io.BytesIO()
    picture.save(png, "PNG")
    return png.getvalue()


@pytest.fixture
def named(site):
    return site.upload({"named.png": with_name()}, f"named,{CODE}").images.get()


def test_idle_workers_flag_a_name_and_leave_a_plain_image(site, named):
    plain = site.upload({"plain.png": PLAIN}).images.get()
    site.idle()
    named.refresh_from_db()
    plain.refresh_from_db()
    assert (named.flag, plain.flag, plain.screened) == (Flag.TEXT, "", True)
    assert named.text_boxes


def test_an_image_is_screened_before_a_client_gets_it(site, named):
    client = site.client("client")
    assert client.get(f"/api/v1/images/{named.pk}/preview/").status_code == 403
    assert client.get("/api/v1/images/").json()["results"] == []
    assert client.post("/api/v1/similar/", {"file": io.BytesIO(PLAIN)}).json()["neighbours"] == []
    assert site.client("reader").get(f"/api/v1/images/{named.pk}/preview/").status_code == 200
    screening.clear_flag(site.user("reviewer"), named)
    assert client.get(f"/api/v1/images/{named.pk}/thumbnail/").status_code == 200


def test_the_header_or_any_reader_can_raise_the_flag(site):
    declared = site.upload({"d": make_dicom(np.eye(32, dtype=np.uint16), BurnedInAnnotation="YES")}).images.get()
    [seen] = site.add([CODE])
    screening.raise_flag(site.user("reader"), seen)
    seen.refresh_from_db()
    assert (declared.flag, seen.flag) == (Flag.HEADER, Flag.READER)
    assert not screening.may_leave(declared)


def test_blacking_out_changes_the_copy_its_pictures_and_its_vector(site, named):
    screening.screen(named)
    stem, vector, thumbnail = (
        named.stem,
        bytes(Vector.objects.get().values),
        files.read_picture(named.stem, "thumbnail"),
    )
    with pytest.raises(Refused):
        screening.black_out(site.user("reviewer"), named, [(0.5, 0, 0.2, 1)])
    screening.black_out(site.user("reviewer"), named, named.text_boxes)
    with pytest.raises(Conflict):
        screening.black_out(site.user("reviewer"), named, named.text_boxes)
    site.work()
    named.refresh_from_db()
    assert named.flag == ""
    assert sorted(files.names_in("images")) == sorted(files.name_of(named.stem, part) for part in files.PARTS)
    assert named.stem != stem
    assert bytes(Vector.objects.get().values) != vector
    assert files.read_picture(named.stem, "thumbnail") != thumbnail
    with files.open_scan(named.stem) as scan:
        assert scan.picture()[16:32, 22:240].max() == 0
