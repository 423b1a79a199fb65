"""Set up the demo: draw a backlog, take a real run of automatic coding through it, and draw a few more to code."""

import time
from contextlib import suppress

from coding.autocoding import runs
from coding.errors import Refused
from coding.ingest import batches, demo
from coding.ingest.stages import BatchEnded
from coding.jobs.kinds import CONTINUE
from coding.jobs.queue import progress_of
from coding.models import AutocodingRun, Batch, Job, State

BACKLOG_PER_CODE, UNCODED_PER_CODE = 13, 2
"""The backlog is about the smallest that leaves automatic codes after teaching and a real check."""
TARGET = runs.DEFAULT_TARGET
PAUSE_SECONDS, MOST_PAUSES = 0.1, 1200


def set_up_demo(job: Job) -> object:
    from coding.imaging.phantoms import CODES

    batch, state = Batch.objects.get(pk=job.batch_id or 0), job.arguments
    backlog, total = BACKLOG_PER_CODE * len(CODES), (BACKLOG_PER_CODE + UNCODED_PER_CODE) * len(CODES)
    report = progress_of(job)
    with suppress(BatchEnded):  # The demo was removed while it was being drawn.
        if "codes" not in state:
            drawn = demo.draw(batch, BACKLOG_PER_CODE, seed=0, on_drawn=lambda done: report(done, total))
            state["codes"] = list(drawn.items())
            return CONTINUE
        if not batch.erased and _stand_in_for_readers(batch, job):
            return CONTINUE
        demo.draw(batch, UNCODED_PER_CODE, seed=1, on_drawn=lambda done: report(backlog + done, total))
        batches.close(batch)
    return None


def _stand_in_for_readers(batch: Batch, job: Job) -> bool:
    """Give the images that the run asks for the codes that they were drawn for. Returns False once it has ended."""
    run, state = _run_of(batch), job.arguments
    if not run or not run.is_active or state.get("pauses", 0) > MOST_PAUSES:
        return False
    codes = dict(state["codes"])
    if asked := list(batch.images.filter(pk__in=run.ahead, state=State.UNCODED).values_list("pk", flat=True)):
        demo.give_codes(batch, {image_id: codes[image_id] for image_id in asked})
    else:  # The run's own job is still thinking.
        state["pauses"] = state.get("pauses", 0) + 1
        time.sleep(PAUSE_SECONDS)
    runs.wake(run)
    return True


def _run_of(batch: Batch) -> AutocodingRun | None:
    run = AutocodingRun.objects.filter(demo=True, filters__batch=str(batch.pk)).first()
    if run is None and batch.created_by:
        with suppress(Refused):  # Someone has coded the phantoms meanwhile, or has started a run on them.
            run = runs.start(batch.created_by, TARGET, {"batch": batch.pk})
    return run
