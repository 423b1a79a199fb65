"""After a correction and a recode, each page says what happened."""

import pytest
from playwright.sync_api import expect

from coding.models import AuditEvent, How
from tests.readings import CHEST, LEFT, RIGHT, read

pytestmark = pytest.mark.slow


def test_a_correction_reaches_its_reader_outlasts_a_recode_and_traces_no_typed_code(site, live_server, open_page):
    source, typed = site.add([LEFT, CHEST], coded=False)
    read(site.user("reader"), source, LEFT)
    read(site.user("reader"), typed, CHEST, source, how=How.WORDS)
    page = open_page(live_server.url, site.user("admin").username)
    page.goto(f"/images/{source.pk}/")
    page.get_by_label("A note for the readers").fill("Go by the marker.")
    page.get_by_label("The right code").fill(RIGHT)
    page.get_by_role("button", name="Correct").click()
    page.get_by_role("link", name="Show who adopted its code").click()
    expect(page.get_by_text("No reference has a code adopted from this image.")).to_be_visible()

    page.goto("/review/recode/")
    page.get_by_label("New code").fill("112*-***-***-***")
    page.keyboard.press("Enter")
    page.get_by_label("Reason").fill("These are films.")
    page.get_by_role("button", name="Recode 2 images").dblclick(delay=30)
    expect(page.locator(".last-step")).to_contain_text("2 images were recoded.")
    page.goto(f"/images/{source.pk}/")
    expect(page.locator("blockquote")).to_contain_text("Go by the marker.")
    expect(page.locator(".history tbody tr").first).to_contain_text("Recoded")
    dashboard = site.client("reader").get("/dashboard/").text
    assert "Go by the marker." in dashboard and "These are films." not in dashboard

    AuditEvent.log(None, "images erased", images=list(range(1000, 1200)))
    page.goto("/audit/")
    page.get_by_text("images (200)").click()
    expect(page.get_by_text("1198, 1199")).to_be_visible()
