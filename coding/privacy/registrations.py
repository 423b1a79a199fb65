"""This package's kinds of job and periodic checks, registered at start-up."""

from coding.jobs.kinds import ASKED_FOR, IDLE, URGENT, JobQueue, register_job, register_periodic

register_job("purge", "coding.privacy.erasing.purge", URGENT, "Deleting files")
register_job("discard_draft", "coding.privacy.draft_files.discard", URGENT, "Deleting unused files")
register_job("erase", "coding.privacy.erasing.erase_batch_job", ASKED_FOR, "Erasing", kept=True)
register_job(
    "screen", "coding.privacy.screening.screen_some", IDLE, "Looking for burned-in text", queue=JobQueue.SCREENING
)

register_periodic("coding.privacy.screening.schedule")
