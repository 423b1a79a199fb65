"""`python -m irma_site.one_job ID` runs one job for the worker that has claimed it.

A worker does this with a job that may have killed the workers before it.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

from irma_site.command import prepare_process
from irma_site.supervisor import stop_with_parent


def main(job_id: int) -> None:
    prepare_process(is_service=True)
    stop_with_parent(always=True)
    with suppress(OSError):  # If memory runs out, Linux should kill this process and not the worker.
        Path("/proc/self/oom_score_adj").write_text("1000")
    import django

    django.setup()
    from django.db import Error as DatabaseError

    from coding.jobs.running import call_handler
    from coding.models import Job

    try:
        for job in Job.objects.filter(pk=job_id):
            call_handler(job)
    except DatabaseError:
        sys.exit(os.EX_TEMPFAIL)


if __name__ == "__main__":
    main(int(sys.argv[1]))
