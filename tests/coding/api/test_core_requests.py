import io
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from coding import accounts
from coding.imaging.phantoms import CODES
from coding.models import Image, Token
from coding.storage import files
from tests.sites import drawn

KNEE, HAND = "1121-120-942-700", "1121-110-414-700"


def put_code(client, image, **body):
    return client.put(f"/api/v1/images/{image.pk}/code/", body, content_type="application/json")


def ids(client, query=""):
    return [image["id"] for image in client.get(f"/api/v1/images/?{query}").json()["results"]]


def test_similar_answers_for_a_file_and_stores_nothing(site):
    client = site.client("client")
    assert client.post("/api/v1/similar/", {"file": io.BytesIO(drawn(9)[CODES[0]])}).json()["neighbours"] == []
    site.add(each=2)
    stored = sorted(files.names_in(""))
    result = client.post("/api/v1/similar/?k=3", {"file": io.BytesIO(drawn(9)[CODES[0]])}).json()
    assert result["suggestions"][0]["code"] == CODES[0]
    assert set(result["suggestions"][0]["words"]) == {"technique", "direction", "anatomy", "biosystem"}
    assert [client.get(near["thumbnail"])["Content-Type"] for near in result["neighbours"]] == ["image/jpeg"] * 3
    assert (Image.objects.count(), sorted(files.names_in(""))) == (6, stored)


def test_among_several_files_a_bad_one_fails_alone(site):
    uploads = [SimpleUploadedFile("good.png", drawn()[CODES[0]]), SimpleUploadedFile("bad.png", b"")]
    good, bad = site.client("client").post("/api/v1/similar/", {"file": uploads}).json()["results"]
    assert (good["file"], good["neighbours"], bad) == ("good.png", [], {"file": "bad.png", "error": "empty file"})


def test_a_fault_of_the_query_refuses_all_its_files(site):
    uploads = [SimpleUploadedFile(name, drawn()[CODES[0]]) for name in ("a.png", "b.png")]
    answer = site.client("client").post("/api/v1/similar/?relevant=99", {"file": uploads})
    assert answer.status_code == 400 and "99" in answer.json()["detail"]


def test_a_code_is_put_only_over_the_one_that_was_seen(site):
    [image], reader = site.add(CODES[:1], coded=False), site.client("reader")
    invalid = put_code(reader, image, code="1121-120-949-700", replaces=None)
    assert invalid.status_code == 400 and "anatomy" in invalid.json()["detail"]
    assert put_code(reader, image, code=KNEE, replaces=None).json()["code"] == KNEE
    late = put_code(reader, image, code=HAND, replaces=None)
    assert (late.status_code, late.json()["error"], late.json()["current"]) == (409, "conflict", KNEE)
    assert put_code(reader, image, code=HAND, replaces=KNEE).status_code == 200


def test_images_are_paged_and_filtered_and_a_client_sees_only_references(site):
    knee, hand = site.add(CODES[:2], coded=False)
    [waiting], reader = site.add(CODES[:1], coded=False), site.client("reader")
    put_code(reader, knee, code=KNEE)
    put_code(reader, hand, code="1121-000-414-700")
    first = reader.get("/api/v1/images/?page_size=2").json()
    assert [image["code"] for image in reader.get(first["next"]).json()["results"]] == [None]
    assert ids(site.client("client")) == [knee.pk, hand.pk]
    assert (
        ids(reader, "code=1121-12") == ids(reader, "code=****-***-9") == ids(reader, "region=lower-limb") == [knee.pk]
    )
    assert ids(reader, "unspecified=direction") == [hand.pk]
    assert ids(reader, "state=uncoded") == ids(reader, f"batch={waiting.batch_id}") == [waiting.pk]


def test_a_batch_is_uploaded_in_parts_and_reported(site):
    admin = site.client("admin")
    first = {"file": SimpleUploadedFile("1.png", drawn()[CODES[0]]), "path": "scans/1.png", "more": True}
    batch = admin.post("/api/v1/batches/", first)["Location"]
    site.work()
    assert admin.get(batch).json()["finished"] is None
    admin.post(f"{batch}files/", {"codes": SimpleUploadedFile("c.csv", f"1,{KNEE}\n2,{KNEE}".encode())})
    site.work()
    assert admin.get(batch).json()["counts"].items() >= {"imported": 1, "skipped": 1, "coded": 1}.items()
    assert [row["source"] for row in admin.get(f"{batch}report/?status=imported").json()["results"]] == ["scans/1.png"]
    assert b"c.csv:2,skipped" in admin.get(f"{batch}report.csv").getvalue()
    assert admin.post(f"{batch}files/", {}).status_code == 409


def test_a_token_is_stored_hashed_and_ends_by_date_revocation_or_deactivation(site):
    user = site.user("client")
    secret = accounts.new_token(None, user, days=1)

    def status():
        return Client().get("/api/v1/images/", headers={"Authorization": f"Bearer {secret}"}).status_code

    assert status() == 200 and secret[5:] not in str(list(Token.objects.values()))
    for ending in ({"expires": timezone.now() - timedelta(seconds=1)}, {"expires": None, "revoked": timezone.now()}):
        Token.objects.update(**ending)
        assert status() == 401
    Token.objects.update(revoked=None)
    accounts.save_user(None, user.username, active=False)
    assert status() == 401


def test_too_many_requests_are_told_when_to_come_back(site, settings, monkeypatch):
    settings.REQUESTS_PER_MINUTE = 2
    monkeypatch.setattr("coding.api.access.time", type("Clock", (), {"time": staticmethod(lambda: 6015.0)}))
    client = site.client("client")
    *allowed, refused = (client.get("/api/v1/images/") for _ in range(3))
    assert [response.status_code for response in allowed] == [200, 200]
    assert (refused.status_code, refused["Retry-After"], refused.json()["error"]) == (429, "45", "throttled")


@pytest.mark.parametrize(
    ("method", "path", "status", "cause"),
    [
        ("get", "nowhere/", 404, "nothing at this address"),
        ("get", "images/7/", 404, "no image 7"),
        ("get", f"images/{10**30}/", 404, "no image"),
        ("get", "images/?state=lost", 400, "state"),
        ("get", "scheme/code/?code=1121-120-949-700", 400, "anatomy"),
        ("post", "similar/", 400, "file"),
        ("post", "images/", 405, "POST"),
    ],
)
def test_every_error_has_one_format_and_names_its_cause(site, method, path, status, cause):
    response = getattr(site.client("admin"), method)(f"/api/v1/{path}")
    assert (response.status_code, set(response.json())) == (status, {"error", "detail"})
    assert cause in response.json()["detail"]


def test_an_upload_past_the_limit_is_refused_unread(site, settings):
    settings.MAX_UPLOAD_BYTES = 100
    assert site.client("admin").post("/api/v1/batches/", {"file": io.BytesIO(bytes(200))}).status_code == 413


def test_the_scheme_is_served_as_a_tree_and_by_words(site):
    client = site.client("client")
    assert len(client.get("/api/v1/scheme/").json()["entries"]) == 1637
    assert [e["path"] for e in client.get("/api/v1/scheme/?axis=anatomy&parent=94").json()["entries"]] == [
        "940",
        "941",
        "942",
        "943",
    ]
    assert client.get("/api/v1/scheme/search/?q=left knee ap").json()["results"][0]["code"][5:12] == "120-942"
