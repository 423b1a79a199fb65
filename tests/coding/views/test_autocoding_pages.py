"""The pages of automatic coding."""

from coding.models import AutocodingRun, Phase
from retrieval.certifying import fewest_images
from tests.readings import blank_images


def test_the_dashboard_offers_a_run_only_while_enough_images_wait_outside_runs(site):
    reviewer = site.client("reviewer")
    blank_images(fewest_images(0.95) - 1)
    assert "Start a run" not in reviewer.get("/dashboard/").text
    blank_images(1)
    assert "Start a run" in reviewer.get("/dashboard/").text
    assert "A reviewer can start one" in site.client("reader").get("/dashboard/").text
    reviewer.post("/autocoding/start/", {"target": 95})
    page = reviewer.get("/dashboard/").text
    assert "Start a run" not in page and "Code for this run" in page


def test_a_run_is_started_on_a_batch_says_that_it_is_too_small_and_is_stopped(site):
    reviewer, batch = site.client("reviewer"), blank_images(3)[0].batch_id
    blank_images(2)
    assert "less than or equal to 99.9" in reviewer.post("/autocoding/start/", {"target": 100}).text
    page = reviewer.post("/autocoding/start/", {"target": 97.5, "batch": batch}, follow=True)
    run = AutocodingRun.objects.get()
    assert (run.target, run.images) == (0.975, 3) and "too few for a sample to prove 97.5%" in page.text
    assert "Stop the run" not in site.client("reader").get(f"/autocoding/{run.pk}/").text

    reviewer.post(f"/autocoding/{run.pk}/stop/")
    watched = reviewer.get(f"/autocoding/{run.pk}/", {"phase": Phase.TEACHING}, headers={"HX-Request": "true"})
    assert watched["HX-Refresh"] == "true" and "Stopped" in reviewer.get("/autocoding/").text
