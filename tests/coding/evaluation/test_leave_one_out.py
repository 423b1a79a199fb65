import json

import pytest
from django.core.management import call_command

from coding.evaluation import leave_one_out
from coding.imaging.phantoms import CODES
from coding.models import DecisionKind, Image, Job, Vector
from tests.readings import read
from tests.sites import drawn


@pytest.fixture
def command(site, capsys):
    def run(*arguments):
        call_command(*arguments, "--json")
        return json.loads(capsys.readouterr().out)

    return run


def test_an_empty_site_has_nothing_to_measure(command):
    assert command("evaluate").items() >= {"images": 0, "top1": None}.items()


def test_an_erasure_in_mid_evaluation_is_no_internal_error(site, monkeypatch):
    monkeypatch.setattr("retrieval.trials._AT_ONCE", 4)
    erased, *_ = site.add(each=2)
    job = leave_one_out.start("evaluate", leave_one_out.EvaluationOptions(), site.user("admin"))
    monkeypatch.setattr(
        leave_one_out, "progress_of", lambda job: lambda *_: Vector.objects.filter(image=erased).delete()
    )
    site.work()
    job.refresh_from_db()
    assert (job.state, "erased" in job.error) == ("waiting", True)


def test_rare_codes_leave_queries_and_references_alike(site, command):
    site.add(CODES[:2], each=3)
    site.add(CODES[7:8])
    assert command("evaluate").items() >= {"images": 7, "top1": 6 / 7}.items()
    assert (
        command("evaluate", "--min-per-code", "2").items()
        >= {"images": 6, "references": 6, "top1": 1, "irma_error": 0}.items()
    )
    assert command("evaluate", "--sample", "4").items() >= {"images": 4, "references": 7}.items()


def test_a_patient_is_left_out_whole(site, command):
    for patient, code in enumerate((CODES[0], CODES[7])):
        Image.objects.filter(pk__in=[image.pk for image in site.add([code], each=2)]).update(patient=patient)
    assert command("evaluate").items() >= {"top1": 0, "top10": 0}.items()


def test_findings_need_no_code_and_regions_come_from_it(site, command):
    pictures = {f"{code}-{seed}": drawn(seed)[code] for code in (CODES[0], CODES[7]) for seed in range(3)}
    site.upload(
        pictures, "file,finding\n" + "\n".join(f"{name},{'ab'[name.startswith(CODES[0])]}" for name in pictures)
    )
    assert command("evaluate", "--label", "finding", "--method", "euclid").items() >= {"images": 6, "top1": 1}.items()
    site.upload({}, "\n".join(f"{name},{name[:16]}" for name in pictures))
    assert command("evaluate", "--label", "regions").items() >= {"images": 6, "exact_match": 1}.items()


def test_an_outside_set_is_scored_and_not_stored(site, command, tmp_path):
    site.add(each=2)
    (tmp_path / "set").mkdir()
    for number in range(2):
        (tmp_path / f"set/{number}.png").write_bytes(drawn(70)[CODES[number]])
    (tmp_path / "codes.csv").write_text(f"0,{CODES[0]}\n1,{CODES[2]}\nmissing,{CODES[0]}")
    report = command("evaluate", "--against", tmp_path / "set", "--codes", tmp_path / "codes.csv")
    assert (report["images"], report["top1"], report["confusions"][0]["examples"]) == (2, 0.5, ["1"])
    assert report["problems"] == [f"{tmp_path / 'codes.csv'}:3: matches 0 files"]
    assert Image.objects.count() == 6


def test_methods_are_compared_on_the_same_images(site, command):
    site.add(each=3)
    rows = command("compare", "--method", "default", "--method", "euclid")["methods"]
    assert [(row["method"], row["images"], len(row["by_shown"])) for row in rows] == [
        ("default", 9, 10),
        ("euclid", 9, 10),
    ]


def test_the_rows_rest_on_the_same_images_although_readers_go_on_coding(site, monkeypatch):
    reopened, corrected, *_ = site.add(each=2)
    later, reviewer, load = site.add(coded=False), site.user("reviewer"), leave_one_out.references_for

    def load_after_changes(options, progress):
        if options.method == "euclid":
            read(reviewer, reopened, kind=DecisionKind.REOPEN)
            read(reviewer, corrected, CODES[7])
            for image in later:
                read(reviewer, image, image.true_code)
        return load(options, progress)

    monkeypatch.setattr(leave_one_out, "references_for", load_after_changes)
    report = leave_one_out.compare(leave_one_out.EvaluationOptions(), ["default", "euclid"], lambda *_: None)
    assert [row["images"] for row in report["methods"]] == [4, 4]


def test_an_evaluation_with_other_options_is_a_job_of_its_own(site):
    reviewer = site.client("reviewer")
    first, again, other = (
        reviewer.post("/evaluation/", {"label": label, "min_per_code": 1}).url for label in ("code", "code", "regions")
    )
    assert first == again
    assert [reviewer.get(url).context["options"]["label"] for url in (first, other)] == ["code", "regions"]


@pytest.mark.parametrize("label", ["code", "regions", "finding"])
def test_the_page_runs_a_job_and_shows_its_report(site, label):
    images = site.add(each=2)
    site.upload({}, "file,finding\n" + "\n".join(f"{image.sources.get().name},normal" for image in images))
    reviewer = site.client("reviewer")
    waiting = reviewer.post("/evaluation/", {"label": label, "min_per_code": 1}, follow=True)
    assert "waiting for a worker" in waiting.text
    site.work()
    assert reviewer.get(f"/jobs/{Job.objects.get().pk}/")["HX-Refresh"] == "true"
    assert "6 images against 6 references" in reviewer.get("/evaluation/").text
