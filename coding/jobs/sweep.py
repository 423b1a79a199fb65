"""A Celery worker's sweep: publish the due jobs that have no message, and notice when the broker does not deliver.

A job has no message if it was delayed, retried, taken back from a dead worker or meant for one machine, if a worker
could not start it when its message came, or if Redis lost it.
"""

import time

from django.db import Error as DatabaseError

from coding.jobs.celery_app import waiting_messages
from coding.jobs.kinds import PRIORITIES, kinds_in
from coding.jobs.publishing import broker_failed_lately, celery_queue, note_broker_failure, publish
from coding.jobs.slots import Slots
from coding.storage.scratch import HOST

SWEEP_SECONDS = 0.5
JOBS_PER_SWEEP = 100
SILENCE_SECONDS = 15
"""If a job and a free slot have waited this long for a message, the broker is not delivering."""


class Sweep:
    def __init__(self, slots: Slots) -> None:
        self.slots = slots
        self.note_delivery()

    def note_delivery(self) -> None:
        self.broker_delivers = True
        self._waiting_since = time.monotonic()

    def run(self) -> None:
        has_work = self.slots.wanted_jobs().exists()
        if not (has_work and self.slots.has_room()):
            self._waiting_since = time.monotonic()
        if has_work and not broker_failed_lately():
            try:
                self._publish_missing()
            except DatabaseError:
                raise
            except Exception as error:
                note_broker_failure(error)
        if broker_failed_lately() or time.monotonic() - self._waiting_since > SILENCE_SECONDS:
            self.broker_delivers = False

    def run_job_without_broker(self) -> bool:
        """While the broker does not deliver, take jobs from the database as an embedded worker does."""
        return not self.broker_delivers and self.slots.run()

    def _publish_missing(self) -> None:
        """Only an empty list is filled, so that a backlog is not published over and over."""
        priorities = [
            priority for priority in PRIORITIES if self.slots.wanted_jobs().filter(priority=priority).exists()
        ]
        for queue in self.slots.queues:
            kinds = kinds_in([queue])
            for priority in priorities:
                for host in ("", HOST):
                    if not waiting_messages(celery_queue(queue, host), priority):
                        jobs = self.slots.wanted_jobs().filter(kind__in=kinds, priority=priority, host=host)
                        for job in jobs.order_by("not_before").only("kind", "priority", "host")[:JOBS_PER_SWEEP]:
                            publish(job)
