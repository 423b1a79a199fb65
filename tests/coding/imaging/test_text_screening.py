import logging

import numpy as np
import pytest
from PIL import Image, ImageFont

from benchmarks.burned_in_text import covers, stencil
from coding.imaging import text_screening
from coding.imaging.phantoms import CODES, draw
from coding.imaging.prepare import prepare
from coding.imaging.text_screening import find_text
from coding.imaging.usual_labels import unexplained
from tests.shared_data import DATA


def knee_with(text, turn="upright", long_side=640, size=18):
    image = Image.fromarray(draw("1111-120-942-700", 0, long_side))
    mask, ink = stencil(text, ImageFont.load_default(size), turn), Image.new("L", image.size)
    ink.paste(mask, (6, image.height - mask.height - 6))
    image.paste(255, mask=ink)
    return np.asarray(image), np.asarray(ink) > 64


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


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["syn_burned_in_name.dcm", "GREYSCALE_IMAGE.dcm"])
def test_the_sample_files_with_burned_in_text_are_flagged(name):
    assert find_text(prepare(DATA / "dicom" / "files" / name, None).picture)
