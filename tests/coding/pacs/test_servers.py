import base64
import json
import logging
from contextlib import closing

import pytest

from coding.models import AuditEvent, Job, PacsServer, Source
from tests.mock_pacs import MockPacs

JSON = "application/json"


def test_credentials_typed_inside_the_address_are_used_but_never_shown_or_logged(site, pacs, caplog):
    caplog.set_level(logging.INFO, "coding")
    admin = site.client("admin")
    pacs.add_study("1.2.3")
    typed = pacs.url.replace("//", "//irma:hush%40hush@") + "/"
    made = admin.post("/api/v1/pacs/", {"name": "Archive", "url": f" {typed} "}, JSON)
    id = made.json()["id"]
    assert made.json() == {"id": id, "name": "Archive", "url": pacs.url, "sign_in": "basic"}
    pulled = admin.post(f"/api/v1/pacs/{id}/pull/", {"every": True}, JSON)
    site.work()
    encoded = base64.b64encode(b"irma:hush@hush").decode()
    assert set(pacs.authorizations) == {f"Basic {encoded}"}
    pages = ["/pacs/", f"/pacs/{id}/", f"/pacs/{id}/settings/", "/api/v1/pacs/", pulled["Location"]]
    seen = [admin.get(page).text for page in pages] + [list(m.objects.values()) for m in (Job, AuditEvent)]
    everything = repr([seen, [vars(record) for record in caplog.records]])
    assert "hush" not in everything and encoded not in everything


@pytest.mark.parametrize(
    "given",
    [
        {"url": "ftp://127.0.0.1/hush"},
        {"url": "irma:hush@127.0.0.1/web"},
        {"url": "http://irma:hush/hush@127.0.0.1/web"},
        {"url": "http://irma:12/hush@127.0.0.1/web"},
        {"url": "http://127.0.0.1/web?token=hush"},
        {"url": "http://[hush/web"},
        {"token": "hush\r\nX-Other: 1"},
        {"token": "hush", "username": "irma"},
        {"password": "hush"},
    ],
)
def test_bad_settings_are_refused_without_being_repeated(site, given):
    answer = site.client("admin").post("/api/v1/pacs/", {"name": "A", "url": "http://127.0.0.1/web", **given}, JSON)
    assert answer.status_code == 400
    assert "hush" not in answer.text and not PacsServer.objects.exists()


def test_credentials_survive_a_renaming_but_do_not_follow_to_another_address(site, server, pacs):
    def put(**given):
        return site.client("admin").put(f"/api/v1/pacs/{server.pk}/", {"name": "New", **given}, JSON)

    assert put(url=pacs.url).json()["sign_in"] == "bearer"
    with closing(MockPacs()) as other:
        assert put(url=other.url).status_code == 400
        assert put(url=other.url, forget_credentials=True).json()["sign_in"] == "none"
    assert PacsServer.objects.get().credentials == ""


def test_a_redirect_is_followed_on_the_same_server_and_to_no_other(site, server, pacs):
    admin, address = site.client("admin"), f"/api/v1/pacs/{server.pk}/studies/"
    pacs.add_study("1.2.3")
    pacs.fail("/web/", (302, {"Location": "/moved/studies"}, b""), times=1)
    assert len(admin.get(address).json()["results"]) == 1
    with closing(MockPacs()) as other:
        pacs.fail("/web/", (307, {"Location": f"{other.url}/studies"}, b""))
        answer = admin.get(address)
        assert other.asked == []
    assert answer.status_code == 424 and "redirects" in answer.json()["detail"]


def test_a_search_filters_pages_and_shows_nothing_of_the_patient(site, server, pacs):
    def found(**query):
        answer = site.client("admin").get(f"/api/v1/pacs/{server.pk}/studies/", query)
        assert "zebro" not in answer.text.lower() and "1947" not in answer.text
        return [study["uid"] for study in answer.json()["results"]], answer.json()["next_offset"]

    pacs.add_study("1.1", StudyDate="20230101", StudyDescription="Knee, left & right")
    pacs.add_study("1.2", StudyDate="20240101", Modality="MG")
    pacs.add_study("1.3", StudyDate="20250101")
    pacs.largest_page = 1
    assert found(limit=2) == (["1.1", "1.2"], 2)
    assert found(limit=2, offset=2) == (["1.3"], None)
    assert found(date_from="2024-01-01") == (["1.2", "1.3"], None)
    assert found(date_to="2024-01-01", modality="cr") == (["1.1"], None)
    assert found(description="ee, left & r") == (["1.1"], None)
    assert found(description="Knee left") == ([], None)
    assert found(description="Knee*right") == (["1.1"], None)
    assert found(description="nothing like it") == ([], None)
    assert not Source.objects.exists() and not Job.objects.exists()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (401, "credentials"),
        (503, "busy"),
        ("silence", "in time"),
        ((200, {}, b"<html>Zebrowood</html>"), "not DICOMweb"),
        ((200, {}, json.dumps([1]).encode()), "not DICOMweb"),
    ],
)
def test_a_failed_search_names_its_cause(site, server, pacs, monkeypatch, answer, cause):
    if answer == "silence":
        monkeypatch.setattr("coding.pacs.client.SILENCE_SECONDS", 0.1)
    pacs.fail("/studies", answer)
    failed = site.client("admin").get(f"/api/v1/pacs/{server.pk}/studies/").json()
    assert failed["error"] == "pacs" and cause in failed["detail"] and "Zebrowood" not in failed["detail"]
    assert cause in site.client("admin").get(f"/pacs/{server.pk}/?modality=").text
