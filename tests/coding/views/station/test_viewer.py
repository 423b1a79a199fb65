import numpy as np
import pytest
from playwright.sync_api import expect

from coding.models import Image
from coding.storage import files
from testbed.dicom_factory import make_dicom

pytestmark = pytest.mark.slow

READOUT = "#main-pane [data-readout]"

# Grey levels at fractions of the pane, once what is due has been drawn.
_GREYS = """async (places) => {
  await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
  const canvas = document.querySelector("#main-pane canvas");
  const context = canvas.getContext("2d");
  return places.map(([x, y]) => context.getImageData(x * canvas.width, y * canvas.height, 1, 1).data[0]);
}"""
QUARTERS = [(0.3, 0.3), (0.7, 0.3), (0.3, 0.7), (0.7, 0.7)]


def greys(station, places=QUARTERS):
    return station.page.evaluate(_GREYS, places)


def quarters(values, side):
    return np.kron(np.reshape(values, (2, 2)), np.ones((side // 2, side // 2))).astype(np.uint16)


def test_windows_work_on_the_full_depth_which_is_fetched_only_when_asked_for(site, sit_down):
    # In the default window, and so in the preview, the last three are one white.
    tags = {"WindowCenter": [500, 40002.5], "WindowWidth": [1000, 4], "BodyPartExamined": "KNEE"}
    image = site.upload({"a.dcm": make_dicom(quarters([250, 40001, 40002, 40003], 1500), **tags)}).images.get()
    stored = files.read_picture(image.stem, "scan")
    asked = []
    station = sit_down(prepare=lambda page: page.on("request", lambda request: asked.append(request.url)))
    station.current()
    station.shows("#header", "PartKNEE")
    assert greys(station) == pytest.approx([64, 255, 255, 255], abs=2)
    station.press("r")
    assert greys(station) == pytest.approx([255, 64, 255, 255], abs=2)
    station.press("v", "+")
    greys(station)
    assert not [url for url in asked if "/frames/" in url]

    station.press("v", "w")
    station.shows(READOUT, "Window 2 of the file")
    assert greys(station) == [0, 32, 96, 159]
    station.press("i")
    assert greys(station) == [255, 223, 159, 96]
    station.press("v", "ArrowDown")
    station.shows(READOUT, "W 999 L 559")
    assert greys(station)[0] == 49
    station.page.mouse.move(300, 300)
    station.page.mouse.down()
    station.page.mouse.move(300, 240)
    station.page.mouse.up()
    assert greys(station)[0] == 100

    station.press("v", "z")
    station.shows(READOUT, "100%")
    station.press(*["Shift+ArrowLeft"] * 9, *["Shift+ArrowUp"] * 9)
    assert greys(station) == [64] * 4
    assert len([url for url in asked if "/frames/" in url]) == 1
    assert files.read_picture(Image.objects.get().stem, "scan") == stored


def test_frames_keep_the_previews_look_with_inversion_and_shutters(site, sit_down):
    frames = np.stack([quarters([value] * 4, 64) for value in (0, 400, 800)])
    tags = {"WindowCenter": 500, "WindowWidth": 1000, "PhotometricInterpretation": "MONOCHROME1"}
    shutter = {"ShutterShape": "RECTANGULAR", "ShutterLeftVerticalEdge": 33, "ShutterRightVerticalEdge": 64}
    shutter |= {"ShutterUpperHorizontalEdge": 1, "ShutterLowerHorizontalEdge": 64}
    site.upload({"a.dcm": make_dicom(frames, **tags, **shutter)})
    station = sit_down()
    station.current()
    assert greys(station) == [0, 153, 0, 153]
    for key, number, grey in (("PageDown", 3, 51), ("PageUp", 2, 153), ("PageUp", 1, 255), ("PageUp", 1, 255)):
        station.press(key)
        station.shows(READOUT, f"frame {number} of 3")
        assert greys(station) == [0, grey, 0, grey]


def test_a_neighbour_is_shown_beside_the_image_until_the_next_one(site, sit_down):
    [reference] = site.add(["1111-120-942-700"])
    site.add(["1111-120-942-700"], each=2, coded=False)
    station = sit_down()
    station.current()
    station.press("c", "1")
    station.shows("#other-pane", f"Reference {reference.pk}: left knee")
    station.press("i")
    station.shows("#other-pane", "inverted")
    station.decide("Enter")
    expect(station.page.locator("#other-pane")).to_be_hidden()
    expect(station.page.locator(READOUT)).not_to_contain_text("inverted")
