"""The jobs that move a run on. Each call does a short piece of work, and is safe to repeat."""

from coding.autocoding import runs
from coding.jobs.kinds import CONTINUE
from coding.ledger import freezing
from coding.ledger.recording import changing_references
from coding.models import AutocodingRun, Job


def advance(job: Job) -> object:
    run = AutocodingRun.objects.get(pk=job.arguments["run"])
    with changing_references():
        return CONTINUE if not run.is_active and freezing.thaw(run, runs.CHUNK) else None


def take_back(job: Job) -> object:
    run = AutocodingRun.objects.get(pk=job.arguments["run"])
    return CONTINUE if runs.take_back_some(run, job.created_by) else None
