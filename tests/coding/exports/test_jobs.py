import io
import zipfile
from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone

from coding.exports import jobs, tables
from coding.exports.export import ExportOutdated
from coding.models import AuditEvent, Image, Job, Source
from coding.privacy import erasing, screening
from tests.keeping import CHEST, KNEE, irma, rows_only, stored


def start(client, **order):
    answer = client.post("/api/v1/exports/", order, "application/json")
    assert answer.status_code == 202, answer.json()
    return f"/api/v1/exports/{answer.json()['id']}/file/"


def erase_midway(monkeypatch, image):
    cells_of = tables.cells_of

    def erasing_once(*arguments):
        erasing.erase_images(None, Image.objects.filter(pk=image.pk))
        return cells_of(*arguments)

    monkeypatch.setattr(tables, "cells_of", erasing_once)


def test_an_export_is_a_job_whose_file_its_maker_or_an_admin_fetches_and_both_are_logged(site):
    rows_only([KNEE, CHEST])
    reviewer = site.client("reviewer")
    url = start(reviewer, code="1121")
    assert reviewer.get(url).json()["error"] == "preparing"
    site.work()
    (job,) = reviewer.get("/api/v1/exports/").json()["results"]
    assert (job["done"], job["total"], job["result"]["images"]) == (1, 1, 1)
    content = reviewer.get(url).getvalue().decode()
    assert KNEE in content and CHEST not in content
    assert site.client("reviewer", "second-reviewer").get(url).status_code == 404
    assert site.client("admin").get(url).getvalue().decode() == content
    logged = AuditEvent.objects.filter(action__startswith="export").order_by("pk")
    assert list(logged.values_list("action", "actor__username")) == [
        ("export", "reviewer"),
        ("export downloaded", "reviewer"),
        ("export downloaded", "admin"),
    ]


def test_an_identified_export_is_for_admins_and_is_never_stored(site):
    (image,) = rows_only([KNEE])
    Source.objects.create(batch=image.batch, image=image, name="planted.dcm", status="imported")
    for role, status in (("reviewer", 403), ("admin", 200)):
        client = site.client(role)
        answers = [
            client.get("/api/v1/exports/table/?identified=true"),
            client.post("/exports/", {"format": "csv", "identified": "on"}),
        ]
        assert [(a.status_code, b"planted" in a.getvalue()) for a in answers] == [(status, role == "admin")] * 2
    assert client.post("/api/v1/exports/", {"identified": True}, "application/json").status_code == 400
    assert b"planted" not in client.get("/api/v1/exports/table/").getvalue()
    assert AuditEvent.objects.filter(action="identified export", actor__username="admin").count() == 2
    assert not Job.objects.exists() and not stored("exports").exists()


def test_after_an_erasure_no_earlier_export_is_served_even_before_the_purge(site):
    image, _ = rows_only([KNEE, CHEST])
    url = start(reviewer := site.client("reviewer"))
    site.work()
    erasing.erase_images(None, Image.objects.filter(pk=image.pk))
    answer = reviewer.get(url)
    assert answer.status_code == 410 and "erased or blacked out" in answer.json()["detail"]
    assert "erased or blacked out since" in reviewer.get("/exports/").text
    assert not any(stored("exports").iterdir())


def test_an_export_overtaken_by_an_erasure_is_written_again(site, monkeypatch):
    image, _ = rows_only([KNEE, CHEST])
    url = start(reviewer := site.client("reviewer"))
    erase_midway(monkeypatch, image)
    site.work()
    Job.objects.update(not_before=timezone.now())
    site.work()
    content = reviewer.get(url).getvalue().decode()
    assert CHEST in content and KNEE not in content


def test_an_overtaken_command_leaves_no_file_and_an_overtaken_download_breaks_off(site, monkeypatch, tmp_path):
    first, second = rows_only([KNEE, CHEST])
    erase_midway(monkeypatch, first)
    (folder := tmp_path / "out").mkdir()
    with pytest.raises(CommandError, match="Export again"):
        irma("export", folder / "codes.csv")
    assert not any(folder.iterdir())
    erase_midway(monkeypatch, second)
    with pytest.raises(ExportOutdated):
        site.client("reviewer").get("/api/v1/exports/table/").getvalue()


def test_a_flag_bars_only_the_archives_that_hold_its_image(site):
    first, second, _ = site.add()
    reviewer = site.client("reviewer")
    holding, other = (start(reviewer, format="png", code=image.code) for image in (first, second))
    codes = start(reviewer)
    site.work()
    screening.raise_flag(site.user("reader"), first)
    assert f"Image {first.pk} was flagged" in reviewer.get(holding).json()["detail"]
    assert f"train/{second.pk}.png" in zipfile.ZipFile(io.BytesIO(reviewer.get(other).getvalue())).namelist()
    assert first.code in reviewer.get(codes).getvalue().decode()


def test_exports_are_deleted_after_a_day(site):
    url = start(reviewer := site.client("reviewer"))
    site.work()
    jobs.schedule()
    assert reviewer.get(url).getvalue().startswith(b"image_id,code,")
    Job.objects.update(ended=timezone.now() - timedelta(hours=25))
    assert reviewer.get(url).status_code == 410
    jobs.schedule()
    assert not any(stored("exports").iterdir()) and not Job.objects.exists()
