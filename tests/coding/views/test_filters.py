"""A filter that is declared once works wherever images are chosen."""

import csv
import re

import pytest
from rest_framework import serializers

from coding.exports import selection
from coding.filters import IMAGE_FILTERS, ImageFilter, for_audit_trail
from coding.imaging.phantoms import CODES
from coding.models import Image, Job, PacsServer
from retrieval.scheme.regions import REGIONS
from tests.keeping import irma, rows_only

JSON = "application/json"


@pytest.fixture
def new_filter(monkeypatch):
    """A filter whose value is false, which is easily mistaken for one that is not set."""
    field = serializers.BooleanField(label="Several frames", help_text="100% of them.")
    added = ImageFilter(field, lambda images, many: images.filter(frames__gt=1) if many else images.filter(frames=1))
    monkeypatch.setitem(IMAGE_FILTERS, "many_frames", added)
    monkeypatch.setattr(selection, "FILTERS", (*selection.FILTERS, "many_frames"))  # It is copied on import.
    return {"many_frames": False}


def matching_one_of_two(code, **fields):
    rows_only([code], frames=2, **fields)
    return [rows_only([code], frames=1, **fields)[0].pk]


def test_a_new_filter_selects_references_in_lists_recoding_and_exports(site, new_filter, tmp_path):
    expected, admin = matching_one_of_two(CODES[0]), site.client("admin")
    assert [image.pk for image in admin.get("/images/", new_filter).context["page"].rows] == expected
    assert [image["id"] for image in admin.get("/api/v1/images/", new_filter).json()["results"]] == expected

    recoding = {"selection": {"many_frames": "false"}, "pattern": CODES[1]}
    assert admin.post("/api/v1/recode/preview/", recoding, JSON).json()["changes"][0]["image_ids"] == expected
    assert admin.get("/review/recode/", {**new_filter, "pattern": CODES[1]}).context["plan"].images == 1

    irma("export", tmp_path / "codes.csv", "--many-frames", "false")
    streamed = b"".join(admin.get("/api/v1/exports/table/", new_filter).streaming_content).decode()
    for table in (streamed, (tmp_path / "codes.csv").read_text()):
        assert [int(row["image_id"]) for row in csv.DictReader(table.splitlines())] == expected

    admin.post("/api/v1/exports/", new_filter, JSON)
    admin.post("/exports/", {**new_filter, "format": "jsonl"})
    site.work()
    assert [job["result"]["images"] for job in admin.get("/api/v1/exports/").json()["results"]] == [1, 1]


def test_a_new_filter_selects_uncoded_images_in_the_queue_and_in_bulk(site, new_filter):
    expected, reader = matching_one_of_two(None), site.client("reader")
    Image.objects.update(predicted_code=CODES[0], confidence=0.99, novelty=0, prediction_round=1)
    assert [card.image.pk for card in reader.get("/bulk/", new_filter).context["cards"]] == expected
    Image.objects.update(reserved_by=None, reserved_until=None)  # The Bulk page holds what it shows.
    from_page = reader.get("/code/", new_filter).context["start"]["queue_request"]
    answer = reader.post("/api/v1/queue/", {**from_page, "count": 5, "order": "arrival"}, JSON).json()
    assert [image["id"] for image in answer["images"]] == expected


@pytest.mark.parametrize("through_api", [True, False])
def test_a_new_filter_reaches_the_job_that_sends_reports(site, new_filter, through_api):
    server, admin = PacsServer.objects.create(name="Archive", url="http://pacs.invalid"), site.client("admin")
    if through_api:
        admin.post(f"/api/v1/pacs/{server.pk}/reports/", {**new_filter, "batch": None, "code": ""}, JSON)
    else:
        admin.post(f"/pacs/{server.pk}/reports/", {**new_filter, "batch": "", "code": ""})
    assert Job.objects.get(kind="write_back").arguments["filters"] == {"many_frames": "False"}


def test_every_filter_is_in_each_form_and_in_the_schema(site, new_filter):
    server, admin = PacsServer.objects.create(name="Archive", url="http://pacs.invalid"), site.client("admin")
    names = set(IMAGE_FILTERS) - {"state"}

    def fields_on(path):
        return set(re.findall(r'<(?:input|select)[^>]* name="(\w+)"', admin.get(path).content.decode()))

    for path in ("/images/", "/code/", "/review/recode/", "/exports/", f"/pacs/{server.pk}/reports/"):
        assert fields_on(path) >= names, path
    assert names - fields_on("/bulk/") == {name for name in names if IMAGE_FILTERS[name].needs_code}

    schema = admin.get("/api/v1/schema/").json()
    for path in ("/api/v1/images/", "/api/v1/exports/table/"):
        assert {parameter["name"] for parameter in schema["paths"][path]["get"]["parameters"]} > names, path
    for request in ("NextImagesRequest", "ExportOptionsRequest", "WriteBackRequest"):
        assert set(schema["components"]["schemas"][request]["properties"]) >= names, request


def test_invalid_filters_are_all_named(site):
    answer = site.client("reader").get("/api/v1/images/", {"code": "moon", "batch": 2**63, "region": "moon"})
    assert answer.status_code == 400
    for part in ("code: No code fits these words", "batch: ", f"region: Choose from: {', '.join(REGIONS)}."):
        assert part in answer.json()["detail"]


def test_free_text_is_kept_out_of_the_audit_trail():
    assert for_audit_trail({"finding": "Anna", "batch": "3", "code": ""}) == {"finding": "given", "batch": "3"}
