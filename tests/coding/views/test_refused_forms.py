import pytest
from playwright.sync_api import expect

from coding.models import DecisionKind
from tests.readings import read

pytestmark = pytest.mark.slow


def test_a_refused_ruling_keeps_its_note_and_shows_the_reason_at_its_image(site, live_server, open_page):
    first, *_, last = images = site.add(coded=False)
    for image in images:
        read(site.user("reader"), image, kind=DecisionKind.QUESTION, note="Which side?")
    page = open_page(live_server.url, site.user("reviewer").username)
    page.goto("/review/disputes/")
    case = page.locator(f"[data-image='{last.pk}']")
    note = case.get_by_label("A note for the readers")
    note.fill("Go by the marker.")
    case.get_by_role("button", name="Rule").click()
    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(note).to_have_value("Go by the marker.")
    expect(note).to_be_in_viewport()
    expect(page.locator(f"[data-image='{first.pk}'] [name=note]")).to_have_value("")

    case.get_by_role("combobox", name="The right code").fill(last.true_code)
    case.get_by_role("button", name="Rule").click()
    expect(page.get_by_role("button", name="Undo")).to_be_visible()
    page.wait_for_function("() => !sessionStorage.getItem('irma-sent-form')")


def test_no_password_and_no_patient_id_is_put_aside(site, live_server, open_page):
    page = open_page(live_server.url, site.user("admin").username)

    def put_aside(path, **fields):
        page.goto(path)
        for name, text in fields.items():
            page.fill(f"main [name={name}]", text)
        page.locator("main form").first.dispatch_event("submit")
        return page.evaluate("JSON.stringify(sessionStorage)")

    kept = put_aside("/users/", name="night-shift", password="a-secret-word")
    assert "night-shift" in kept and "a-secret-word" not in kept
    assert "12345" not in put_aside("/erase-patient/", patient_id="12345")
