"""A run from start to end through the REST API, and what automatic codes are afterwards."""

import pytest

from coding.autocoding import runs
from coding.ledger.decisions import Choice, decide
from coding.models import Decision, Image, Job, Site, State, Tally
from coding.operations import verifying
from coding.privacy import erasing
from coding.releases import cutting
from tests.backlogs import KINDS, OTHER, Run, made_backlog


def automatic():
    return Image.objects.filter(state=State.AUTOMATIC)


def start(client, **body):
    return client.post("/api/v1/autocoding/", body, "application/json")


@pytest.fixture
def done(site):
    return Run(site, made_backlog(100)).work_until("done")


def test_a_run_codes_the_rest_and_reports_how_well(site, monkeypatch):
    monkeypatch.setattr(runs, "CHUNK", 16)
    run = Run(site, made_backlog(120)).work_until("done")
    facts, images = run.facts, list(automatic())
    assert facts["automatic"] == len(images) == 120 - facts["decided"] == Tally.by_state()["automatic"] > 50
    assert facts["sample"] == facts["sample_right"] >= 10 and facts["lower_bound"] >= 0.8
    assert all((i.code, i.predicted_code) == ("", run.truth[i.pk]) and i.confidence > 0.5 for i in images)
    assert sum(code["automatic"] for code in facts["report"]["codes"]) == len(images)
    assert all(code["is_thin"] == (code["sample"] < 10) for code in facts["report"]["codes"])
    assert f"random sample of {facts['sample']} " in facts["report"]["statement"]
    assert not Image.objects.exclude(frozen_by=None).exists() and not list(verifying._database_faults())

    site.idle()
    assert list(automatic().values_list("predicted_code", flat=True)) == [i.predicted_code for i in images]
    neighbours = run.reader.get(f"/api/v1/images/{images[0].pk}/similar/?k=50").json()["neighbours"]
    assert {neighbour["id"] for neighbour in neighbours}.isdisjoint(image.pk for image in images)
    assert site.client("client").get(f"/api/v1/images/{images[0].pk}/").status_code == 404


def test_shuffled_codes_are_never_certified_and_the_run_says_so_early(site):
    run = Run(site, made_backlog(120, shuffled=True), target=0.9)
    run.think()
    while not run.facts["notice"]:
        for image_id in run.ask():
            run.code(image_id)
        run.think()
    assert "too hard" in run.facts["notice"] and run.facts["decided"] <= 50
    facts = run.work_until("done").facts
    assert (facts["automatic"], facts["decided"], facts["lower_bound"], facts["report"]) == (0, 120, None, None)


def test_a_backlog_that_is_too_small_says_so_at_once_and_ends_with_people(site):
    run = Run(site, made_backlog(12), target=0.95)
    assert "too few" in run.facts["notice"]
    assert (run.work_until("done").facts["decided"], automatic().count()) == (12, 0)


def test_images_with_a_contradicting_header_or_a_reopened_code_go_to_people(site):
    truth = made_backlog(90)
    contradicted = made_backlog(6, seed=1, header={"Modality": "CR", "BodyPartExamined": "BREAST"})
    reopened = max(truth)
    decide(site.user("reviewer"), [Choice(reopened, kind="reopen")])
    run = Run(site, truth | contradicted).work_until("done")
    assert automatic().exists() and not automatic().filter(pk__in=[reopened, *contradicted]).exists()
    assert run.ask(1) == [Image.objects.filter(state="uncoded").earliest("id").pk]


def test_a_person_confirms_or_corrects_an_automatic_code_and_can_undo_that(site, done):
    first, second, third = automatic()[:3]
    assert done.code(first.pk)["state"] == "coded"
    decide(site.user("reviewer"), [Choice(third.pk, third.predicted_code, kind="confirmation")])
    step = done.code(second.pk, OTHER)["step"]
    assert Image.objects.get(pk=second.pk).code == OTHER
    done.reader.post(f"/api/v1/decisions/{step}/undo/")
    again = Image.objects.get(pk=second.pk)
    assert (again.state, again.predicted_code, again.confidence) == (
        "automatic",
        second.predicted_code,
        second.confidence,
    )
    assert Image.objects.get(pk=third.pk).code == third.predicted_code


def test_taking_a_run_back_keeps_what_people_decided(site, done, monkeypatch):
    monkeypatch.setattr(runs, "CHUNK", 16)
    corrected, erased = automatic()[:2]
    step, given = done.code(corrected.pk, OTHER)["step"], done.facts["automatic"]
    erasing.erase_images(None, Image.objects.filter(pk=erased.pk))
    assert done.reviewer.post(f"{done.url}undo/").json()["taken_back"]
    done.think()
    assert (automatic().count(), Tally.by_state()["uncoded"]) == (0, given - 2)
    assert Image.objects.get(pk=corrected.pk).code == OTHER
    assert done.reviewer.post(f"{done.url}undo/").status_code == 409

    done.reader.post(f"/api/v1/decisions/{step}/undo/")
    assert Image.objects.get(pk=corrected.pk).state == "uncoded" and not list(verifying._database_faults())
    assert Run(site, done.truth).work_until("done").facts["automatic"] > 0


def test_stopping_gives_no_codes_and_thaws_the_images(site, monkeypatch):
    monkeypatch.setattr(runs, "CHUNK", 16)
    run = Run(site, made_backlog(100)).work_until("checking")
    assert run.reviewer.post(f"{run.url}stop/").json()["phase"] == "stopped"
    site.idle()
    assert run.ask() == [] and not automatic().exists()
    assert not Image.objects.filter(state="uncoded", predicted_code="").exists()
    assert [run.reviewer.post(f"{run.url}{action}/").status_code for action in ("stop", "undo")] == [409, 409]


def test_an_image_is_in_one_active_run_and_demo_images_stay_apart(site):
    reviewer, (first, _, _) = site.client("reviewer"), (made_backlog(5), made_backlog(7), made_backlog(3, demo=True))
    answers = [start(reviewer, batch=Image.objects.get(pk=min(first)).batch_id), *(start(reviewer) for _ in range(3))]
    assert [(answer.json()["images"], answer.json()["demo"]) for answer in answers[:3]] == [
        (5, False),
        (7, False),
        (3, True),
    ]
    assert answers[3].status_code == 409 and len(reviewer.get("/api/v1/autocoding/").json()["results"]) == 3


@pytest.mark.parametrize("body", [{"target": 95}, {"target": 1}, {"target": "nan"}, {"batch": 99}, {"region": "x"}])
def test_a_wrong_request_starts_nothing(site, body):
    made_backlog(3)
    assert start(site.client("reviewer"), **body).status_code == 400 and not runs.active_runs().exists()


def test_a_run_goes_on_without_its_queue_and_after_its_job_was_lost(site):
    run = Run(site, made_backlog(100))
    while run.row.is_active:
        Job.objects.all().delete()
        site.idle()
        waiting = Image.objects.filter(pk__in=run.row.ahead, state="uncoded").values_list("pk", flat=True)
        assert decide(site.user("reader"), [Choice(pk, run.truth[pk]) for pk in waiting]) or not run.row.is_active
    assert automatic().count() > 30


def test_a_run_works_with_second_readings(site):
    Site.write(second_reading_share=0.3)
    run, other = Run(site, made_backlog(130)).work_until("done"), site.client("reader", "other")
    assert run.facts["automatic"] > 0 and run.facts["sample"] == run.facts["sample_right"]
    read_once = set(Decision.objects.filter(state="second_reading").values_list("image", flat=True))
    assert set(run.ask(reader=other)) & read_once and set(run.truth.values()) == set(KINDS)


def test_a_release_holds_no_automatic_code(done):
    release = cutting.cut(None, {"name": "first"}, lambda *_: None)
    assert automatic().exists()
    assert {row.image_id for row in release.images.all()} == {image.pk for image in Image.objects.references()}
