"""The screen follows the queue: batches for named readers, a second tab, and runs of automatic coding."""

import pytest
from playwright.sync_api import expect

from coding.ledger.recording import append, changing_references
from coding.models import AutocodingRun, Decision, Image
from coding.station.queue import give_batch
from tests.station import Station

pytestmark = pytest.mark.slow

KNEE, OTHER_KNEE = "1111-120-942-700", "1111-120-943-700"


def test_a_second_tab_gets_other_images_and_an_open_screen_gives_up_a_batch(site, sit_down):
    site.add([KNEE])
    first, *_ = site.add([KNEE], each=3, coded=False)
    one = sit_down()
    assert one.current() == first.pk
    two = Station(one.page.context.new_page())
    assert two.current() == first.pk + 2
    two.page.close()

    give_batch(first.batch, [site.user("reader", "second-reader")])
    one.press("Enter")
    one.shows("#finished", "for other readers")
    assert list(Decision.objects.filter(reader__role="reader").values_list("image", flat=True)) == [first.pk]


def test_the_screen_follows_a_run_from_teaching_to_its_end(site, sit_down):
    site.add([KNEE])
    taught, fetched_ahead, rest = site.add([KNEE], each=3, coded=False)
    run = AutocodingRun.objects.create(target=0.95)
    runs = AutocodingRun.objects.filter(pk=run.pk)
    station = sit_down(f"autocoding={run.pk}")
    station.shows("#order", f"Run {run.pk}: teaching")
    station.shows("#finished", "The run is choosing the next images")

    with station.page.expect_response(f"**/images/{fetched_ahead.pk}/similar/"):
        runs.update(ahead=[taught.pk, fetched_ahead.pk])
    assert (station.current(), station.codes("suggestions")[0]) == (taught.pk, KNEE)
    with station.page.expect_response(f"**/images/{fetched_ahead.pk}/similar/"):
        Image.objects.filter(pk=fetched_ahead.pk).update(frozen_by=run)
        runs.update(phase="checking")
        station.page.evaluate("dispatchEvent(new Event('focus'))")
    station.shows("#order", "checking")
    station.decide("Enter")
    station.shows("#no-advice", "blind reading")
    assert (station.codes("suggestions"), station.neighbours()) == ([], [])
    assert station.decide("e", *KNEE, "Enter").suggested == ""

    with changing_references() as locked:
        append(locked, [Decision(image=rest, kind="automatic", code=OTHER_KNEE, state="automatic", step=run.step)])
    Image.objects.filter(pk=rest.pk).update(predicted_code=OTHER_KNEE)
    runs.update(phase="done", automatic=1)
    station.shows("#finished", "It coded 1 image automatically")

    station.page.goto(f"/code/?image={rest.pk}")
    expect(station.page.locator("#save")).to_contain_text("Confirm: right knee")
    saved = station.decide("Enter")
    assert (saved.code, saved.state) == (OTHER_KNEE, "coded")
