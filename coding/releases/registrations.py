"""This package's kinds of job and its export format, registered at start-up."""

from coding.exports.formats import Format, register_format
from coding.jobs.kinds import ASKED_FOR, IMPORT, JobQueue, register_job

register_job(
    "cut_release", "coding.releases.jobs.cut_job", ASKED_FOR, "Cutting a release", kept=True, queue=JobQueue.LONG
)
register_job(
    "import_release", "coding.releases.jobs.import_job", IMPORT, "Importing a release", kept=True, queue=JobQueue.LONG
)


register_format(
    "release",
    Format("Release archive", ".zip", "application/zip", "coding.releases.packing.as_archive", has_pixels=True),
)
