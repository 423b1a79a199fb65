"""The demo: drawn phantoms, some coded and some to code. They are never references for real images."""

from collections import Counter
from contextlib import suppress

from django.db import transaction

from coding.ingest import batches
from coding.ingest.applying_codes import apply_rows
from coding.ingest.code_files import CodeRow
from coding.ingest.stages import BatchEnded, ingest_now
from coding.jobs.queue import enqueue, progress_of
from coding.models import Batch, Job, User
from coding.storage.scratch import scratch_file

CODED_PER_CODE, UNCODED_PER_CODE = 7, 2


def demo_batch() -> Batch | None:
    return Batch.objects.filter(origin=Batch.Origin.DEMO).filter(erased=False).last()


def start_demo(admin: User) -> Batch:
    with transaction.atomic():
        if batch := demo_batch():
            return batch
        batch = batches.open_batch(Batch.Origin.DEMO, admin, label="Demo: drawn phantoms")
        enqueue("demo", batch=batch)
    return batch


def draw_demo(job: Job) -> None:
    with suppress(BatchEnded):  # The demo was removed while it was being drawn.
        _draw(job)


def _draw(job: Job) -> None:
    from coding.imaging.phantoms import CODES, phantoms

    batch, report = Batch.objects.get(pk=job.batch_id or 0), progress_of(job)
    per_code = CODED_PER_CODE + UNCODED_PER_CODE
    seen: Counter[str] = Counter()
    rows = {}
    for done, phantom in enumerate(phantoms(per_code), 1):
        new = batches.new_source(phantom.name, batch=batch)
        with scratch_file() as path:
            path.write_bytes(phantom.png)
            source = batch.sources.filter(place=new.place).first() or ingest_now(new, path, describe=True)
        seen[phantom.code] += 1
        if source.image_id and seen[phantom.code] <= CODED_PER_CODE:
            rows[source.image_id] = CodeRow(done, phantom.name, phantom.code, None, None, None)
        report(done, per_code * len(CODES))
    apply_rows(batch, rows, [])
    batches.close(batch)
