"""Celery's one task."""

from coding.jobs.worker import wake_event
from irma_site.celery import WAKE, app


@app.task(name=WAKE)
def work() -> None:
    """It carries no id: the worker's threads take whatever is most urgent, until nothing is left."""
    wake_event.set()
