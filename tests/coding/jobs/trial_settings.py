"""Settings for real workers, with kinds of job that a test can hold up, watch and crash."""

import os
import signal
import threading
from pathlib import Path

from coding.jobs import kinds
from irma_site.settings import *  # noqa: F403
from irma_site.settings import DATA_DIR
from testbed.deployments import wait_until


def trial_job(job):
    """Notes each run in the file `runs`, and then does what its arguments say."""
    from celery import current_task

    task = f"{current_task.name}{list(current_task.request.args)}" if current_task else "no-task"
    with (DATA_DIR / "runs").open("a") as runs:
        runs.write(f"{job.pk} {task} {os.getpid()}\n")
    if gate := job.arguments.get("until"):
        wait_until(Path(DATA_DIR, gate).exists, 600)
    if job.arguments.get("crash"):
        os.kill(os.getpid(), signal.SIGKILL)
    job.arguments["turns"] = job.arguments.get("turns", 1) - 1
    return kinds.CONTINUE if job.arguments["turns"] else {}


def failing_check():
    raise KeyError


def endless_check():
    threading.Event().wait()


def counted_check():
    with (DATA_DIR / "checks").open("a") as checks:
        checks.write(".")


for name, priority, queue in (
    ("urgent_trial", kinds.URGENT, kinds.JobQueue.GENERAL),
    ("long_trial", kinds.ASKED_FOR, kinds.JobQueue.LONG),
    ("import_trial", kinds.IMPORT, kinds.JobQueue.DESCRIBING),
    ("idle_trial", kinds.IDLE, kinds.JobQueue.SCREENING),
):
    kinds.register_job(name, f"{__name__}.trial_job", priority, name, kept=True, queue=queue)

if os.environ.get("WITH_BAD_CHECKS"):
    for check in ("failing_check", "endless_check", "counted_check"):
        kinds.register_periodic(f"{__name__}.{check}")
