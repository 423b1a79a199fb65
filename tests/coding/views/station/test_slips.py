"""Ordinary slips of the hand save no code that nobody chose, and undo takes back just the last thing."""

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from coding.ledger.decisions import Choice, decide
from coding.models import Batch, Decision, Image
from testbed.deployments import wait_until
from tests.station import sign_in

pytestmark = pytest.mark.slow

KNEE, OTHER_KNEE, CHEST, SKULL = "1111-120-942-700", "1111-120-943-700", "1113-110-500-000", "1111-120-200-700"

# The page itself presses the key, so that the gap is the same on a busy machine.
_PRESS_SOON_AFTER_THE_NEXT_IMAGE = """([key, gap]) => new MutationObserver((_, observer) => {
  observer.disconnect();
  const event = new KeyboardEvent("keydown", { key, bubbles: true });
  setTimeout(() => document.activeElement.dispatchEvent(event), gap);
  Object.defineProperty(event, "timeStamp", { value: performance.now() + gap });
}).observe(document.querySelector("main"), { attributeFilter: ["data-current-image"] })"""


def by_readers():
    return list(Decision.objects.filter(reader__role="reader").order_by("id").values_list("image", "kind"))


def test_no_key_decides_an_image_that_has_only_just_appeared(site, sit_down):
    site.add([KNEE])
    images = site.add([KNEE], each=4, coded=False)
    station = sit_down()
    for key, gap in (("Enter", 150), ("1", 80), ("s", 0)):
        image = station.current()
        station.page.evaluate(_PRESS_SOON_AFTER_THE_NEXT_IMAGE, [key, gap])
        station.press("Enter")
        assert station.current(image) == image + 1
    assert by_readers() == [(image.pk, "code") for image in images[:3]]


def test_typing_that_began_before_the_image_came_saves_nothing(site, sit_down):
    site.add([KNEE])
    [image], held = site.add([KNEE], coded=False), []

    def prepare(page):
        page.clock.install()
        page.route("**/preview/", lambda route: held.append(route))

    station = sit_down(prepare=prepare)
    station.shows("#order", "By arrival")
    station.page.clock.pause_at(station.page.evaluate("Date.now() / 1000") + 1)
    station.press("a")
    held[0].continue_()
    station.page.wait_for_selector("#neighbours li")
    station.page.clock.run_for(400)
    station.ready(image)
    station.press("1")
    station.shows("#status", "before the image was there")
    assert by_readers() == []


def test_comparing_and_editing_keep_the_digits_from_saving(site, sit_down):
    site.add([KNEE, CHEST, SKULL])
    first, _ = site.add([KNEE], each=2, coded=False)
    station = sit_down()
    station.current()
    neighbours, other = station.neighbours(), station.page.locator("#other-pane")
    station.press("i")
    for keys, place in (("c1", 0), ("c2", 1), ("3", 2)):
        station.press(*keys)
        station.shows("#other-pane", f"Reference {neighbours[place]}:")
        station.shows("#other-pane [data-readout]", "inverted")
    station.press("Escape")
    expect(other).to_be_hidden()

    station.press(*"a94", *"d230")
    station.has_code("1111-230-940-700")
    for key in "3j":
        station.press(key)
        station.shows("#status", "you have changed the code")
    saved = station.decide("Enter")
    assert (saved.code, saved.how, saved.adopted_from) == ("1111-230-940-700", "menus", None)
    assert by_readers() == [(first.pk, "code")]


def test_every_way_of_choosing_shows_and_saves_the_fixed_part(site, sit_down):
    site.add([CHEST])
    images = site.add([CHEST], each=4, coded=False)
    Batch.objects.filter(pk=images[0].batch_id).update(fixed="112*-***-***-***")
    station = sit_down()
    station.shows("#fixed", "fixed to 112*")
    assert station.decide("1").code == "1123-110-500-000"

    station.current()
    station.press("n", "1")
    station.has_code("1123-110-500-000")
    station.press(*"t111")
    station.shows("#status", "the technique is fixed to 112*")
    assert station.decide(*"21", "Enter").code == "1121-110-500-000"

    station.current()
    station.press("e", *KNEE, "Enter")
    station.shows("#guidance", "the technique is fixed to 112*")
    station.press("Escape", "Escape", *" chest")
    station.page.wait_for_selector("#found[data-text='chest']")
    found = station.codes("found")
    assert {code[:3] for code in found} == {"112"}
    assert station.decide("Enter").code == found[0]


def test_undo_never_reaches_past_the_last_thing_that_the_reader_did(site, sit_down):
    [reference] = site.add([KNEE])
    first, second, _ = site.add([KNEE], each=3, coded=False)
    station = sit_down()
    station.decide("Enter")
    station.current()

    station.press(*"a500", "u")
    station.has_code(KNEE)

    station.press("f", "Enter", "Enter")
    station.shows("#badges", "flagged")
    station.press("u")
    station.shows("#status", f"Undone: image {second.pk}, flagged")
    assert not Image.objects.exclude(flag="").exists()

    station.current()
    decide(site.user("reviewer"), [Choice(second.pk, OTHER_KNEE)])
    station.press("Enter")
    station.shows("#alerts", "Not saved")
    station.press("u")
    station.shows("#status", f"Back at image {second.pk}, which was not saved")
    expect(station.page.locator("#alerts")).to_be_empty()

    station.page.goto(f"/code/?image={reference.pk}")
    station.current()
    station.press("Enter")
    station.current(reference.pk)
    station.press("u")
    station.shows("#status", f"Back at image {reference.pk}, which kept its code")
    assert by_readers() == [(first.pk, "code")]
    station.forgive_failed_requests()


def test_an_undo_whose_answer_is_lost_takes_back_one_step(site, sit_down):
    site.add([KNEE])
    first, second, _ = site.add([KNEE], each=3, coded=False)
    station = sit_down()
    station.decide("Enter")
    station.decide("Enter")
    held = []
    station.page.route("**/undo/", lambda route: held.append(route), times=1)
    station.page.route("**/undo/", lambda route: (route.fetch(), route.abort()), times=1)
    station.press("u")
    station.shows("#alerts", "not confirmed yet")
    station.press("u")
    wait_until(lambda: station.page.evaluate("0") or held, 30)[0].continue_()
    station.shows("#status", f"Undone: image {second.pk}")
    assert station.current() == second.pk
    assert by_readers() == [(first.pk, "code"), (second.pk, "code"), (second.pk, "undo")]
    station.forgive_failed_requests()


def test_a_wrong_filter_and_an_expired_sign_in_lose_no_input(site, sit_down):
    site.add([KNEE])
    site.add([KNEE], coded=False)
    station = sit_down("order=unsure&modality=ot&region=elbow", size=(1280, 500))
    page = station.page
    station.shows("#queue-dialog .notice", "region: Choose from")
    expect(page.locator("#queue-dialog [name=modality]")).to_have_value("ot")
    expect(page.locator("#queue-dialog [name=order]")).to_have_value("unsure")
    page.fill("#queue-dialog [name=modality]", "")
    page.select_option("#queue-dialog [name=region]", "")
    page.get_by_role("button", name="Apply").click()
    station.current()

    station.press(*"d230")
    Session.objects.all().delete()
    station.press("w")
    station.shows("#status", "You are no longer signed in.")
    expect(page.locator("#status")).to_be_in_viewport(ratio=1)
    page.get_by_role("link", name="Sign in again").click()
    sign_in(page, "reader")
    station.has_code("1111-230-942-700")
    station.forgive_failed_requests()
