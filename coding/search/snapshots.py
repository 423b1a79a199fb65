"""A large site's default index as a file, so that a restart need not read every vector. It may be lost at any time."""

import logging
import zipfile
from typing import TYPE_CHECKING

import numpy as np
from django.core.files.storage import default_storage

from coding import files
from coding.jobs.queue import schedule_chore
from coding.models import Image, Job, Site, Tally
from coding.scratch import scratch_file
from coding.search.methods import method_at
from retrieval.methods import DEFAULT

if TYPE_CHECKING:
    from coding.search.live_index import LiveIndex

log = logging.getLogger(__name__)

WORTHWHILE_FROM = 20_000
"""Both the references from which a snapshot pays, and the changes after which a new one does."""


def _prefix(site: Site, descriptor_key: str) -> str:
    return f"index/{site.uid[:16]}-{descriptor_key}-{site.purges}-"


def _latest(site: Site, descriptor_key: str) -> tuple[int, str] | None:
    prefix = _prefix(site, descriptor_key)
    numbered = [(name.removeprefix(prefix), name) for name in files.names_in("index") if name.startswith(prefix)]
    return max(((int(n), name) for n, name in numbered if n.isdecimal() and int(n) <= site.change), default=None)


def restore(site: Site, index: "LiveIndex") -> None:
    if (index.method.name, index.label, index.demo) != (DEFAULT, "code", False):
        return
    if not (latest := _latest(site, index.method.descriptor.key)):
        return
    try:
        with default_storage.open(latest[1]) as file, np.load(file) as saved:  # The ZIP's checksums catch damage.
            labels = saved["vocabulary"].astype(object)[saved["labels"]].tolist()
            columns = saved["ids"], labels, saved["patients"], saved["sketches"], saved["hidden"]
            undescribed = set(saved["undescribed"].tolist())
    except (OSError, ValueError, KeyError, EOFError, NotImplementedError, RuntimeError, zipfile.BadZipFile):
        log.warning("The saved index is damaged, and will be built again")
        default_storage.delete(latest[1])
        return
    index.references.put(*columns)
    index.undescribed, index.change = undescribed, latest[0]


def schedule() -> None:
    site = Site.current()
    if Tally.by_state(demo=False)["coded"] >= WORTHWHILE_FROM:
        latest = _latest(site, method_at(site).descriptor.key)
        if not latest or Image.objects.filter(change__gt=latest[0]).values("pk")[WORTHWHILE_FROM:].exists():
            schedule_chore("snapshot")


def snapshot_job(job: Job | None = None) -> None:
    from coding.search.live_index import live_index

    site = Site.current()
    with scratch_file() as path:
        with live_index(site, method_at(site)) as index, path.open("wb") as file:
            references = index.references
            if not len(references):
                return
            name = f"{_prefix(site, index.method.descriptor.key)}{index.change}"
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
