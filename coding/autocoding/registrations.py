"""This package's kinds of job and periodic checks, registered at start-up."""

from coding.jobs.kinds import ASKED_FOR, register_job, register_periodic

register_job("autocode", "coding.autocoding.jobs.advance", ASKED_FOR, "Coding automatically", holds_idle_jobs=True)
register_job("take_back_run", "coding.autocoding.jobs.take_back", ASKED_FOR, "Taking back automatic codes")

register_periodic("coding.autocoding.runs.wake_those_behind")
