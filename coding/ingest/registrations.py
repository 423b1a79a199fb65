"""This package's kinds of job and periodic checks, registered at start-up."""

from coding.jobs.kinds import ASKED_FOR, IDLE, IMPORT, URGENT, JobQueue, register_job, register_periodic

register_job("finish_batch", "coding.ingest.finishing.finish_batch", URGENT, "Applying codes")
register_job("ingest", "coding.ingest.stages.ingest_sources", IMPORT, "Importing", queue=JobQueue.DESCRIBING)
register_job("undo_code_file", "coding.ingest.undoing_codes.undo_job", ASKED_FOR, "Undoing a code file", kept=True)
register_job("sweep_uploads", "coding.ingest.source_bytes.sweep_uploads", IDLE, "Removing stray uploads", kept=True)

register_periodic("coding.ingest.finishing.schedule")
