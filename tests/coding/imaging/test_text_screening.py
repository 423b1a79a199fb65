import logging

import numpy as np
import pytest
from PIL import Image, ImageFont

from coding.imaging import text_screening
from coding.imaging.phantoms import CODES, draw
from coding.imaging.prepare import prepare
from coding.imaging.text_screening import find_text
from coding.imaging.usual_labels import unexplained
from testbed.drawn_text import Case, covers, partly_blacked_out, stencil
from tests.coding.imaging.sample_files import pydicom_sample


def knee_with(text, turn="upright", long_side=640, size=18, font=None):
    image = Image.fromarray(draw("1111-120-942-700", 0, long_side))
    mask, ink = stencil(text, font or ImageFont.load_default(size), turn), Image.new("L", image.size)
    ink.paste(mask, (6, image.height - mask.height - 6))
    image.paste(255, mask=ink)
    return np.asarray(image), np.asarray(ink) > 64


def dejavu(size, layout=None):
    try:
        return ImageFont.truetype("DejaVuSans.ttf", size, layout_engine=layout)
    except OSError:
        pytest.skip("the DejaVu fonts are not installed")


def chest_with_faint(text, levels, long_side):
    grey = draw(next(code for code in CODES if code.split("-")[2] == "500"), 0, long_side).astype(float)
    mask, ink = stencil(text, ImageFont.load_default(long_side // 36), "upright"), Image.new("L", grey.shape[::-1])
    ink.paste(mask, (ink.width // 4, ink.height // 2))
    return (grey + np.asarray(ink) / 255 * levels).round().clip(0, 255).astype(np.uint8), np.asarray(ink) > 64


@pytest.mark.parametrize("turn", ["upright", "sideways", "upside down", "mirrored"])
def test_a_name_is_boxed_and_a_label_is_not_whichever_way_up(turn):
    picture, ink = knee_with("SMITH 12.03.1961", turn)
    assert covers(find_text(picture), ink)
    assert find_text(knee_with("AP SUPINE", turn)[0]) == []


def test_dark_text_is_found_and_the_side_marker_stays_visible():
    picture, ink = knee_with("Taylor")
    boxes = find_text(255 - picture)
    assert covers(boxes, ink)
    assert all(0 <= left < right < 0.5 < top < bottom <= 1 for left, top, right, bottom in boxes)


def test_small_text_in_the_corner_of_a_large_picture_is_found():
    picture, ink = knee_with("ID 4471902", long_side=2400, size=24)
    assert covers(find_text(picture), ink)


@pytest.mark.parametrize("turn", ["upright", "sideways"])
@pytest.mark.parametrize("name", ["فاطمة خالد", "منصور", "عبدالله علي", "כהן דוד", "Дмитрий", "Γεωργίου"])
def test_a_name_in_another_script_is_boxed(name, turn):
    picture, ink = knee_with(name, turn, font=dejavu(20))
    assert covers(find_text(picture), ink)


def test_arabic_from_a_device_that_cannot_join_its_letters_is_boxed():
    picture, ink = knee_with("يوسف خالد", font=dejavu(20, ImageFont.Layout.BASIC))
    assert covers(find_text(picture), ink)


@pytest.mark.parametrize("long_side", [512, 2048])
@pytest.mark.parametrize("levels", [20, -20, 12])
def test_a_faint_name_over_the_lung_is_boxed(levels, long_side):
    picture, ink = chest_with_faint("HOLLOWOOD, J.", levels, long_side)
    assert covers(find_text(picture), ink)


@pytest.mark.parametrize("share", [0.3, 0.42, 0.5])
@pytest.mark.parametrize("levels", [40, 200])
def test_the_rest_of_a_name_beside_a_black_box_is_boxed(levels, share):
    rest = partly_blacked_out(Case(*chest_with_faint("HOLLOWOOD", levels, 640), ()), share)
    assert covers(find_text(rest.picture), rest.ink)


@pytest.mark.parametrize("height, width", [(4, 300), (10, 200), (16, 90), (24, 160), (30, 400), (200, 14), (60, 60)])
@pytest.mark.parametrize("boxes", [1, 3])
def test_black_boxes_are_not_text(height, width, boxes):
    picture = chest_with_faint("L", 0, 640)[0]
    for step in range(boxes):
        top, left = 200 + step * (min(height, 30) + 6), 100 + step * 20
        picture[top : top + height, left : left + width] = 0
    assert find_text(picture) == []


@pytest.mark.parametrize("seed", range(6))
def test_a_row_of_teeth_is_not_text(seed):
    assert find_text(draw("1111-120-200-700", seed)) == []


def test_initials_beside_a_name_are_boxed_with_it():
    image = Image.fromarray(knee_with("Richardson")[0])
    initials, ink = stencil("JK", ImageFont.load_default(18), "upright"), Image.new("L", image.size)
    ink.paste(initials, (6, image.height - 70))
    image.paste(255, mask=ink)
    assert covers(find_text(np.asarray(image)), np.asarray(ink) > 64)


def test_a_page_of_text_is_flagged_without_being_read(monkeypatch):
    monkeypatch.setattr(text_screening, "MAX_LINES_READ", 1)
    assert len(find_text(knee_with("PORTABLE")[0])) >= 2


def test_what_was_read_is_neither_logged_nor_printed(caplog, capfd):
    with caplog.at_level(logging.DEBUG):
        assert find_text(knee_with("Schmidt")[0])
    assert "schmidt" not in (caplog.text + "".join(capfd.readouterr())).lower()


@pytest.mark.parametrize("code", CODES)
def test_phantoms_are_not_flagged(code):
    assert find_text(draw(code, 1)) == []


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (1, 3000), (3000, 2), (40, 40)])
def test_noise_of_any_shape_is_not_text(shape):
    assert find_text(np.random.default_rng(0).integers(0, 256, shape, np.uint8)) == []


@pytest.mark.parametrize(
    "text",
    ["L", "R a.p.", "APSUPINE", "PORTABIE", "120kVp 3,2 mAs", "kV: 70", "schräg", "1at", "R1at", "ob1ique", "EM PÉ"],
)
def test_usual_labels_are_explained(text):
    assert unexplained(text) == 0


@pytest.mark.parametrize(
    "text", ["LEE", "Wright", "PAPE", "Porter", "Reed", "AP Smith", "03.04.61", "4471902 mm", "1961", "山田", "Иванов"]
)
def test_names_numbers_and_dates_are_not(text):
    assert unexplained(text) >= 3


@pytest.mark.parametrize("name", ["examples_palette.dcm", "examples_jpeg2k.dcm"])
def test_text_that_a_real_device_burned_in_is_flagged(name):
    assert find_text(prepare(pydicom_sample(name), None).picture)
