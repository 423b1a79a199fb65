"""Real workers, in both deployments."""

import pytest

from testbed.deployments import wait_until

pytestmark = pytest.mark.slow


def test_jobs_run_by_priority_whether_continued_delayed_or_for_one_machine(trials):
    idle, importing, urgent, here, elsewhere, tomorrow = trials.enqueue(
        "'idle_trial', {'turns': 3}",
        "'import_trial'",
        "'urgent_trial'",
        "'import_trial', host=HOST",
        "'urgent_trial', host='another-machine'",
        "'urgent_trial', delay=timedelta(days=1)",
    )
    worker = trials.site.start("worker", "--threads", 1)
    trials.wait_for("done", idle, importing, urgent, here)
    assert [job for job, *_ in trials.runs() if job != here] == [urgent, importing, idle, idle, idle]
    trials.wait_for("done", *trials.enqueue("'urgent_trial', delay=timedelta(seconds=1)"))
    assert [trials.column(job) for job in (elsewhere, tomorrow)] == ["waiting", "waiting"]
    assert {task == "no-task" for _, task, _ in trials.runs()} == {not trials.site.is_scaled}
    worker.terminate()
    assert worker.wait(60) == 0 and not trials.query("SELECT * FROM coding_worker")


def test_long_jobs_leave_a_slot_for_the_others(trials):
    long_jobs = trials.enqueue(*["'long_trial', {'until': 'gate'}"] * 4)
    trials.site.start("worker", "--threads", 2)
    wait_until(lambda: len(trials.runs()) == 2)
    trials.wait_for("done", *trials.enqueue("'urgent_trial'", "'import_trial'"))
    assert sorted(map(trials.column, long_jobs)) == ["running", "running", "waiting", "waiting"]
    trials.open_gate("gate")
    trials.wait_for("done", *long_jobs)


def test_a_worker_takes_only_the_queues_that_it_is_given(trials):
    urgent, idle = trials.enqueue("'urgent_trial'", "'idle_trial'")
    trials.site.start("worker", "--queues", "screening,long")
    trials.wait_for("done", idle)
    assert trials.column(urgent) == "waiting"
    health = trials.site.python("from coding.operations.health import check; print(*check()['queues_without_worker'])")
    assert health == "general describing"


def test_a_mistyped_queue_is_refused(embedded):
    refused = embedded.run("worker", "--queues", "screning", check=False)
    assert refused.returncode and "screening" in refused.stderr


def test_a_job_that_kills_its_workers_fails_and_the_job_beside_it_does_not(trials):
    innocent, killer = trials.enqueue("'urgent_trial', {'until': 'gate'}", "'import_trial', {'crash': True}")
    for _ in range(2):
        assert trials.site.start("worker", "--threads", 2).wait(120) == -9
    worker = trials.site.start("worker", "--threads", 2)
    trials.wait_for("failed", killer)
    assert "crashed" in trials.column(killer, "error") and worker.poll() is None
    trials.open_gate("gate")
    trials.wait_for("done", innocent)


@pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
def test_killing_its_workers_does_not_fail_a_job(trials):
    (job,) = trials.enqueue("'long_trial', {'until': 'gate'}")
    for kills in range(5):
        worker = trials.site.start("worker")
        wait_until(lambda kills=kills: len(trials.runs()) > kills)
        trials.site.kill(worker)
    trials.open_gate("gate")
    trials.site.start("worker")
    trials.wait_for("done", job)


@pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
def test_a_check_that_fails_or_never_ends_stops_neither_the_others_nor_the_leases(trials):
    (job,) = trials.enqueue("'long_trial', {'until': 'gate'}")
    worker = trials.site.start("worker", WITH_BAD_CHECKS="yes")
    wait_until(lambda: len((trials.site.data / "checks").read_text()) >= 2)
    trials.wait_for("running", job)
    lease = trials.column(job, "lease")
    wait_until(lambda: trials.column(job, "lease") > lease)
    worker.terminate()
    assert worker.wait(60) == 0
