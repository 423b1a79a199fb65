"""This package's kinds of job and periodic checks, registered at start-up."""

from coding.jobs.kinds import ASKED_FOR, JobQueue, register_job, register_periodic

register_job("export", "coding.exports.jobs.export_job", ASKED_FOR, "Exporting", kept=True, queue=JobQueue.LONG)

register_periodic("coding.exports.jobs.schedule")
