import numpy as np
import pytest

from coding.models import Flag, Image
from coding.storage import files
from testbed.dicom_factory import make_dicom
from tests.hidden_names import HIDING_PLACES, writing
from tests.readings import post


@pytest.fixture
def flagged(site):
    """Three bright pictures, twice as wide as high, each with one proposed box."""
    pixels = np.random.default_rng(0).integers(200, 255, (3, 100, 200), np.uint8)
    pixels[:, -1, -1] = 0
    site.upload({f"{n}.dcm": make_dicom(pixels[n]) for n in range(3)})
    Image.objects.update(flag=Flag.TEXT, screened=True, text_boxes=[[0.1, 0.1, 0.3, 0.2]])
    return list(Image.objects.order_by("pk"))


def black_part(image):
    """Left, top, right and bottom of what is black, as fractions."""
    image.refresh_from_db()
    with files.open_scan(image.stem) as scan:
        rows, columns = np.nonzero(scan.frame(0)[:-1] == 0)
    return [columns.min() / 200, rows.min() / 100, (columns.max() + 1) / 200, (rows.max() + 1) / 100]


def test_boxes_that_make_no_sense_change_nothing(site, flagged):
    client = site.client("reviewer")
    for boxes in ([], [[0.5, 0.5, 0.4, 0.6]], [[0, 0, 2, 1]], [[0, 0, 1]], [[0, 0, "nan", 1]]):
        assert post(client, f"images/{flagged[0].pk}/black-out/", {"boxes": boxes}).status_code == 400
    assert [row["text_boxes"] for row in client.get("/api/v1/flagged/").json()["results"]] == [
        [[0.1, 0.1, 0.3, 0.2]]
    ] * 3


@pytest.mark.slow
def test_a_reviewer_blacks_out_what_was_drawn_by_mouse_or_keyboard_and_clears_the_rest(
    site, flagged, live_server, open_page
):
    page = open_page(live_server.url, site.user("reviewer").username)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/review/flagged/")
    by_mouse, by_keys, harmless = (page.locator(f"[data-image='{image.pk}']") for image in flagged)

    by_mouse.locator(".box").hover()
    by_mouse.locator(".remove").click()
    by_mouse.get_by_role("button", name="Black out").click()
    by_mouse.get_by_text("Draw a box first.").wait_for()
    picture = by_mouse.locator("img").bounding_box()
    for step, (x, y) in zip((page.mouse.down, page.mouse.up), ((0.9, 0.8), (0.5, 0.4)), strict=True):
        page.mouse.move(picture["x"] + x * picture["width"], picture["y"] + y * picture["height"])
        step()

    by_keys.locator(".box").press("Delete")
    for key in ["Enter", *["ArrowDown"] * 10, *["Shift+ArrowRight"] * 5]:
        page.keyboard.press(key)

    for card in (by_mouse, by_keys):
        card.get_by_role("checkbox").check()
    page.get_by_role("button", name="Black out the selected").click()
    page.get_by_text("2 of 2 done.").wait_for()
    harmless.get_by_role("button", name="Clear").click()
    harmless.get_by_text("Cleared.").wait_for()

    assert black_part(flagged[0]) == pytest.approx([0.5, 0.4, 0.9, 0.8], abs=0.02)
    assert black_part(flagged[1]) == pytest.approx([0.05, 0.15, 0.5, 0.22], abs=0.02)
    assert Image.objects.get(pk=flagged[2].pk).stem == flagged[2].stem
    assert not Image.objects.exclude(flag="").exists()


@pytest.mark.slow
def test_the_card_shows_the_hidden_name_asks_before_clearing_and_stays_usable_while_text_remains(
    site, live_server, open_page
):
    image = site.upload({"a": HIDING_PLACES["under a shutter on frame 4 of 5"](writing())}).images.get()
    site.idle()
    page = open_page(live_server.url, site.user("reviewer").username)
    page.goto("/review/flagged/")
    card = page.locator(f"[data-image='{image.pk}']")
    assert card.locator("img").get_attribute("src").endswith("/frames/3/views/values/")
    assert card.locator("option").first.inner_text().startswith("Frame 4: All stored values")

    page.once("dialog", lambda dialog: dialog.dismiss())
    card.get_by_role("button", name="Clear").click()
    page.on("dialog", lambda dialog: dialog.accept())
    for _ in range(35):
        card.locator(".box").first.press("Shift+ArrowLeft")
    card.get_by_role("button", name="Black out").click()
    card.get_by_text("Text remains").wait_for()
    assert Image.objects.get().flag == Flag.TEXT

    card.get_by_role("button", name="Black out").click()
    card.get_by_text("Blacked out.").wait_for()
    assert Image.objects.get().flag == ""
    assert "/frames/3/views/values/" in card.locator("img").get_attribute("src")
