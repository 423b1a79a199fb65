"""Celery's one task."""

from django.db import close_old_connections

from coding.jobs.running import run_next
from irma_site.celery import WAKE, app


@app.task(name=WAKE)
def work() -> None:
    """It carries no id: the worker takes whatever is most urgent, until nothing is left."""
    close_old_connections()
    while run_next():
        pass
