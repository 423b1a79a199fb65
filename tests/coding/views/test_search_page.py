import pytest
from django.urls import reverse
from playwright.sync_api import expect

from coding.imaging.phantoms import CODES
from tests.sites import drawn

pytestmark = pytest.mark.slow


def a_file(code):
    return {"name": "a.png", "mimeType": "image/png", "buffer": drawn(9)[code]}


def test_a_search_shows_that_it_runs_survives_back_and_lets_a_mark_go(site, live_server, open_page):
    first, *_ = site.add(each=4)
    page = open_page(live_server.url, site.user("reader").username)
    cards, held = page.locator(".card"), []
    page.goto(f"/search/?image={first.pk}")
    page.get_by_label("Not similar").last.check()
    mark = page.get_by_role("group", name="Marked images").get_by_role("checkbox")
    expect(mark).to_be_checked()
    page.wait_for_function("() => history.state?.found.includes('Marked images')")
    cards.first.get_by_role("link").click()
    page.wait_for_url("**/images/*/")
    page.go_back(wait_until="networkidle")
    mark.click()
    expect(mark).to_have_count(0)

    page.route("**/search/", lambda route: held.append(route), times=1)
    with page.expect_request("**/search/"):
        page.set_input_files("[name=file]", a_file(CODES[1]))
    expect(page.get_by_text("Searching…")).to_be_visible()
    expect(cards).to_have_count(0)
    held[0].continue_()
    expect(cards.first).to_contain_text(CODES[1])
    page.wait_for_function("() => history.state.image === ''")
    assert "data:" not in page.evaluate("history.state.found")
    cards.first.get_by_role("link").click()
    page.wait_for_url("**/images/*/")
    page.go_back()
    expect(cards.first).to_contain_text(CODES[1])


def test_try_it_out_needs_nothing_but_a_file(site, live_server, open_page):
    site.add()
    page = open_page(live_server.url, site.user("client").username)
    page.goto(reverse("api-docs"))
    similar = page.locator(".opblock-post", has=page.locator("[data-path='/api/v1/similar/']"))
    similar.locator(".opblock-summary-control").click()
    similar.get_by_role("button", name="Try it out").click()
    similar.locator("[type=file]").set_input_files(a_file(CODES[1]))
    with page.expect_response("**/api/v1/similar/") as answer:
        similar.get_by_role("button", name="Execute").click()
    assert answer.value.json()["neighbours"][0]["code"] == CODES[1], answer.value.text()
