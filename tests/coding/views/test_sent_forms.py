"""Sending a form twice is the same as sending it once."""

import re
import threading

import pytest
from django.db import connection
from playwright.sync_api import expect

from coding.errors import Conflict
from coding.models import Decision, DecisionKind, Token
from coding.review import recoding
from coding.views import sent_forms
from coding.views.review import disputes
from tests.readings import CHEST, LEFT, blank_images, codes_of, read


def form_on(client, path, **values):
    return {"csrfmiddlewaretoken": re.search(r'csrfmiddlewaretoken" value="(\w+)"', client.get(path).text)[1], **values}


def ask_about(site, images):
    for image in images:
        read(site.user("reader"), image, kind=DecisionKind.QUESTION, note="Which side?")
    return images


def test_a_repeated_recode_leads_to_the_same_undo(site):
    read(site.user("reader"), blank_images(1)[0], LEFT)
    client, path = site.client("reviewer"), f"/review/recode/?pattern={CHEST}"
    form = form_on(client, path, fingerprint=recoding.preview_recode({}, CHEST).fingerprint)
    first, second = (client.post(path, form) for _ in range(2))
    assert first.url == second.url and "Undo</button>" in client.get(second.url).text
    assert client.post(path, form_on(client, path, fingerprint=form["fingerprint"])).status_code == 409


def test_a_refused_form_can_be_sent_again(site):
    client, [image] = site.client("reviewer"), blank_images(1)
    form = form_on(client, "/review/disputes/", code=LEFT)
    assert client.post(f"/review/disputes/{image.pk}/", form).status_code == 409
    ask_about(site, [image])
    assert client.post(f"/review/disputes/{image.pk}/", form).status_code == 302


@pytest.mark.also_scaled
def test_a_repeat_waits_for_the_first_request_and_shares_its_result(site, monkeypatch):
    client, [image] = site.client("reviewer"), ask_about(site, blank_images(1))
    form, answers, rule = form_on(client, "/review/disputes/", code=LEFT), [], disputes.rule
    is_waiting, first_is_done = threading.Event(), threading.Event()

    def send():
        answers.append(client.post(f"/review/disputes/{image.pk}/", form).url)

    repeat = threading.Thread(target=lambda: (send(), connection.close()))

    def rule_once_the_repeat_waits(*arguments):
        repeat.start()
        assert is_waiting.wait(30)
        return rule(*arguments)

    monkeypatch.setattr(disputes, "rule", rule_once_the_repeat_waits)
    monkeypatch.setattr(sent_forms, "sleep", lambda _: (is_waiting.set(), first_is_done.wait(30)))
    send()
    first_is_done.set()
    repeat.join()
    assert answers == [f"/review/disputes/?step={Decision.objects.get(kind='ruling').step}"] * 2


def test_a_repeat_does_not_wait_for_ever(site, monkeypatch):
    monkeypatch.setattr(sent_forms, "LONGEST_WAIT", 0)
    assert sent_forms._claim("digest") is None
    with pytest.raises(Conflict, match="still being handled"):
        sent_forms._claim("digest")


@pytest.mark.slow
def test_a_double_click_rules_once_and_a_reload_issues_no_second_token(site, live_server, open_page):
    first, second = ask_about(site, site.add([LEFT, CHEST], coded=False))
    admin = site.user("admin")
    page = open_page(live_server.url, admin.username)
    page.goto("/review/disputes/")
    page.get_by_role("combobox").first.fill(LEFT)
    page.get_by_role("button", name="Rule").first.dblclick(delay=30)
    expect(page.locator(".last-step")).to_contain_text(f"Image {first.pk}")
    expect(page.get_by_role("alert")).to_have_count(0)
    # The second click of a slower double click lands on the page that follows.
    page.get_by_role("combobox").fill(LEFT)
    page.get_by_role("button", name="Rule").dispatch_event("click", {"detail": 2})

    page.goto("/steps/")
    assert codes_of(first, second) == [LEFT, ""]
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("status")).to_have_text("Undone.")
    assert codes_of(first) == [""]

    page.goto(f"/users/{admin.pk}/")
    page.get_by_role("button", name="Issue a token").dblclick(delay=30)
    expect(page.locator(".secret")).to_be_visible()
    page.reload()
    expect(page.locator(".secret")).to_have_count(0)
    assert Token.objects.count() == 1
