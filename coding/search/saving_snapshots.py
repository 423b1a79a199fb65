"""The job that saves a large site's index as a snapshot."""

import numpy as np
from django.core.files.storage import default_storage

from coding.jobs.queue import enqueue_housekeeping
from coding.models import Image, Job, Site, Tally
from coding.search.live_index import live_index
from coding.search.methods import method_at
from coding.search.snapshots import latest_snapshot, name_prefix
from coding.storage import files
from coding.storage.scratch import scratch_file

WORTHWHILE_FROM = 20_000
"""A site gets a snapshot once it has this many references, and a new one after this many changes."""


def schedule() -> None:
    site = Site.current()
    if Tally.by_state(demo=False)["coded"] >= WORTHWHILE_FROM:
        latest = latest_snapshot(site, method_at(site).descriptor.key)
        if not latest or Image.objects.filter(change__gt=latest[0]).values("pk")[WORTHWHILE_FROM:].exists():
            enqueue_housekeeping("snapshot")


def snapshot_job(job: Job | None = None) -> None:
    site = Site.current()
    with scratch_file() as path:
        with live_index(site, method_at(site)) as index, path.open("wb") as file:
            references = index.references
            if not len(references):
                return
            name = f"{name_prefix(site, index.method.descriptor.key)}{index.change}"
            np.savez(
                file,
                vocabulary=np.array(references.vocabulary),
                undescribed=np.array(sorted(index.undescribed), np.int64),
                **{
                    column: getattr(references, column)
                    for column in ("ids", "labels", "patients", "sketches", "hidden")
                },
            )
        files.move_in(name, path)
    purged = Site.current().purges != site.purges
    for stored in files.names_in("index"):
        if stored != name or purged:
            default_storage.delete(stored)
