import io

from django.core.management import call_command

from coding.models import SentReport
from coding.privacy.erasing import start_erasing_batch


def test_reports_are_counted_before_erasing_and_listed_if_they_cannot_be_withdrawn(site, server, image, send):
    send()
    admin, url = site.client("admin"), f"/api/v1/batches/{image.batch_id}/erasure/"
    assert admin.get(url).json().items() >= {"pacs_reports": 1, "pacs_reports_left": []}.items()
    server.delete()
    assert [report["study_uid"] for report in admin.get(url).json()["pacs_reports_left"]] == ["1.2.777"]
    call_command("erase", image=[image.pk], dry_run=True, stdout=(printed := io.StringIO()))
    pages = admin.get(f"/batches/{image.batch_id}/erase/"), admin.get(f"/images/{image.pk}/")
    for text in (printed.getvalue(), *(page.text for page in pages)):
        assert "1.2.777" in text and "has been removed from this site" in text


def test_the_command_withdraws_reports_without_a_worker(pacs, image, send):
    send()
    call_command("erase", image=[image.pk])
    assert len(pacs.reports()) == 2 and not SentReport.objects.exists()


def test_a_report_follows_an_image_that_stays_in_another_batch(site, pacs, image, pull, send):
    send()
    second = pull("1.2.777")
    call_command("erase", batch=image.batch_id, dry_run=True, stdout=(printed := io.StringIO()))
    for text in (printed.getvalue(), site.client("admin").get(f"/batches/{image.batch_id}/erase/").text):
        assert "less those on shared images that you keep" in text
    start_erasing_batch(None, image.batch, "keep")
    site.work()
    assert SentReport.objects.get().source.batch == second
    assert "sent" not in send() and len(pacs.reports()) == 1
