from contextlib import suppress
from datetime import timedelta

import pytest
from django.apps import apps
from django.utils import timezone

from coding.jobs.running import run_next
from coding.jobs.worker import run_periodic_checks
from coding.ledger.decisions import Choice, decide, undo
from coding.models import DecisionKind, Image, Job, JobState, PacsServer, SentReport, Source
from coding.operations.backing_up import back_up
from coding.operations.restoring import restore
from coding.pacs import withdrawals
from coding.pacs.dicomweb import DicomWebPacs
from coding.pacs.servers import remove_server, save_server
from coding.privacy.erasing import erase_images
from tests.coding.pacs.reports import CHEST, KNEE, content, predecessor
from tests.keeping import become_an_empty_site, unwatched

WITHDRAWN = "withdrawn"
OTHER_KEY = "another secret key, which is longer than fifty characters"


class Killed(BaseException):
    pass


def codes_in(pacs):
    """What each report that the PACS holds says, by number."""
    by_uid = {report.SOPInstanceUID: report for report in pacs.reports()}
    reports = sorted(by_uid.values(), key=lambda report: report.InstanceNumber)
    assert [report.InstanceNumber for report in reports] == list(range(1, len(reports) + 1))
    return [WITHDRAWN if "IRMA code withdrawn" in content(r) else content(r)["IRMA code"] for r in reports]


def every_row():
    return repr([list(model.objects.values()) for model in apps.get_app_config("coding").get_models()]).lower()


def erase():
    erase_images(None, Image.objects.all())


def reopen(site, image):
    decide(site.user("reviewer"), [Choice(image.pk, replaces=KNEE, kind=DecisionKind.REOPEN, note="Look again")])


@pytest.fixture
def later(site):
    """Let every pause pass, and the workers work."""

    def passed():
        Job.objects.filter(ended=None).update(state=JobState.WAITING, not_before=timezone.now())
        PacsServer.objects.update(withdraw_after=None)
        SentReport.objects.to_withdraw().update(withdraw_after=timezone.now())
        withdrawals.schedule()
        site.work()

    return passed


@pytest.mark.parametrize(
    "how", ["erased", DecisionKind.REOPEN, DecisionKind.UNCODABLE, DecisionKind.QUESTION, DecisionKind.UNDO]
)
def test_a_code_that_is_taken_back_is_withdrawn_once(site, pacs, image, send, later, how):
    send()
    uid = image.sources.get().sop_uid
    if how == "erased":
        erase()
    elif how == DecisionKind.UNDO:
        undo(site.user("reviewer"), image.decisions.get().step)
    else:
        decide(site.user("reviewer"), [Choice(image.pk, replaces=KNEE, kind=how, note="Look again")])
    run_periodic_checks()
    site.work()
    later()
    first, second = pacs.reports()
    assert codes_in(pacs) == [KNEE, WITHDRAWN] and predecessor(second) == first.SOPInstanceUID
    assert (second.SeriesInstanceUID, second.PatientID) == (first.SeriesInstanceUID, "ZEBRO-1")
    assert second.ContentSequence[0].ReferencedSOPSequence[0].ReferencedSOPInstanceUID == uid
    assert not SentReport.objects.standing().exists()


def test_a_withdrawn_code_is_sent_again_once_it_is_confirmed_again(site, pacs, image, send, give_code, later):
    send()
    reopen(site, image)
    later()
    give_code(image, KNEE)
    assert send() == {"corrected": 1} and codes_in(pacs) == [KNEE, WITHDRAWN, KNEE]


def test_a_code_that_is_changed_is_withdrawn_and_so_is_an_undone_correction(site, pacs, image, send, give_code, later):
    send()
    give_code(image, CHEST)
    later()
    assert codes_in(pacs) == [KNEE, WITHDRAWN]
    assert send() == {"corrected": 1}
    undo(site.user("reviewer"), image.decisions.latest("id").step)
    later()
    assert codes_in(pacs) == [KNEE, WITHDRAWN, CHEST, WITHDRAWN]


@pytest.mark.parametrize(("code", "expected"), [(KNEE, [KNEE]), (CHEST, [KNEE, WITHDRAWN])])
def test_an_image_coded_again_while_the_pacs_is_away(site, pacs, image, send, give_code, later, code, expected):
    send()
    pacs.fail("/", 503)
    reopen(site, image)
    later()
    give_code(image, code)
    pacs.faults.clear()
    later()
    assert codes_in(pacs) == expected and not SentReport.objects.to_withdraw().exists()


def test_a_withdrawal_waits_unreadably_for_the_pacs_and_survives_a_restore(site, pacs, image, send, later, tmp_path):
    send()
    pacs.fail("/", 503)
    erase()
    later()
    assert "HTTP 503" in SentReport.objects.get().why_waiting
    back_up(tmp_path / "backup", unwatched)
    saved = "".join(path.read_text() for path in (tmp_path / "backup/tables").iterdir()).lower()
    assert not any(word in text for word in ("1.2.777", "zebro") for text in (saved, every_row()))
    become_an_empty_site()
    restore(tmp_path / "backup", unwatched)
    pacs.faults.clear()
    later()
    assert codes_in(pacs) == [KNEE, WITHDRAWN] and not SentReport.objects.exists()


@pytest.mark.parametrize("killed_in", ["report", "withdrawal"])
@pytest.mark.parametrize("lists_reports", [True, False])
def test_a_kill_just_after_the_pacs_stored_hides_nothing(
    site, pacs, image, send, later, monkeypatch, killed_in, lists_reports
):
    pacs.lists_reports, store, stores = lists_reports, DicomWebPacs.store, iter(["report", "withdrawal"])

    def store_and_die(*arguments):
        store(*arguments)
        if next(stores, None) == killed_in:
            raise Killed

    monkeypatch.setattr(DicomWebPacs, "store", store_and_die)
    with suppress(Killed):
        send()
    erase()
    with suppress(Killed):
        later()
    later()
    assert codes_in(pacs) == [KNEE, WITHDRAWN] and not SentReport.objects.exists()


def test_an_erasure_while_the_report_is_on_its_way_withdraws_it(pacs, image, send, later, monkeypatch):
    store = DicomWebPacs.store

    def erase_and_store(*arguments):
        monkeypatch.setattr(DicomWebPacs, "store", store)
        erase()
        withdrawals.schedule()
        while run_next():
            pass
        store(*arguments)

    monkeypatch.setattr(DicomWebPacs, "store", erase_and_store)
    send()
    later()
    assert codes_in(pacs) == [KNEE, WITHDRAWN] and not SentReport.objects.exists()


@pytest.mark.parametrize("answer", [403, 503])
def test_a_report_that_never_arrived_is_not_withdrawn(pacs, image, send, later, answer):
    pacs.fail("POST", answer)
    assert send()["failed"] == 1
    pacs.faults.clear()
    SentReport.objects.update(sent=timezone.now() - timedelta(hours=2))
    erase()
    later()
    assert not pacs.posted and not SentReport.objects.exists()


@pytest.mark.parametrize(("deleted", "expected"), [("study", [KNEE]), ("original", [KNEE, WITHDRAWN])])
def test_a_patient_whom_the_pacs_has_deleted_is_not_brought_back(pacs, image, send, later, deleted, expected):
    send()
    for uid in list(pacs.headers) if deleted == "study" else [image.sources.get().sop_uid]:
        del pacs.headers[uid]
    erase()
    later()
    assert codes_in(pacs) == expected and not SentReport.objects.exists()


def test_a_report_stays_while_its_image_does_and_is_still_corrected(site, pacs, image, send, give_code, later):
    send()
    Source.objects.all().delete()
    later()
    give_code(image, CHEST)
    assert send() == {"corrected": 1} and "1.2.777" not in every_row()
    erase()
    later()
    assert codes_in(pacs) == [KNEE, CHEST, WITHDRAWN]


def test_a_late_withdrawal_spares_the_code_of_a_new_import(pacs, image, send, pull, give_code, later):
    send()
    pacs.fail("POST", 403, times=1)
    erase()
    later()
    give_code(pull("1.2.777").images.get(), CHEST)
    SentReport.objects.update(withdraw_after=None)
    send()
    SentReport.objects.filter(source=None).update(withdraw_after=timezone.now())
    later()
    assert codes_in(pacs) == [KNEE, CHEST] and SentReport.objects.get().code == CHEST


def test_refused_credentials_are_not_tried_over_and_over(site, pacs, server, image, send, later):
    send()
    pacs.fail("/", 401)
    erase()
    later()
    asked = len(pacs.asked)
    site.idle()
    assert len(pacs.asked) == asked
    pacs.faults.clear()
    save_server(site.user("admin"), PacsServer.objects.get(), name="Archive", url=pacs.url, token="new")
    site.idle()
    assert codes_in(pacs) == [KNEE, WITHDRAWN]


def test_the_admin_sees_what_waits_and_can_try_again_or_give_up(site, pacs, server, image, send, later):
    send()
    pacs.fail("POST", 403)
    erase()
    later()
    admin, api = site.client("admin"), f"/api/v1/pacs/{server.pk}/withdrawals/"
    (waiting,) = admin.get(api).json()["results"]
    assert (waiting["image_id"], waiting["code"], waiting["study_uid"]) == (image.pk, KNEE, "1.2.777")
    assert "1 waiting" in admin.get("/pacs/").text and "HTTP 403" in admin.get(f"/pacs/{server.pk}/reports/").text
    assert "irma_withdrawals_waiting 1.0" in admin.get("/metrics").text
    asked = len(pacs.asked)
    admin.post(api)
    site.work()
    assert len(pacs.asked) > asked
    admin.post(f"/pacs/{server.pk}/withdrawals/", {"give_up": "true"})
    assert not SentReport.objects.exists()


def test_a_withdrawal_under_a_lost_key_is_listed(site, pacs, server, image, send, later, settings):
    send()
    erase()
    settings.SECRET_KEY = OTHER_KEY
    save_server(site.user("admin"), server, name="Archive", url=pacs.url, token="again")
    later()
    (waiting,) = site.client("admin").get(f"/api/v1/pacs/{server.pk}/withdrawals/").json()["results"]
    assert waiting["study_uid"] is None and "another secret key" in waiting["reason"]


def test_a_report_in_a_removed_pacs_is_listed_until_it_is_set_up_anew(site, pacs, server, image, send):
    send()
    remove_server(site.user("admin"), PacsServer.objects.get())
    report = SentReport.objects.standing().get()
    assert "removed" in report.obstacle and report.original.study == "1.2.777"
    server.save()
    assert send() == {"unchanged": 1} and SentReport.objects.get().obstacle == ""
    remove_server(site.user("admin"), server)
    erase()
    assert not SentReport.objects.exists()
