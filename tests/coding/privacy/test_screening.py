import io
import zipfile

import numpy as np
import PIL.Image
import pytest
from PIL import ImageDraw, ImageFont
from pydicom import dcmread

from coding.errors import Conflict, Refused
from coding.exports.pictures import why_withheld
from coding.models import Flag, Image, Vector
from coding.privacy import screening
from coding.privacy.erasing import erase_images
from coding.storage import files
from testbed.dicom_factory import make_dicom
from tests.hidden_names import HIDING_PLACES, NAME_AREA, SIDE, on_frame, writing
from tests.keeping import exported, stored
from tests.readings import post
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


def screening_of(client, image):
    return client.get(f"/api/v1/images/{image.pk}/screening/").json()


def exported_dicoms():
    archive = zipfile.ZipFile(io.BytesIO(exported("dicom")))
    return [dcmread(archive.open(name)) for name in archive.namelist() if name.endswith(".dcm")]


@pytest.mark.parametrize("place", ["under a shutter", "below the window", "frame 2 of 5", "a red of equal luma"])
def test_a_hidden_name_leaves_nowhere_until_a_reviewer_has_seen_it_and_blacked_it_out(site, place):
    image = site.upload({"a.dcm": HIDING_PLACES[place](writing())}, f"a.dcm,{CODE}").images.get()
    assert exported_dicoms() == []
    assert site.client("client").get(f"/api/v1/images/{image.pk}/preview/").status_code == 404

    reviewer = site.client("reviewer")
    [found] = reviewer.get("/api/v1/flagged/").json()["results"]
    picture = PIL.Image.open(io.BytesIO(reviewer.get(found["text_views"][0]["picture"]).content))
    assert abs(np.corrcoef(np.asarray(picture)[NAME_AREA].ravel(), writing()[NAME_AREA].ravel())[0, 1]) > 0.9

    assert post(reviewer, f"images/{image.pk}/black-out/", {"boxes": found["text_boxes"]}).status_code == 204
    [left] = exported_dicoms()
    frames = left.pixel_array.reshape(image.frames, SIDE, SIDE, -1)
    assert all(len(np.unique(frame[writing() > 0], axis=0)) == 1 for frame in frames)


def test_a_box_that_misses_part_of_the_name_keeps_the_flag(site, named):
    reviewer, address = site.client("reviewer"), f"images/{named.pk}/black-out/"
    assert not named.screened
    post(reviewer, address, {"boxes": [[0, 0, 75 / named.columns, 0.15]]})
    rest = screening_of(reviewer, named)
    assert (rest["flag"], exported_dicoms()) == (Flag.TEXT, [])
    post(reviewer, address, {"boxes": rest["text_boxes"]})
    assert (screening_of(reviewer, named)["flag"], len(exported_dicoms())) == ("", 1)


def test_clearing_an_unscreened_image_screens_it_and_shows_what_is_found(site):
    content = {name: HIDING_PLACES["under a shutter"](writing(text)) for name, text in (("a", "ZEBROWOOD"), ("b", ""))}
    named, plain = site.upload(content, f"a,{CODE}\nb,{CODE}").images.order_by("pk")
    reviewer = site.client("reviewer")
    for image, status in ((named, 409), (plain, 204)):
        screening.raise_flag(site.user("reader"), image)
        assert reviewer.post(f"/api/v1/images/{image.pk}/clear-flag/").status_code == status
    assert len(exported_dicoms()) == 1

    address, boxes = f"images/{named.pk}/clear-flag/", screening_of(reviewer, named)["text_boxes"]
    assert post(reviewer, address, {"saw_boxes": []}).status_code == 409  # From a page that is out of date.
    for _ in range(2):
        assert post(reviewer, address, {"saw_boxes": boxes}).status_code == 204
    assert len(exported_dicoms()) == 2


def test_a_copy_that_could_not_be_read_is_screened_once_it_is_back(site, named):
    scan, reviewer = stored(files.name_of(named.stem, "scan")), site.client("reviewer")
    content = scan.read_bytes()
    scan.unlink()
    site.idle()
    assert screening_of(reviewer, named)["flag"] == Flag.UNREADABLE
    for action, body in (("clear-flag", {}), ("black-out", {"boxes": [[0, 0, 1, 1]]})):
        assert "cannot be read" in post(reviewer, f"images/{named.pk}/{action}/", body).json()["detail"]
    scan.write_bytes(content)
    assert "has found text" in post(reviewer, f"images/{named.pk}/clear-flag/", {}).json()["detail"]
    assert exported_dicoms() == []


def test_a_view_or_frame_that_does_not_exist_is_not_found(site, named):
    for address in ("0/views/infrared", "1/views/shown"):
        assert site.client("reviewer").get(f"/api/v1/images/{named.pk}/frames/{address}/").status_code == 404


def test_an_image_that_is_erased_while_it_is_screened_does_not_leave(site, named):
    erase_images(None, Image.objects.all())
    assert why_withheld(named) == "erased"


def test_a_client_gets_no_picture_of_a_named_image_from_the_search_page(site, named):
    [plain] = site.add([CODE])
    for asked in ({"image": named.pk}, {"image": plain.pk, "warp": named.pk}):
        Image.objects.filter(pk=named.pk).update(screened=False, flag="")
        page = site.client("client").post("/search/", asked).content.decode()
        assert "may show a name" in page and "data:image" not in page


@pytest.mark.parametrize(("frame", "status"), [(10, 403), (3, 200)])
def test_a_client_waits_only_for_the_frame_it_gets_of_a_long_loop(site, frame, status):
    image = site.upload({"a": on_frame(writing(), frame, 20)}, f"a,{CODE}").images.get()
    assert site.client("client").get(f"/api/v1/images/{image.pk}/preview/").status_code == status
    assert list(screening.unscreened()) == [image]
    assert exported_dicoms() == []
