import pytest
from pydicom import uid

from coding.ingest.batches import counts_of, reason_for_delay
from coding.jobs.running import run_next
from coding.models import AuditEvent, Batch, Image, Job, JobState, Vector
from coding.pacs import abandoned_batches
from coding.pacs import pull as pulling
from coding.pacs.dicomweb import DicomWebPacs
from coding.privacy.erasing import erase_batch_job, start_erasing_batch
from coding.storage.scratch import scratch_folder


def outcome(batch):
    batch.refresh_from_db()
    assert batch.finished
    return {status: count for status, count in counts_of(batch).items() if count}


def start(site, server, *studies):
    return pulling.start_pull(site.user("admin"), server, studies=studies)


def test_paged_studies_become_one_searchable_batch_with_uids_in_sources_alone(pacs, pull):
    instances = pacs.add_study("1.2.777", 5) + pacs.add_study("1.2.778", 2)
    pacs.add_study("1.2.779")
    pacs.largest_page = 2
    batch = pull("1.2.777", "1.2.778", "1.2.777")
    assert outcome(batch) == {"imported": 7}
    assert sorted(batch.sources.values_list("sop_uid", flat=True)) == sorted(instances)
    assert Vector.objects.count() == 7
    assert "1.2.77" not in repr([list(model.objects.values()) for model in (Job, AuditEvent, Batch, Image)])
    assert not list(scratch_folder().iterdir())
    assert outcome(pull("1.2.778")) == {"duplicate": 2}


def test_reports_and_other_modalities_are_skipped_without_being_fetched(pacs, pull):
    pacs.add_study("1.2")
    unwanted = pacs.add_study("1.2", Modality="CT") + pacs.add_study("1.2", SOPClassUID=uid.BasicTextSRStorage)
    assert outcome(pull("1.2", modality="cr")) == {"imported": 1, "skipped": 2}
    assert not any(instance in line for instance in unwanted for line in pacs.asked)


def test_an_empty_study_fails_alone(pacs, pull):
    pacs.add_study("1.2")
    assert outcome(pull("1.1", "1.2")) == {"imported": 1, "failed": 1}


def test_a_server_that_holds_matches_back_is_not_taken_for_complete(pacs, pull):
    pacs.add_study("1.2", 3)
    pacs.ignores_offset = True
    assert outcome(pull("1.2")) == {"imported": 3}
    pacs.largest_page = 2
    assert "ignores paging" in pull("1.2").sources.get().reason


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (404, "HTTP 404"),
        (403, "HTTP 403"),
        (500, "HTTP 500"),
        ("cut", "broke off"),
        ((200, {"Content-Type": "text/html"}, b"Sign in"), "other than DICOM"),
        ((200, {"Content-Type": "application/dicom"}, bytes(128) + b"DICM"), "truncated"),
    ],
)
def test_one_bad_instance_fails_alone(pacs, pull, answer, cause):
    pacs.fail(f"instances/{pacs.add_study('1.2', 2)[0]}", answer)
    batch = pull("1.2")
    assert outcome(batch) == {"imported": 1, "failed": 1}
    assert cause in batch.sources.get(status="failed").reason


@pytest.mark.parametrize(("answer", "times"), [(503, 4), (429, 1), ("cut", 2), ("silence", 1), (406, 1)])
def test_a_passing_fault_is_tried_again(pacs, pull, monkeypatch, answer, times):
    if answer == "silence":
        monkeypatch.setattr("coding.pacs.client.SILENCE_SECONDS", 1)
    pacs.fail(f"instances/{pacs.add_study('1.2')[0]}", answer, times)
    assert outcome(pull("1.2")) == {"imported": 1}


def test_an_instance_past_the_size_limit_fails(pacs, pull, monkeypatch):
    monkeypatch.setattr("coding.imaging.limits.MAX_FILE_BYTES", 1000)
    pacs.add_study("1.2")
    assert "larger than the limit" in pull("1.2").sources.get(status="failed").reason


def test_a_pull_waits_while_the_pacs_is_down_and_fails_nothing(site, pacs, server, try_again):
    pacs.add_study("1.2", 2)
    batch = start(site, server, "1.2")
    run_next()
    pacs.fail("GET", 503)
    for _ in range(5):
        try_again()
    assert "busy" in reason_for_delay(batch) and counts_of(batch)["waiting"] == 2
    pacs.faults.clear()
    try_again()
    assert outcome(batch) == {"imported": 2}


def test_wrong_credentials_end_the_pull_before_they_lock_the_account(pacs, pull):
    pacs.fail("GET", 401)
    batch = pull("1.1", "1.2", "1.3")
    assert outcome(batch) == {"failed": 3} and len(pacs.asked) == 2
    assert "credentials" in batch.sources.first().reason


def test_a_killed_pull_resumes_without_fetching_anything_twice(site, pacs, server, monkeypatch):
    instances, ingest = pacs.add_study("1.2", 3), pulling.ingest_now

    def die_after_storing(source, path):
        ingest(source, path)
        raise SystemExit

    batch = start(site, server, "1.2")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(pulling, "ingest_now", die_after_storing)
        site.work()
    Job.objects.update(state=JobState.WAITING)
    site.work()
    assert outcome(batch) == {"imported": 3}
    assert [sum(line.endswith(instance) for line in pacs.asked) for instance in instances] == [1, 1, 1]


def test_stopping_finishes_the_batch_and_frees_the_server_for_removal(site, pacs, server):
    admin, batch = site.client("admin"), start(site, server, "1.2")
    assert admin.delete(f"/api/v1/pacs/{server.pk}/").status_code == 409
    assert admin.post(f"/api/v1/pacs/{server.pk}/stop/").status_code == 204
    site.work()
    assert outcome(batch) == {"failed": 1} and pacs.asked == []
    assert admin.delete(f"/api/v1/pacs/{server.pk}/").status_code == 204


def test_the_batch_of_a_job_that_failed_is_finished(site, server):
    batch = start(site, server, "1.2")
    Job.objects.update(state=JobState.FAILED, error="Broken")
    abandoned_batches.schedule()
    site.work()
    assert outcome(batch) == {"failed": 1}


def test_a_batch_erased_while_its_study_is_listed_stays_empty(site, pacs, server, monkeypatch):
    pacs.add_study("1.2")
    batch, search = start(site, server, "1.2"), DicomWebPacs.instances

    def erase_then_search(*arguments):
        erase_batch_job(start_erasing_batch(None, batch))
        return search(*arguments)

    monkeypatch.setattr(DicomWebPacs, "instances", erase_then_search)
    site.work()
    assert not batch.sources.exists() and not Image.objects.exists()
