import os
import signal
import sys
from argparse import ArgumentParser
from functools import partial
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError

from coding.jobs.queue import live_workers
from coding.jobs.running import run_next
from coding.jobs.worker import HEARTBEAT_SECONDS, POLL_SECONDS, heartbeat, repeating, run_or_await_a_knock
from coding.management.base import IrmaCommand, worker_threads
from coding.models import Worker
from coding.operations.startup import clear_leftovers
from coding.storage.scratch import HOST, process_name
from irma_site.supervisor import stop_with_parent


class Command(IrmaCommand):
    help = "Run a worker: woken by Celery if CELERY_BROKER_URL is set, else reading the jobs directly."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--threads", type=int, default=worker_threads(), help="jobs at once (default: %(default)s)")
        parser.add_argument("--check", action="store_true", help="only tell, by exit status, whether one runs here")

    def handle(self, *, threads: int, check: bool, **options: Any) -> None:
        if check:
            if not any(worker.host == HOST for worker in live_workers()):
                raise CommandError("No worker on this machine has a recent heartbeat.")
            return
        if threads < 1:
            raise CommandError("--threads takes a number of at least 1.")
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        stop_with_parent()
        clear_leftovers()
        self.fetch_model()
        os.nice(10)  # Readers come first.
        try:
            with repeating(partial(heartbeat, threads), HEARTBEAT_SECONDS):
                if settings.CELERY_BROKER_URL:
                    from irma_site.celery import app

                    with repeating(run_or_await_a_knock, 0, threads):
                        alone = dict.fromkeys(("without_mingle", "without_gossip", "without_heartbeat"), True)
                        app.Worker(pool_cls="solo", quiet=True, **alone).start()
                else:
                    with repeating(run_next, POLL_SECONDS, threads):
                        signal.pause()
        finally:
            Worker.objects.filter(name=process_name()).delete()
