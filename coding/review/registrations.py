"""This package's kinds of job, registered at start-up."""

from coding.jobs.kinds import ASKED_FOR, register_job

register_job("suspects", "coding.review.suspects.suspects_job", ASKED_FOR, "Looking for wrong codes", kept=True)
