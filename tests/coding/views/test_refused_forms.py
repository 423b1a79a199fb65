import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from coding.models import DecisionKind
from testbed.deployments import PASSWORD
from tests.readings import CHEST, LEFT, RIGHT, codes_of, read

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


def test_a_note_survives_an_ended_sign_in_and_a_conflict_and_words_stand_for_a_code(site, live_server, open_page):
    [image] = site.add([LEFT])
    page = open_page(live_server.url, site.user("reviewer").username)
    page.goto(f"/images/{image.pk}/")
    note, correct = page.get_by_label("A note for the readers"), page.get_by_role("button", name="Correct")
    note.fill("Go by the marker.")
    page.get_by_role("combobox").fill("right knee")
    correct.click()
    expect(page.get_by_role("combobox")).to_have_value(RIGHT)

    Session.objects.all().delete()
    correct.click()
    page.fill("[name=username]", "reviewer")
    page.fill("[name=password]", PASSWORD)
    page.press("[name=password]", "Enter")
    expect(page.get_by_role("alert")).to_contain_text("Send the form again")
    expect(note).to_have_value("Go by the marker.")

    read(site.user("reader"), image, CHEST)
    correct.click()
    expect(page.get_by_role("alert")).to_contain_text("Someone else got there first")
    expect(note).to_have_value("Go by the marker.")
    correct.click()
    expect(page.get_by_role("button", name="Undo")).to_be_visible()
    assert codes_of(image) == [RIGHT]


def test_a_refused_filter_returns_to_its_form(site, live_server, open_page):
    page = open_page(live_server.url, site.user("admin").username)
    page.goto("/images/")
    page.fill("main [name=code]", "qq zz")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(page.locator("main [name=code]")).to_have_value("qq zz")


def test_a_form_of_an_earlier_sign_in_or_about_something_removed_returns_to_its_page(site):
    client, origin = site.client("admin"), {"Referer": "http://testserver/own-codes/"}
    assert "erased or removed" in client.post("/own-codes/7/remove/", headers=origin, follow=True).text
    client.handler.enforce_csrf_checks = True
    assert "Send the form again" in client.post("/own-codes/", headers=origin, follow=True).text


def test_a_refused_address_does_not_redirect_to_itself(site):
    address = "/own-codes/?axis=no such"
    origin = {"Referer": "http://testserver/own-codes/?axis=no+such"}
    assert site.client("admin").get(address, headers=origin).status_code == 400
