import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from coding.ledger.decisions import Choice, decide
from coding.models import Decision, Image
from coding.privacy.erasing import erase_images
from testbed.deployments import wait_until
from tests.station import sign_in

pytestmark = pytest.mark.slow

KNEE, OTHER_KNEE, CHEST, SKULL = "1111-120-942-700", "1111-120-943-700", "1113-110-500-000", "1111-120-200-700"
SAVES = "**/code/"


def test_a_code_just_saved_counts_for_the_next_image_which_does_not_wait_for_it(site, sit_down):
    site.add([CHEST])
    first, second = site.add([SKULL], each=2, coded=False)
    station = sit_down(prepare=lambda page: page.clock.install())
    page, held = station.page, []
    station.current()
    page.route(SAVES, lambda route: held.append(route))
    station.press("e", *SKULL, "Enter")
    station.ready(second)
    station.has_code(CHEST)

    # The reader has had time to read the old suggestion, and presses Enter just as the new one replaces it.
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 1)
    held[0].continue_()
    station.has_code(SKULL)
    station.press("Enter")
    station.shows("#status", "have just changed")
    page.clock.resume()
    page.unroute(SAVES)
    assert (station.current(), station.neighbours()[0]) == (second.pk, first.pk)
    assert not Decision.objects.filter(image=second).exists()
    assert station.decide("Enter").code == SKULL


def test_a_new_result_leaves_the_readers_own_changes_alone(site, sit_down):
    site.add([CHEST])
    _, second = site.add([SKULL], each=2, coded=False)
    station, held = sit_down(), []
    station.current()
    station.page.route(SAVES, lambda route: held.append(route), times=1)
    station.press("e", *SKULL, "Enter")
    station.ready(second)
    station.has_code(CHEST)
    station.press(*"d210")
    held[0].continue_()
    assert station.decide("Enter").code == "1113-210-500-000"


def test_an_image_whose_picture_fails_cannot_be_coded_until_it_shows(site, sit_down):
    site.add([KNEE])
    [image] = site.add([KNEE], coded=False)
    station = sit_down(prepare=lambda page: page.route("**/preview/", lambda route: route.fulfill(status=500)))
    station.shows("#alerts", f"Image {image.pk} cannot be shown")
    expect(station.page.locator("main")).to_have_attribute("data-current-image", "")
    station.ready(image)
    station.press("1")
    station.shows("#status", "could not be loaded")
    station.page.unroute("**/preview/")
    expect(station.page.locator("main")).to_have_attribute("data-current-image", str(image.pk))
    assert not Decision.objects.filter(image=image).exists()
    assert station.decide("Enter").code == KNEE
    station.forgive_failed_requests()


def test_failed_saves_show_at_once_and_survive_a_reload(site, sit_down):
    site.add([KNEE])
    first, second, third = site.add([KNEE], each=3, coded=False)
    station = sit_down()
    station.current()
    station.page.route(SAVES, lambda route: route.fulfill(status=503, body="down"))
    station.press("Enter")
    station.shows("#alerts", "1 decision not saved yet")
    station.ready(second)
    station.press("e", *CHEST, "Enter")
    station.shows("#alerts", "2 decisions not saved yet")
    station.page.reload()
    station.shows("#alerts", "2 decisions not saved yet")
    station.page.unroute(SAVES)
    assert station.current() == third.pk
    assert [station.decision_on(image.pk).code for image in (first, second)] == [KNEE, CHEST]
    expect(station.page.locator("#alerts")).to_be_empty()
    station.forgive_failed_requests()


def test_a_save_whose_answer_is_lost_is_stored_once(site, sit_down):
    site.add([KNEE])
    first, second = site.add([KNEE], each=2, coded=False)
    station = sit_down()
    station.current()
    station.page.route(SAVES, lambda route: (route.fetch(), route.abort()), times=1)
    station.press("Enter")
    assert station.current(first.pk) == second.pk
    assert Decision.objects.filter(image=first).count() == 1
    expect(station.page.locator("#alerts")).to_be_empty()
    station.forgive_failed_requests()


def test_a_decision_outlives_an_expired_sign_in_and_is_never_saved_in_another_name(site, sit_down):
    site.add([KNEE])
    first, second = site.add([KNEE], each=2, coded=False)
    station = sit_down()
    page = station.page
    station.current()
    Session.objects.all().delete()
    station.press("Enter")
    station.shows("#alerts", "You are no longer signed in")

    other_tab = page.context.new_page()
    other_tab.goto("/accounts/login/?next=/accounts/password/")
    with page.expect_response("**/queue/reader/"):
        sign_in(other_tab, site.user("reader", "second-reader").username)
    other_tab.close()
    page.get_by_role("link", name="Sign in again").click()
    assert not Decision.objects.filter(image=first).exists()
    sign_in(page, "reader")
    assert station.current() == second.pk
    assert station.decision_on(first.pk).reader.username == "reader"
    station.forgive_failed_requests()


@pytest.mark.parametrize(("button", "final"), [("Keep theirs", OTHER_KNEE), ("Save mine instead", KNEE)])
def test_a_conflict_shows_both_codes_until_the_reader_chooses(site, sit_down, button, final):
    first, _ = site.add([KNEE], each=2, coded=False)
    station = sit_down()
    station.current()
    decide(site.user("reader", "second-reader"), [Choice(first.pk, OTHER_KNEE)])
    station.press("e", *KNEE, "Enter")
    station.shows("#alerts", "Theirs: right knee")
    station.page.reload()
    for text in ("Theirs: right knee", OTHER_KNEE, "Yours: left knee", KNEE):
        station.shows("#alerts", text)
    station.page.get_by_role("button", name=button).press("Enter")
    wait_until(lambda: Image.objects.get(pk=first.pk).code == final, 30)
    station.page.reload()
    station.current()
    expect(station.page.locator("#alerts")).to_be_empty()
    station.forgive_failed_requests()


def test_two_readers_see_different_images_and_an_erased_one_stops_no_one(site, sit_down):
    images = site.add([KNEE, SKULL, CHEST], coded=False)
    one = sit_down()
    assert one.current() == images[0].pk
    assert sit_down(name="second-reader").current() == images[2].pk
    erase_images(None, Image.objects.filter(pk=images[0].pk))
    one.press("e", *KNEE, "Enter")
    one.shows("#status", "has been erased")
    assert one.current() == images[1].pk
    one.forgive_failed_requests()
