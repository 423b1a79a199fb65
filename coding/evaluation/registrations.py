"""This package's kinds of job, registered at start-up."""

from coding.jobs.kinds import ASKED_FOR, JobQueue, register_job

register_job(
    "evaluate", "coding.evaluation.leave_one_out.evaluate_job", ASKED_FOR, "Evaluating", kept=True, queue=JobQueue.LONG
)
register_job(
    "compare",
    "coding.evaluation.leave_one_out.compare_job",
    ASKED_FOR,
    "Comparing methods",
    kept=True,
    queue=JobQueue.LONG,
)
