"""This package's kinds of job, registered at start-up."""

from coding.jobs.kinds import IDLE, register_job

register_job("plan_queue", "coding.station.queue_plan.plan_job", IDLE, "Ordering the queue")
