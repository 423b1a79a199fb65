"""Group what arrives into batches: one for each caller, until it pauses."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.db import transaction
from django.utils import timezone

from coding.ingest import batches
from coding.jobs.queue import LEASE
from coding.models import Batch
from coding.models.pacs import Reception
from coding.storage.scratch import process_name

PAUSE_SECONDS = 60
LONGEST_SECONDS = 3600
"""A sender that never pauses still gets batches that finish."""


@dataclass(eq=False)
class _Open:
    caller: str
    batch: Batch
    arriving: int = 0
    opened: float = field(default_factory=time.monotonic)
    last_used: float = field(default_factory=time.monotonic)
    is_full: bool = False


class OpenBatches:
    def __init__(self, pause_seconds: float = PAUSE_SECONDS) -> None:
        self._pause_seconds = pause_seconds
        self._lock = threading.Lock()
        self._open: list[_Open] = []

    @contextmanager
    def batch_of(self, caller: str) -> Iterator[Batch]:
        """The batch stays open while it is held."""
        with self._lock:
            held = self._current(caller) or self._start(caller)
            held.arriving += 1
        try:
            yield held.batch
        finally:
            with self._lock:
                held.arriving -= 1
                held.last_used = time.monotonic()

    def is_busy(self) -> bool:
        """Whether the next image is likely to be on its way."""
        return any(held.arriving or time.monotonic() - held.last_used < 0.5 for held in list(self._open))

    def tend(self, *, closing: bool = False) -> None:
        """Close what has come to an end, and renew the hold on the rest."""
        with self._lock:
            for held in list(self._open):
                paused = time.monotonic() - held.last_used >= self._pause_seconds
                if not held.arriving and (closing or paused or held.is_full):
                    held.is_full = True
                    batches.close(held.batch)
                    Reception.objects.filter(batch=held.batch).delete()
                    self._open.remove(held)
            ours = [held.batch.pk for held in self._open]
        if ours:
            Reception.objects.filter(batch__in=ours).update(lease=timezone.now() + LEASE)

    def _current(self, caller: str) -> _Open | None:
        held = next((held for held in self._open if held.caller == caller and not held.is_full), None)
        if held is None:
            return None
        # An admin may have erased it, or a worker closed it while the database was out of our reach.
        is_open = Batch.objects.filter(pk=held.batch.pk, closed=False, finished=None).exists()
        held.is_full = not is_open or time.monotonic() - held.opened > LONGEST_SECONDS
        return None if held.is_full else held

    def _start(self, caller: str) -> _Open:
        with transaction.atomic():
            label = f"From {caller}, {timezone.localtime():%Y-%m-%d %H:%M}"
            batch = batches.open_batch(Batch.Origin.RECEIVER, None, label=label)
            Reception.objects.create(batch=batch, process=process_name(), lease=timezone.now() + LEASE)
        self._open.append(_Open(caller, batch))
        return self._open[-1]
